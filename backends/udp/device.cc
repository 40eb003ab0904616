// The UDP device. With no NIC to work in the background, posting sends, and polling receives.

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "backends/os/fork.h"
#include "backends/os/interfaces.h"
#include "backends/os/system_error.h"
#include "backends/soft/key_table.h"
#include "backends/soft/queues.h"
#include "backends/udp/busy_sources.h"
#include "backends/udp/here.h"
#include "backends/udp/mishaps.h"
#include "backends/udp/receiver.h"
#include "backends/udp/sender.h"
#include "backends/udp/source_ports.h"
#include "backends/udp/survey.h"
#include "backends/udp/udp.h"
#include "core/base/index_set.h"

namespace mprud::udp {
namespace {

constexpr size_t kMostPorts = 64;
constexpr uint32_t kFirstQueuePair = 2;  // As on a NIC.

// Sixteen bundles. With fewer, what a report frees of the window is seldom a whole one.
constexpr uint32_t kBatchBytes = 1 << 20;

// Changes every few milliseconds, and costs next to nothing.
int64_t Tick() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

class CompletionQueue;
class QueuePair;

class Device final : public os::Device {
 public:
  explicit Device(const os::DeviceOptions& options)
      : os::Device(options), options_(options), targets_(kFirstQueuePair) {
    info_.max_queue_depth = soft::kMaxQueueDepth;
    os::DescribeAsSoftware(info_);
    info_.batch_bytes = kBatchBytes;
  }

  Status AddPort(const os::Candidate& candidate);

  const verbs::DeviceInfo& info() const override { return info_; }
  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access) override {
    return keys_.Register(bytes, access);
  }
  Result<std::unique_ptr<verbs::CompletionQueue>> CreateCompletionQueue(uint32_t depth) override;
  Result<std::unique_ptr<verbs::QueuePair>> CreateQueuePair(
      const verbs::QueuePairConfig& config) override;
  Result<std::unique_ptr<verbs::AddressHandle>> CreateAddressHandle(
      const verbs::Route& route) override;

  // No port goes down. A link that does only loses datagrams, and works again when it returns.
  size_t PollEvents(std::span<verbs::DeviceEvent> out) override;

  bool Arm() override;
  int descriptor() const override { return poller_.get(); }

 private:
  friend CompletionQueue;
  friend QueuePair;

  struct Port {
    std::unique_ptr<Receiver> receiver;
    SourcePorts sources;
    Here here;
  };

  struct Waiting {
    soft::QueuePair* queue_pair;
    Obstacle obstacle;
  };

  Obstacle Drain(Sender::QueuePairs queue_pairs);
  void Hold(soft::QueuePair& queue_pair);
  void SendHeld();
  void ResumeSends();
  void Receive();
  IndexSet Attend();

  os::DeviceOptions options_;
  verbs::DeviceInfo info_;
  soft::KeyTable keys_{soft::KeyTable::kMostRegions};

  // It names a receiving socket by its port's number, and a sending one by its SourcePort.
  os::UnsharedDescriptor poller_{[] { return epoll_create1(EPOLL_CLOEXEC); }};
  Mishaps mishaps_;
  BusySources busy_;
  Sender sender_{mishaps_, busy_};
  std::vector<Port> ports_;
  std::vector<Target> targets_;
  std::vector<soft::QueuePair*> held_;  // Their sends await the rest of a series of bursts.
  std::vector<Waiting> waiting_;
  std::vector<const soft::CompletionQueue*> completion_queues_;
  uint64_t completions_lost_ = 0;
  int64_t attended_at_ = 0;  // A tick, or zero after a sleep.
};

class CompletionQueue final : public soft::CompletionQueue {
 public:
  CompletionQueue(Device& device, uint32_t depth)
      : soft::CompletionQueue(depth, device.completions_lost_), device_(device) {
    device_.completion_queues_.push_back(this);
  }
  ~CompletionQueue() override { std::erase(device_.completion_queues_, this); }

  size_t Poll(std::span<verbs::Completion> out) override {
    Rewind();
    if (!device_.held_.empty()) device_.SendHeld();
    if (!device_.waiting_.empty()) device_.ResumeSends();
    // Not before the caller has seen all that came earlier, and could post receives again.
    if (takes_receives_ && empty()) device_.Receive();
    return soft::CompletionQueue::Poll(out);
  }

  void TakeReceives() { takes_receives_ = true; }

 private:
  Device& device_;
  bool takes_receives_ = false;
};

class QueuePair final : public soft::QueuePair {
 public:
  QueuePair(Device& device, uint32_t number, const verbs::QueuePairConfig& config)
      : soft::QueuePair(number, device.keys_, config), device_(device) {
    device_.targets_[number] = {.queue_pair = this, .port = config.port};
    if (config.receive_depth > 0) {
      static_cast<CompletionQueue&>(receive_completions()).TakeReceives();
      device_.ports_[config.port].receiver->OnReceivingQueuePair(number);
    }
  }
  ~QueuePair() override {
    device_.targets_[number()] = {};
    std::erase(device_.held_, this);
    std::erase_if(device_.waiting_, [this](const auto& entry) { return entry.queue_pair == this; });
  }

  size_t PostSends(std::span<const verbs::SendRequest> requests) override {
    RewindSends();
    const size_t count = QueueSends(requests);
    device_.Hold(*this);
    if (count == 0 || !requests[count - 1].has_sequel) device_.SendHeld();
    return count;
  }

 private:
  Device& device_;
};

Status Device::AddPort(const os::Candidate& candidate) {
  const auto port = static_cast<uint32_t>(ports_.size());
  const Local local{candidate.gid, candidate.port};
  Result<std::unique_ptr<Socket>> socket = Socket::ForReceiving(local, options_.udp_port);
  if (!socket.ok()) return socket.error();
  epoll_event event{.events = EPOLLIN, .data = {.u64 = port}};
  if (epoll_ctl(poller_.get(), EPOLL_CTL_ADD, (*socket)->descriptor(), &event) != 0) {
    const int error = poller_.valid() ? errno : poller_.error();
    return os::Cannot("watch a UDP socket", error);
  }
  Result<SourcePorts> sources = SourcePorts::Open(local, port, poller_);
  if (!sources.ok()) return sources.error();

  Here here{{local.gid}, PackWithin((*socket)->LoopbackMtu(), local.gid)};
  if (verbs::IsWildcard(local.gid)) {
    for (const os::Interface& interface : os::ListInterfaces()) {
      here.own.push_back(interface.gid);
    }
  }
  // A peer's socket is taken to hold as much as ours.
  info_.batch_bytes = std::min(info_.batch_bytes, (*socket)->buffer_bytes());
  info_.ports.push_back({.mtu = candidate.mtu, .addresses = {{local.gid, (*socket)->port()}}});
  ports_.push_back({std::make_unique<Receiver>(*std::move(socket), local.gid, port, targets_),
                    *std::move(sources), std::move(here)});
  return {};
}

Result<std::unique_ptr<verbs::CompletionQueue>> Device::CreateCompletionQueue(uint32_t depth) {
  return {std::make_unique<CompletionQueue>(*this, depth)};
}

Result<std::unique_ptr<verbs::QueuePair>> Device::CreateQueuePair(
    const verbs::QueuePairConfig& config) {
  if (const Status status = soft::Check(config, info_); !status.ok()) return status.error();
  // A number is used again only when there is no new one.
  size_t number = targets_.size();
  if (number <= UINT16_MAX) {
    targets_.emplace_back();
  } else {
    number = std::ranges::find(targets_.begin() + kFirstQueuePair, targets_.end(), nullptr,
                               &Target::queue_pair) -
             targets_.begin();
  }
  if (number > UINT16_MAX) {
    return Error{Code::kExhausted, "all " + std::to_string(number - kFirstQueuePair) +
                                       " queue pairs of the UDP device are in use"};
  }
  held_.reserve(targets_.capacity());  // So that posting needs no memory.
  return {std::make_unique<QueuePair>(*this, static_cast<uint32_t>(number), config)};
}

Result<std::unique_ptr<verbs::AddressHandle>> Device::CreateAddressHandle(
    const verbs::Route& route) {
  if (const Status status = soft::CheckPort(route.port, info_); !status.ok()) return status.error();
  if (const Status status = os::CheckPriority(route); !status.ok()) return status.error();
  const verbs::Gid& local = info_.ports[route.port].addresses.front().gid;
  if (verbs::Ipv4FromGid(local).has_value() !=
      verbs::Ipv4FromGid(route.destination.gid).has_value()) {
    return Error{Code::kInvalidArgument, os::FormatGid(local) + " cannot reach " +
                                             os::FormatGid(route.destination.gid) +
                                             "; pair IPv4 with IPv4, and IPv6 with IPv6"};
  }
  Port& port = ports_[route.port];
  auto handle = std::make_unique<AddressHandle>();
  handle->source = port.sources.For(route.flow_label, route.priority);
  handle->destination = os::SocketAddress::Of(route.destination);
  handle->traffic_class = traffic_classes().Of(route.priority);
  handle->source->Prefer(handle->traffic_class, handle->destination.is_ipv4());
  handle->stays_here = port.here.Has(route.destination.gid);
  if (handle->stays_here) handle->pack_bytes = port.here.pack_bytes;
  return {std::move(handle)};
}

size_t Device::PollEvents(std::span<verbs::DeviceEvent> out) {
  if (const int64_t tick = Tick(); tick != attended_at_) {
    attended_at_ = tick;
    busy_.OnTick();
    Attend();
  }
  if (mishaps_.empty()) return 0;
  // A peer's last words must be read before the news that it has gone is believed.
  for (const Port& port : ports_) port.receiver->BeThorough();
  return mishaps_.Take(out);
}

bool Device::Arm() {
  if (!options_.can_sleep) return false;
  attended_at_ = 0;
  SendHeld();
  if (!waiting_.empty()) {
    Attend();  // From here on, each departure is news.
    ResumeSends();
  }
  if (!busy_.WatchAll()) return false;
  for (const Waiting& waiting : waiting_) {
    if (!waiting.obstacle.source->Watch(/*departures=*/true)) return false;
  }
  return mishaps_.empty() &&
         std::ranges::none_of(ports_, &Receiver::has_backlog, &Port::receiver) &&
         std::ranges::all_of(completion_queues_, &soft::CompletionQueue::empty);
}

Obstacle Device::Drain(Sender::QueuePairs queue_pairs) {
  const soft::QueuePair& queue_pair = *queue_pairs.front();
  const uint32_t port = targets_[queue_pair.number()].port;
  const verbs::PortInfo& info = info_.ports[port];
  // No answer can be read, and the peer must not be blamed for that.
  if (const int error = ports_[port].receiver->failure();
      error != 0 && !queue_pair.sends().empty()) {
    mishaps_.OnUnsent(queue_pair.sends()[0], error);
  }
  return sender_.Drain(queue_pairs, {info.addresses.front().lid, info.mtu, ports_[port].sources});
}

void Device::Hold(soft::QueuePair& queue_pair) {
  if (std::ranges::find(waiting_, &queue_pair, &Waiting::queue_pair) != waiting_.end()) return;
  if (std::ranges::find(held_, &queue_pair) == held_.end()) held_.push_back(&queue_pair);
}

void Device::SendHeld() {
  for (Sender::QueuePairs rest = held_; !rest.empty(); rest = rest.subspan(1)) {
    if (Obstacle obstacle = Drain(rest)) waiting_.push_back({rest.front(), std::move(obstacle)});
  }
  held_.clear();
}

void Device::ResumeSends() {
  for (Waiting& waiting : waiting_) {
    if (waiting.obstacle.MayHaveGone()) waiting.obstacle = Drain({&waiting.queue_pair, 1});
  }
  std::erase_if(waiting_, [](const Waiting& waiting) { return !waiting.obstacle; });
}

void Device::Receive() {
  if (ports_.size() == 1) return ports_.front().receiver->Receive();
  const IndexSet readable = Attend();
  for (uint32_t port = 0; port < ports_.size(); ++port) {
    Receiver& receiver = *ports_[port].receiver;
    if (readable.Contains(port) || receiver.has_backlog()) receiver.Receive();
  }
}

// Deals with what the sending sockets have to say, and returns the ports that have datagrams.
IndexSet Device::Attend() {
  std::array<epoll_event, kMostPorts> ready;  // NOLINT(*-member-init): epoll_wait() fills it.
  const int count = epoll_wait(poller_.get(), ready.data(), ready.size(), 0);
  if (count < 0) return IndexSet::Below(static_cast<uint32_t>(ports_.size()));
  IndexSet readable;
  for (const epoll_event& event : std::span(ready).first(count)) {
    if (event.data.u64 < kMostPorts) {
      readable.Insert(static_cast<uint32_t>(event.data.u64));
      continue;
    }
    SourcePort& source = *static_cast<SourcePort*>(event.data.ptr);
    if ((event.events & EPOLLERR) != 0) mishaps_.Collect(source);
    const auto awaits_it = [&](const Waiting& one) { return one.obstacle.source.get() == &source; };
    // If this fails, the only harm is a wake in vain.
    if (std::ranges::none_of(waiting_, awaits_it)) source.Watch(/*departures=*/false);
  }
  return readable;
}

}  // namespace

Result<std::unique_ptr<os::Device>> Open(const os::DeviceOptions& options) {
  Result<std::vector<os::Candidate>> candidates = ListCandidates(options);
  if (!candidates.ok()) return candidates.error();
  if (candidates->empty()) {
    return Error{Code::kDeviceFailure, "no running interface has an IP address; bring one up"};
  }
  if (options.addresses.empty()) candidates->resize(1);
  return OpenOn(*candidates, options);
}

Result<std::unique_ptr<os::Device>> OpenOn(std::span<const os::Candidate> candidates,
                                           const os::DeviceOptions& options) {
  if (candidates.size() > kMostPorts) {
    return Error{Code::kInvalidArgument, std::to_string(candidates.size()) +
                                             " addresses were named; the most is " +
                                             std::to_string(kMostPorts)};
  }
  auto device = std::make_unique<Device>(options);
  for (const os::Candidate& candidate : candidates) {
    if (const Status status = device->AddPort(candidate); !status.ok()) return status.error();
  }
  return {std::move(device)};
}

}  // namespace mprud::udp
