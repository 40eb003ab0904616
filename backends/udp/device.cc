// The UDP device. With no NIC to work in the background, posting sends them, and polling receives.

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "backends/host/descriptor.h"
#include "backends/host/interfaces.h"
#include "backends/soft/key_table.h"
#include "backends/soft/queues.h"
#include "backends/udp/receiver.h"
#include "backends/udp/sender.h"
#include "backends/udp/survey.h"
#include "backends/udp/udp.h"

namespace mprud::udp {
namespace {

constexpr size_t kMostPorts = 64;
constexpr size_t kSourcePorts = 256;     // For each address and priority. Flow labels share them.
constexpr uint32_t kFirstQueuePair = 2;  // As on a NIC.

class CompletionQueue;
class QueuePair;

class Device final : public host::Device {
 public:
  explicit Device(host::DeviceOptions options)
      : options_(std::move(options)),
        poller_(epoll_create1(EPOLL_CLOEXEC)),
        targets_(kFirstQueuePair) {
    info_.max_queue_depth = soft::kMaxQueueDepth;
    host::DescribeAsSoftware(info_);
  }

  Status AddPort(const host::Candidate& candidate);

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

  // A link that is down only loses datagrams, and its sockets work again when it returns.
  size_t PollEvents(std::span<verbs::DeviceEvent> /*out*/) override { return 0; }

  bool Arm() override;
  int descriptor() const override { return poller_.get(); }
  void TrustMtu(uint32_t mtu) override { sender_.set_trusted_mtu(mtu); }

 private:
  friend CompletionQueue;
  friend QueuePair;

  // Wakes a sleeper, and names no port.
  static constexpr uint32_t kRoomToSend = UINT32_MAX;

  struct Port {
    Local local;
    std::unique_ptr<Receiver> receiver;
    std::vector<std::weak_ptr<Socket>> senders{verbs::kPriorities * kSourcePorts};
  };

  struct Waiting {
    soft::QueuePair* queue_pair;
    const Socket* full;
  };

  bool Watch(int descriptor, uint32_t events, uint32_t name);
  const Socket* Drain(soft::QueuePair& queue_pair);
  void Send(soft::QueuePair& queue_pair);
  void ResumeSends();
  void Receive();

  host::DeviceOptions options_;
  verbs::DeviceInfo info_;
  soft::KeyTable keys_;
  host::Descriptor poller_;
  SocketMaker sockets_;
  Sender sender_;
  std::vector<Port> ports_;
  std::vector<Target> targets_;
  std::vector<Waiting> waiting_;
  std::vector<const soft::CompletionQueue*> completion_queues_;
  uint64_t completions_lost_ = 0;
  bool has_awaited_room_ = false;
};

class CompletionQueue final : public soft::CompletionQueue {
 public:
  CompletionQueue(Device& device, uint32_t depth)
      : soft::CompletionQueue(depth, device.completions_lost_), device_(device) {
    device_.completion_queues_.push_back(this);
  }
  ~CompletionQueue() override { std::erase(device_.completion_queues_, this); }

  size_t Poll(std::span<verbs::Completion> out) override {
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
    std::erase_if(device_.waiting_, [this](const auto& entry) { return entry.queue_pair == this; });
  }

  size_t PostSends(std::span<const verbs::SendRequest> requests) override {
    const size_t count = QueueSends(requests);
    device_.Send(*this);
    return count;
  }

 private:
  Device& device_;
};

Status Device::AddPort(const host::Candidate& candidate) {
  const Local local{candidate.gid, candidate.port};
  Result<Socket> socket = sockets_.ForReceiving(local, options_.udp_port);
  if (!socket.ok()) return socket.error();
  const auto port = static_cast<uint32_t>(ports_.size());
  if (!Watch(socket->descriptor(), EPOLLIN, port)) {
    return Error{Code::kDeviceFailure, std::string("cannot watch a UDP socket: ") +
                                           std::strerror(errno) + "; check `ulimit -n`"};
  }
  info_.ports.push_back({.mtu = candidate.mtu, .addresses = {{local.gid, socket->port()}}});
  ports_.push_back(
      {local, std::make_unique<Receiver>(*std::move(socket), local.gid, port, targets_)});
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
  return {std::make_unique<QueuePair>(*this, static_cast<uint32_t>(number), config)};
}

Result<std::unique_ptr<verbs::AddressHandle>> Device::CreateAddressHandle(
    const verbs::Route& route) {
  if (const Status status = soft::CheckPort(route.port, info_); !status.ok()) return status.error();
  if (const Status status = host::CheckPriority(route); !status.ok()) return status.error();
  Port& port = ports_[route.port];
  if (verbs::Ipv4FromGid(port.local.gid).has_value() !=
      verbs::Ipv4FromGid(route.destination.gid).has_value()) {
    return Error{Code::kInvalidArgument, host::FormatGid(port.local.gid) + " cannot reach " +
                                             host::FormatGid(route.destination.gid) +
                                             "; pair IPv4 with IPv4, and IPv6 with IPv6"};
  }
  auto handle = std::make_unique<AddressHandle>();
  handle->destination = SocketAddress::Of(route.destination);
  const auto senders = std::span(port.senders).first((route.priority + 1) * kSourcePorts);
  std::weak_ptr<Socket>& shared = senders.last(kSourcePorts)[route.flow_label % kSourcePorts];
  handle->socket = shared.lock();
  if (handle->socket == nullptr) {
    Result<Socket> socket = sockets_.ForSending(
        port.local,
        verbs::TrafficClassOf(route.priority, host::EcnCapable(options_.traffic_class)));
    if (socket.ok()) {
      shared = handle->socket = std::make_shared<Socket>(*std::move(socket));
    } else {
      // Descriptors have run out, or the address is away for now. Another source port will do,
      // of this priority or else the nearest below.
      const auto other = std::find_if_not(senders.rbegin(), senders.rend(),
                                          std::mem_fn(&std::weak_ptr<Socket>::expired));
      if (other == senders.rend()) return socket.error();
      handle->socket = other->lock();
    }
  }
  return {std::move(handle)};
}

bool Device::Arm() {
  if (!options_.can_sleep) return false;
  ResumeSends();
  for (const Waiting& waiting : waiting_) {
    has_awaited_room_ = true;
    if (!Watch(waiting.full->descriptor(), EPOLLOUT | EPOLLONESHOT, kRoomToSend)) return false;
  }
  return std::ranges::all_of(completion_queues_, &soft::CompletionQueue::empty);
}

bool Device::Watch(int descriptor, uint32_t events, uint32_t name) {
  epoll_event event{.events = events, .data = {.u32 = name}};
  return epoll_ctl(poller_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0 ||
         (errno == EEXIST && epoll_ctl(poller_.get(), EPOLL_CTL_MOD, descriptor, &event) == 0);
}

const Socket* Device::Drain(soft::QueuePair& queue_pair) {
  const verbs::PortInfo& port = info_.ports[targets_[queue_pair.number()].port];
  return sender_.Drain(queue_pair, {port.addresses.front().lid, port.mtu});
}

void Device::Send(soft::QueuePair& queue_pair) {
  if (std::ranges::find(waiting_, &queue_pair, &Waiting::queue_pair) != waiting_.end()) return;
  if (const Socket* full = Drain(queue_pair)) waiting_.push_back({&queue_pair, full});
}

void Device::ResumeSends() {
  for (Waiting& waiting : waiting_) waiting.full = Drain(*waiting.queue_pair);
  std::erase_if(waiting_, [](const Waiting& waiting) { return waiting.full == nullptr; });
}

void Device::Receive() {
  // Only epoll_wait() clears an event that there is room to send.
  if (ports_.size() == 1 && !has_awaited_room_) return ports_.front().receiver->Receive();
  std::array<epoll_event, kMostPorts> ready;  // NOLINT(*-member-init): epoll_wait() fills it.
  const int count = epoll_wait(poller_.get(), ready.data(), ready.size(), 0);
  for (const epoll_event& event : std::span(ready).first(std::max(count, 0))) {
    if (event.data.u32 != kRoomToSend) ports_[event.data.u32].receiver->Receive();
  }
}

}  // namespace

Result<std::unique_ptr<host::Device>> Open(const host::DeviceOptions& options) {
  std::vector<host::Candidate> candidates = ListCandidates(options);
  if (candidates.empty()) {
    return Error{Code::kDeviceFailure, "no running interface has an IP address; bring one up"};
  }
  if (options.addresses.empty()) candidates.resize(1);
  if (candidates.size() > kMostPorts) {
    return Error{Code::kInvalidArgument, std::to_string(candidates.size()) +
                                             " addresses were named; the most is " +
                                             std::to_string(kMostPorts)};
  }
  auto device = std::make_unique<Device>(options);
  for (const host::Candidate& candidate : candidates) {
    if (const Status status = device->AddPort(candidate); !status.ok()) return status.error();
  }
  return {std::move(device)};
}

}  // namespace mprud::udp
