#include "tests/support/host.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/base/random.h"
#include "tests/support/packet.h"

namespace mprud::test {
namespace {

constexpr std::byte kUntouched{0xa5};

void ExpectOk(const Status& status) { EXPECT_TRUE(status.ok()) << status.error().message; }

// The test cannot go on without the value.
template <typename T>
T ValueOf(Result<T> result) {
  if (!result.ok()) {
    ADD_FAILURE() << result.error().message;
    std::abort();
  }
  return *std::move(result);
}

// Setting a test up takes no simulated time.
template <typename Call>
auto Untimed(sim::Nic& nic, const Call& call) {
  const sim::HostCosts costs = nic.costs();
  nic.set_costs(sim::HostCosts::Free());
  auto value = ValueOf(call());
  nic.set_costs(costs);
  return value;
}

sim::NicConfig NicConfigOf(uint32_t host, const HostConfig& config) {
  sim::NicConfig nic{.max_receive_entries = config.receive_entries,
                     .max_address_handles = config.address_handles,
                     .seed = host};
  for (uint32_t port = 0; port < config.ports; ++port) {
    nic.ports.push_back({.mtu = config.mtu + config.mtu_excess, .rate = kPortRate});
    for (uint32_t address = 0; address < config.addresses; ++address) {
      nic.ports.back().addresses.push_back({.gid = Place{host, port, address}.gid()});
    }
  }
  return nic;
}

// A device that states an MTU of its own, as one does whose MTU was raised after it was opened, and
// that has events of its own.
class Front final : public verbs::Device {
 public:
  Front(verbs::Device& device, uint32_t mtu, std::deque<verbs::DeviceEvent>& events)
      : device_(device), events_(events), info_(device.info()) {
    for (verbs::PortInfo& port : info_.ports) port.mtu = mtu;
  }

  const verbs::DeviceInfo& info() const override { return info_; }
  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access) override {
    return device_.Register(bytes, access);
  }
  Result<std::unique_ptr<verbs::CompletionQueue>> CreateCompletionQueue(uint32_t depth) override {
    return device_.CreateCompletionQueue(depth);
  }
  Result<std::unique_ptr<verbs::QueuePair>> CreateQueuePair(
      const verbs::QueuePairConfig& config) override {
    return device_.CreateQueuePair(config);
  }
  Result<std::unique_ptr<verbs::AddressHandle>> CreateAddressHandle(
      const verbs::Route& route) override {
    return device_.CreateAddressHandle(route);
  }
  size_t PollEvents(std::span<verbs::DeviceEvent> out) override {
    size_t count = device_.PollEvents(out);
    for (; count < out.size() && !events_.empty(); events_.pop_front()) {
      out[count++] = events_.front();
    }
    return count;
  }

 private:
  verbs::Device& device_;
  std::deque<verbs::DeviceEvent>& events_;
  verbs::DeviceInfo info_;
};

}  // namespace

Bytes Pattern(size_t size, uint64_t seed) {
  Bytes bytes(size);
  Random random(seed);
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    const uint64_t word = random.Next();
    std::memcpy(&bytes[at], &word, std::min(sizeof(word), size - at));
  }
  return bytes;
}

End::Posted& End::Prepare(std::deque<Posted>& queue, size_t size, size_t margin,
                          verbs::Access access) {
  queue.push_back({&transfers_.emplace_back(), ++host_.last_tag_, margin,
                   Bytes(size + 2 * margin, kUntouched)});
  Posted& posted = queue.back();
  if (size > 0) {
    posted.region =
        Untimed(host_.nic(), [&] { return host_.nic().Register(posted.buffer(), access); });
  }
  return posted;
}

End::Posted& End::PrepareSend(size_t size, size_t margin) {
  Posted& send = Prepare(sends_, size, margin, verbs::Access::kReadOnly);
  send.transfer->content = Pattern(size, uint64_t{host_.number()} << 32 | send.tag);
  std::ranges::copy(send.transfer->content, send.buffer().begin());
  return send;
}

const Transfer& End::Send(size_t size, size_t margin) {
  Posted& send = PrepareSend(size, margin);
  ExpectOk(host_.endpoint().Send(id_, send.buffer(), send.region.get(), send.tag));
  return *send.transfer;
}

const Transfer& End::Receive(size_t capacity, size_t margin) {
  Posted& receive = Prepare(receives_, capacity, margin, verbs::Access::kWritable);
  ExpectOk(host_.endpoint().Receive(id_, receive.buffer(), receive.region.get(), receive.tag));
  return *receive.transfer;
}

const Transfer& End::Post(const Posted& posted, Work work) {
  work.tag = posted.tag;
  ExpectOk(host_.endpoint().Post(id_, work));
  return *posted.transfer;
}

const Transfer& End::Gather(const std::vector<size_t>& sizes, std::optional<uint32_t> immediate) {
  // The parts lie in memory in the opposite order.
  Posted& send = PrepareSend(std::reduce(sizes.begin(), sizes.end()), 0);
  std::vector<Part> parts;
  size_t at = 0;
  for (const size_t size : sizes) {
    const std::span<std::byte> bytes = send.buffer().last(at + size).first(size);
    std::ranges::copy(std::span(send.transfer->content).subspan(at, size), bytes.begin());
    parts.push_back({bytes, send.region.get()});
    at += size;
  }
  return Post(send, {.parts = parts, .immediate = immediate});
}

const Transfer& End::Write(uint64_t key, uint64_t address, size_t size,
                           std::optional<uint32_t> immediate) {
  Posted& write = PrepareSend(size, 0);
  const Part part{write.buffer(), write.region.get()};
  return Post(write, {Work::Kind::kWrite, {&part, 1}, key, address, immediate});
}

const Transfer& End::Read(uint64_t key, uint64_t address, size_t size) {
  Posted& read = Prepare(sends_, size, 48, verbs::Access::kWritable);
  const Part part{read.buffer(), read.region.get()};
  return Post(read, {Work::Kind::kRead, {&part, 1}, key, address});
}

const Transfer& End::FetchAdd(uint64_t key, uint64_t address, uint64_t operand) {
  return Post(PrepareSend(0, 0), {Work::Kind::kFetchAdd, {}, key, address, {}, operand});
}

const Transfer& End::CompareSwap(uint64_t key, uint64_t address, uint64_t expected,
                                 uint64_t operand) {
  return Post(PrepareSend(0, 0),
              {Work::Kind::kCompareSwap, {}, key, address, {}, operand, expected});
}

void End::Close() { ExpectOk(host_.endpoint().Close(id_)); }

void End::Abort() { ExpectOk(host_.endpoint().Abort(id_)); }

ConnectionInfo End::info() const {
  return last_info_ ? *last_info_ : ValueOf(host_.endpoint().Inspect(id_));
}

void End::OnEvent(const Event& event) {
  EXPECT_FALSE(closed_) << "an event followed kClosed";
  if (event.kind == Event::Kind::kConnected) {
    EXPECT_FALSE(std::exchange(connected_, true)) << "kConnected came twice";
  } else if (event.kind == Event::Kind::kClosed) {
    EXPECT_TRUE(sends_.empty() && receives_.empty()) << "kClosed left operations open";
    last_info_ = info();
    closed_ = event.code;
  } else {
    const bool is_receive =
        event.kind == Event::Kind::kReceived || event.kind == Event::Kind::kNotified;
    Complete(is_receive ? receives_ : sends_, event);
  }
}

void End::Complete(std::deque<Posted>& queue, const Event& event) {
  ASSERT_FALSE(queue.empty()) << "an operation completed twice";
  Posted& posted = queue.front();
  ASSERT_EQ(event.tag, posted.tag) << "an operation completed out of order";
  EXPECT_FALSE(host_.nic().SendPointsInto(posted.memory)) << "a send still reads the buffer";
  EXPECT_FALSE(host_.nic().ReceivePointsInto(posted.memory)) << "a slot still lies in the buffer";

  const bool is_receive = event.kind == Event::Kind::kReceived || event.kind == Event::Kind::kRead;
  const std::span<std::byte> filled = posted.buffer().first(
      is_receive && event.code == Code::kOk ? std::min<size_t>(event.size, posted.buffer().size())
                                            : posted.buffer().size());
  const auto untouched = [](std::span<const std::byte> bytes) {
    return std::ranges::all_of(bytes, [](std::byte byte) { return byte == kUntouched; });
  };
  const std::span memory(posted.memory);
  EXPECT_TRUE(untouched(memory.first(posted.margin))) << "bytes before the buffer were written";
  const size_t writable = whole_buffers_ ? posted.buffer().size() : filled.size();
  EXPECT_TRUE(untouched(memory.subspan(posted.margin + writable)))
      << "bytes past the message were written";

  posted.transfer->code = event.code;
  posted.transfer->size = event.size;
  if (event.has_immediate || event.kind == Event::Kind::kAtomic) {
    posted.transfer->value = event.value;
  }
  if (event.kind == Event::Kind::kNotified && !whole_buffers_) {
    EXPECT_TRUE(untouched(memory)) << "a write touched the receive that it took";
  }
  if (is_receive) posted.transfer->content.assign(filled.begin(), filled.end());
  queue.pop_front();
}

Host::Host(uint32_t number, const HostConfig& config, const sim::Clock& clock)
    : number_(number),
      config_(config.endpoint),
      key_(config.key),
      clock_(clock),
      nic_(NicConfigOf(number, config), clock),
      device_(std::make_unique<Front>(nic_, config.mtu, refusals_)) {
  nic_.set_observer(this);
  Restart();
}

Host::~Host() {
  endpoint_.reset();
  ends_.clear();
  regions_.clear();
  nic_.set_observer(nullptr);
}

End& Host::Connect(Host& peer, std::span<const std::byte> private_data,
                   const ConnectionOptions& options) {
  return ends_.emplace_back(
      *this, ValueOf(endpoint_->Connect(peer.endpoint().address(), private_data, options)),
      options);
}

Region& Host::Expose(size_t size, uint8_t rights, uint64_t base, bool zero_copy_writes) {
  const uint64_t key = Mix(++last_tag_);
  Region& region = regions_.emplace_back(Region{key, Pattern(size, key)});
  region.registered =
      Untimed(nic_, [&] { return nic_.Register(region.memory, verbs::Access::kWritable); });
  ExpectOk(endpoint_->Expose({region.registered.get(), key, base, rights, zero_copy_writes}));
  return region;
}

void Host::Withdraw(const Region& region) {
  endpoint_->Withdraw(region.key);
  EXPECT_FALSE(nic_.SendPointsInto(region.memory)) << "a send still reads the region";
  EXPECT_FALSE(nic_.ReceivePointsInto(region.memory)) << "a slot still lies in the region";
  regions_.remove_if([&](const Region& one) { return &one == &region; });
}

void Host::Refuse(const sim::Datagram& datagram) {
  verbs::DeviceEvent& event = refusals_.emplace_back();
  event.kind = verbs::DeviceEvent::Kind::kRefused;
  event.destination.gid = datagram.destination;
  event.quote_length = static_cast<uint32_t>(std::min(datagram.payload.size(), event.quote.size()));
  std::copy_n(datagram.payload.begin(), event.quote_length, event.quote.begin());
}

void Host::Restart() {
  endpoint_.reset();
  requests_.clear();
  ends_.clear();
  regions_.clear();
  nic_.ForgetProcess();
  config_.seed = Mix(config_.seed + number_ + 1);
  if (!key_.empty()) {
    const auto draw = [salts = Random(~config_.seed)]() mutable { return salts.Next(); };
    sealed_ = ValueOf(sealed::Wrap(*device_, {.key = key_, .random = draw, .key_bits = 7}));
    config_.seals = sealed_.get();
  }
  endpoint_ =
      Untimed(nic_, [&] { return Endpoint::Create(sealed_ ? *sealed_ : *device_, config_); });
}

void Host::ForgetClosed() {
  std::erase_if(requests_, [](const End* end) { return end->closed().has_value(); });
  ends_.remove_if([](const End& end) { return end.closed().has_value(); });
}

Time Host::next_turn() const {
  if (paused_) return kNever;
  return std::max(nic_.busy_until(),
                  nic_.pollable() || !refusals_.empty() ? kAtOnce : endpoint_->next_deadline());
}

void Host::Turn() {
  endpoint_->Progress(clock_.now());
  for (Event event; endpoint_->Poll({&event, 1}) == 1;) OnEvent(event);
}

void Host::OnEvent(const Event& event) {
  if (event.kind == Event::Kind::kConnectRequest) {
    requests_.push_back(&ends_.emplace_back(*this, event.connection, accepting_));
    if (accepts_) ExpectOk(endpoint_->Accept(event.connection, {}, accepting_));
    return;
  }
  if (event.ends_operation() && event.tag >= kOwnTags) return own_events_.push_back(event);
  const auto end = std::ranges::find(ends_, event.connection, &End::id);
  ASSERT_TRUE(end != ends_.end()) << "an event named an unknown connection";
  end->OnEvent(event);
}

void Host::OnViolation(const sim::Violation& violation) {
  ADD_FAILURE() << "host " << number_ << " misused its NIC: " << violation.message;
}

}  // namespace mprud::test
