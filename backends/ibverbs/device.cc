#include "backends/ibverbs/device.h"

#include <fcntl.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <string>
#include <utility>

#include "backends/ibverbs/queue_pair.h"

namespace mprud::ibverbs {
namespace {

constexpr Duration kLookInterval = std::chrono::milliseconds(1);

// A driver may announce a port or a GID a moment before its queries show it.
constexpr Duration kReadingInterval = std::chrono::milliseconds(250);

constexpr int kMaxEventsInLook = 256;

// A bond has gained or lost a member. Older headers lack the name.
constexpr int kSpeedChangeEvent = IBV_EVENT_WQ_FATAL + 1;

// A descriptor's tag is twice the index of its NIC, and one more for the completion channel.
constexpr uint32_t kResolverTag = UINT32_MAX;

// Moves with the kernel's tick, and is never a system call.
Duration CoarseNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec);
}

std::vector<std::shared_ptr<Nic>> NicsOf(std::span<const Choice> choices) {
  std::vector<std::shared_ptr<Nic>> nics;
  for (const Choice& choice : choices) {
    if (std::ranges::find(nics, choice.port.nic) != nics.end()) continue;
    choice.port.nic->index = static_cast<uint32_t>(nics.size());
    nics.push_back(choice.port.nic);
  }
  return nics;
}

Error Unwatched(int error) {
  return {Code::kDeviceFailure,
          "the RDMA devices' events cannot be watched (" + ErrnoText(error) + "); " +
              (error == ENOSPC ? "raise the sysctl fs.epoll.max_user_watches" : AdviseOn(error))};
}

void ClearChannel(const Nic& nic) {
  ibv_cq* queue = nullptr;
  void* unused = nullptr;
  for (int i = 0; i < kMaxEventsInLook; ++i) {
    if (ibv_get_cq_event(nic.channel.get(), &queue, &unused) != 0) return;
    ibv_ack_cq_events(queue, 1);
  }
}

}  // namespace

Device::Device(std::span<const Choice> choices, const os::DeviceOptions& options)
    : os::Device(options),
      nics_(NicsOf(choices)),
      ports_(LayOutPorts(choices, !options.addresses.empty())),
      info_{.ports = std::vector<verbs::PortInfo>(ports_.size()), .max_queue_depth = UINT32_MAX},
      regions_(nics_, options.relaxed_ordering),
      handles_(ports_, nics_.size(), traffic_classes(), options.service_level),
      can_sleep_(options.can_sleep),
      buried_(nics_.size()),
      next_reading_(nics_.size(), Duration::max()) {
  for (const std::shared_ptr<Nic>& nic : nics_) {
    info_.max_queue_depth = std::min<uint32_t>(info_.max_queue_depth, nic->limits.max_qp_wr);
    if (nic->driver.is_software) os::DescribeAsSoftware(info_);
  }
  for (const Port& port : ports_) reported_up_.push_back(port.up());
  Publish();
}

Status Device::Start() {
  if (handles_.descriptor() < 0) return Unwatched(handles_.descriptor_error());
  epoll_ = os::Descriptor(epoll_create1(EPOLL_CLOEXEC));
  bool watched = epoll_.valid() && Watch(handles_.descriptor(), kResolverTag);
  for (const std::shared_ptr<Nic>& nic : nics_) {
    watched = watched && Watch(nic->context->async_fd, 2 * nic->index);
    if (!watched || !can_sleep_) continue;
    nic->channel.reset(ibv_create_comp_channel(nic->context.get()));
    if (nic->channel == nullptr) return nic->Refusal("a completion channel", errno);
    watched = Watch(nic->channel->fd, 2 * nic->index + 1);
  }
  if (watched) return {};
  return Unwatched(errno);
}

bool Device::Watch(int descriptor, uint32_t tag) {
  epoll_event event{.events = EPOLLIN, .data = {.u32 = tag}};
  return fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK) == 0 &&
         epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0;
}

Result<std::unique_ptr<verbs::MemoryRegion>> Device::Register(std::span<const std::byte> bytes,
                                                              verbs::Access access) {
  return regions_.Register(bytes, access);
}

// With that variable, NVIDIA's driver takes no locks.
void Device::Hire(os::Crew& crew) {
  if (std::getenv("MLX5_SINGLE_THREADED") == nullptr) queues_.poster.Hire(crew);
}

Result<std::unique_ptr<verbs::CompletionQueue>> Device::CreateCompletionQueue(uint32_t depth) {
  return CompletionQueue::Create(queues_, nics_, depth);
}

Result<std::unique_ptr<verbs::QueuePair>> Device::CreateQueuePair(
    const verbs::QueuePairConfig& config) {
  const uint32_t depth = std::max(config.send_depth, config.receive_depth);
  if (config.port >= ports_.size() || depth > info_.max_queue_depth ||
      config.send_completions == nullptr || config.receive_completions == nullptr) {
    return Error{Code::kInvalidArgument,
                 "a queue pair asks for port " + std::to_string(config.port) + " and depth " +
                     std::to_string(depth) + "; give a port below " +
                     std::to_string(ports_.size()) + ", a depth of at most " +
                     std::to_string(info_.max_queue_depth) + " and both completion queues"};
  }
  auto queue_pair = std::make_unique<QueuePair>(
      QueuePair::Context{ports_[config.port], queues_, regions_, handles_}, config);
  if (const Status status = queue_pair->Open(config.q_key); !status.ok()) return status.error();
  return {std::move(queue_pair)};
}

Result<std::unique_ptr<verbs::AddressHandle>> Device::CreateAddressHandle(
    const verbs::Route& route) {
  // A GID that has only just gone must not look like a refusal.
  Look(false);
  return handles_.Create(route);
}

size_t Device::PollEvents(std::span<verbs::DeviceEvent> out) {
  if (queues_.poster.Supervise()) [[unlikely]] {
    queues_.FailRefused();
  }
  handles_.Collect();
  if (const Duration now = CoarseNow();
      std::exchange(may_have_slept_, false) || now >= next_look_ || queues_.any_too_long) {
    next_look_ = now + kLookInterval;
    Look(false);
  }
  if (!has_news_) return 0;
  size_t count = 0;
  for (uint32_t port = 0; port < ports_.size(); ++port) {
    const bool up = info_.ports[port].active;
    if (up == reported_up_[port]) continue;
    if (count == out.size()) return count;
    reported_up_[port] = up;
    out[count++] = {up ? verbs::DeviceEvent::Kind::kPortUp : verbs::DeviceEvent::Kind::kPortDown,
                    port};
  }
  has_news_ = false;
  return count;
}

bool Device::Arm() {
  queues_.poster.AwaitAll();
  if (queues_.poster.Supervise()) queues_.FailRefused();
  if (!can_sleep_) return false;
  may_have_slept_ = true;
  // Old events go first: one that came after the request would be cleared with them.
  Look(true);
  const bool quiet = std::ranges::all_of(queues_.completion_queues, &CompletionQueue::Arm);
  const bool unburied = std::ranges::any_of(
      nics_, [&](const std::shared_ptr<Nic>& nic) { return nic->dead && !buried_[nic->index]; });
  return quiet && !unburied && !has_news_ && !queues_.any_failed;
}

void Device::Look(bool clear_channels) {
  std::array<epoll_event, 64> ready;  // NOLINT(*-member-init): the kernel fills it.
  const int count = epoll_wait(epoll_.get(), ready.data(), ready.size(), 0);
  for (const epoll_event& event : std::span(ready).first(std::max(count, 0))) {
    const uint32_t tag = event.data.u32;
    if (tag == kResolverTag) {
      handles_.Collect();
    } else if (tag % 2 == 0) {
      ReadEvents(*nics_[tag / 2]);
    } else if (clear_channels) {
      ClearChannel(*nics_[tag / 2]);
    }
  }
  // No event tells of a new MTU.
  const bool any_too_long = std::exchange(queues_.any_too_long, false);
  for (const std::shared_ptr<Nic>& nic : nics_) {
    if (any_too_long || CoarseNow() >= next_reading_[nic->index]) ReadPorts(*nic, false);
    if (nic->dead && !buried_[nic->index]) Bury(*nic);
  }
  queues_.StopFailed();
  handles_.Sweep();
}

void Device::ReadEvents(Nic& nic) {
  bool ports_changed = false;
  for (int i = 0; i < kMaxEventsInLook; ++i) {
    ibv_async_event event{};
    if (ibv_get_async_event(nic.context.get(), &event) != 0) {
      // So it is once the device has been removed.
      if (errno == EIO) nic.dead = true;
      break;
    }
    switch (event.event_type) {
      case IBV_EVENT_QP_FATAL:
      case IBV_EVENT_QP_REQ_ERR:
      case IBV_EVENT_QP_ACCESS_ERR:
        static_cast<QueuePair*>(event.element.qp->qp_context)->OnErrorEvent();
        break;
      // A new completion queue would need new queue pairs, whose numbers no peer knows.
      case IBV_EVENT_CQ_ERR:
      case IBV_EVENT_DEVICE_FATAL:
        nic.dead = true;
        break;
      case IBV_EVENT_PORT_ACTIVE:
      case IBV_EVENT_PORT_ERR:
      case IBV_EVENT_GID_CHANGE:
      case IBV_EVENT_LID_CHANGE:
      case IBV_EVENT_SM_CHANGE:
      case IBV_EVENT_CLIENT_REREGISTER:
        ports_changed = true;
        break;
      default:
        ports_changed |= event.event_type == kSpeedChangeEvent;
        break;
    }
    ibv_ack_async_event(&event);
  }
  if (ports_changed) ReadPorts(nic, true);
}

void Device::ReadPorts(const Nic& nic, bool after_event) {
  if (nic.dead) return;
  const Result<std::vector<PortState>> states = nic.ReadPorts();
  bool unsettled = after_event || !states.ok();
  for (uint32_t index = 0; states.ok() && index < ports_.size(); ++index) {
    Port& port = ports_[index];
    if (port.nic != &nic) continue;
    const bool was_up = port.up();
    for (const verbs::Gid& gid : port.Update((*states)[port.number - 1])) {
      handles_.Rebuild(index, gid);
    }
    if (port.up() && !was_up) handles_.Retry(index);
    unsettled |= port.link_mtu < port.mtu;
  }
  next_reading_[nic.index] = unsettled ? CoarseNow() + kReadingInterval : Duration::max();
  Publish();
}

void Device::Bury(const Nic& nic) {
  buried_[nic.index] = true;
  // They may stay readable for ever.
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, nic.context->async_fd, nullptr);
  if (nic.channel != nullptr) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, nic.channel->fd, nullptr);
  for (QueuePair* queue_pair : queues_.queue_pairs) {
    if (queue_pair != nullptr) queue_pair->OnNicDead(nic);
  }
  Publish();
}

// In place, since the core may be holding a reference to an address.
void Device::Publish() {
  for (size_t index = 0; index < ports_.size(); ++index) {
    const Port& port = ports_[index];
    verbs::PortInfo& info = info_.ports[index];
    info.mtu = port.mtu;
    // The core adds up the rates of its ports, so those that share a link share its rate.
    const auto sharers = std::ranges::count_if(ports_, [&](const Port& other) {
      return other.nic == port.nic && other.number == port.number;
    });
    info.rate = {port.rate.bits_per_second / sharers};
    info.active = port.up();
    info.addresses.resize(port.sources.size());
    for (size_t i = 0; i < port.sources.size(); ++i) {
      info.addresses[i] = {port.sources[i].entry.gid, port.lid};
    }
    has_news_ |= info.active != reported_up_[index];
  }
}

}  // namespace mprud::ibverbs
