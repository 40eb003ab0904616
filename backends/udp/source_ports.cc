#include "backends/udp/source_ports.h"

#include <sys/epoll.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <functional>
#include <utility>

#include "backends/os/system_error.h"

namespace mprud::udp {
namespace {

// The host's ports are few too, however many descriptors a process may have.
constexpr size_t kMostSockets = 512;

// In the whole process, beyond the first of each address.
std::atomic<size_t> extra_sockets = 0;
[[maybe_unused]] const bool kStartsAfresh = os::CallInChildren([] { extra_sockets = 0; });

class Descriptors {
 public:
  Descriptors() { getrlimit(RLIMIT_NOFILE, &limit_); }

  // For all extra sockets.
  size_t share() const { return std::min<size_t>(limit_.rlim_cur / 8, kMostSockets); }

  // The kernel gives the lowest number that is free, so a high one says that few are left.
  bool CanSpare(const Socket& socket) const {
    return std::cmp_less(socket.descriptor(), limit_.rlim_cur - limit_.rlim_cur / 8);
  }

 private:
  rlimit limit_{};
};

}  // namespace

SourcePort::SourcePort(std::unique_ptr<Socket> socket, uint32_t port,
                       const os::UnsharedDescriptor& poller, bool is_extra)
    : socket_(std::move(socket)), port_(port), poller_(poller), is_extra_(is_extra) {
  if (is_extra_) ++extra_sockets;
}

// Closing would not be enough while a child that is about to start a program has the socket too.
SourcePort::~SourcePort() {
  if (!poller_.valid()) return;  // It was inherited.
  if (is_extra_) --extra_sockets;
  if (events_ != 0) epoll_ctl(poller_.get(), EPOLL_CTL_DEL, socket_->descriptor(), nullptr);
}

bool SourcePort::Watch(bool departures) {
  epoll_event event{.events = departures ? EPOLLOUT | EPOLLET : EPOLLERR, .data = {.ptr = this}};
  if (event.events == events_) return true;
  const int change = events_ == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
  if (epoll_ctl(poller_.get(), change, socket_->descriptor(), &event) != 0) return false;
  events_ = event.events;
  return true;
}

bool SourcePort::Unwatch() {
  if (events_ != EPOLLERR) return false;
  if (epoll_ctl(poller_.get(), EPOLL_CTL_DEL, socket_->descriptor(), nullptr) != 0) return false;
  events_ = 0;
  return true;
}

SourcePorts::SourcePorts(Local local, uint32_t port, const os::UnsharedDescriptor& poller)
    : local_(std::move(local)), port_(port), poller_(&poller) {}

Result<SourcePorts> SourcePorts::Open(const Local& local, uint32_t port,
                                      const os::UnsharedDescriptor& poller) {
  SourcePorts ports(local, port, poller);
  Result<std::unique_ptr<Socket>> socket = Socket::ForSending(local);
  if (!socket.ok()) return socket.error();
  ports.first_ = ports.Add(*std::move(socket), 0);
  if (ports.first_ != nullptr) return ports;
  const int error = errno;
  return os::Cannot("watch a UDP socket", error);
}

// Null, with errno set, if it cannot be watched.
std::shared_ptr<SourcePort> SourcePorts::Add(std::unique_ptr<Socket> socket, uint8_t priority) {
  auto added = std::make_shared<SourcePort>(std::move(socket), port_, *poller_, first_ != nullptr);
  if (!added->Watch(/*departures=*/false)) return nullptr;
  by_priority_[priority].push_back(added);
  all_.push_back(added);
  return added;
}

std::shared_ptr<SourcePort> SourcePorts::For(uint32_t flow_label, uint8_t priority) {
  std::weak_ptr<SourcePort>& known = by_label_[priority * kLabels + flow_label % kLabels];
  std::shared_ptr<SourcePort> chosen = known.lock();
  if (chosen == nullptr) known = chosen = Choose(priority);
  const auto place = std::find(recent_.begin(), recent_.end() - 1, chosen);
  *place = chosen;
  std::rotate(recent_.begin(), place, place + 1);
  return chosen;
}

std::shared_ptr<SourcePort> SourcePorts::Choose(uint8_t priority) {
  Weak& own = by_priority_[priority];
  for (Weak* list : {&own, &all_}) {
    std::erase_if(*list, std::mem_fn(&std::weak_ptr<SourcePort>::expired));
  }
  if (priority == 0 && !std::exchange(is_first_taken_, true)) return first_;

  // Half of the process's share is kept for those that have only a few.
  const Descriptors descriptors;
  if (extra_sockets < descriptors.share() / (own.size() < kFew ? 1 : 2)) {
    Result<std::unique_ptr<Socket>> socket = Socket::ForSending(local_);
    if (socket.ok() && descriptors.CanSpare(**socket)) {
      if (std::shared_ptr<SourcePort> added = Add(*std::move(socket), priority)) return added;
    }
  }
  // Whatever kept it from having a new one, another will do. In turn, so that paths differ.
  const Weak& shared = own.size() >= kFew ? own : all_;
  return shared[turn_++ % shared.size()].lock();
}

std::shared_ptr<SourcePort> SourcePorts::TwinOf(const std::shared_ptr<SourcePort>& first,
                                                const os::SocketAddress& destination) {
  if (std::shared_ptr<SourcePort> known = first->twin_.lock()) {
    return known->destination_ == destination.address() ? known : nullptr;
  }
  // Flow labels need the share more.
  const Descriptors descriptors;
  if (extra_sockets >= descriptors.share() / 4) return nullptr;
  std::unique_ptr<Socket> socket = Socket::ConnectedTwin(*first->socket_, local_, destination);
  if (socket == nullptr || !descriptors.CanSpare(*socket)) return nullptr;
  auto twin = std::make_shared<SourcePort>(std::move(socket), port_, *poller_, /*is_extra=*/true);
  if (!twin->Watch(/*departures=*/false)) return nullptr;
  twin->first_ = first;
  twin->destination_ = destination.address();
  first->twin_ = twin;
  return twin;
}

std::shared_ptr<SourcePort> SourcePorts::FindQueued() const {
  for (const std::weak_ptr<SourcePort>& entry : all_) {
    for (auto source = entry.lock(); source != nullptr; source = source->twin_.lock()) {
      if (source->socket().QueuedBytes() > 0) return source;
    }
  }
  return nullptr;
}

}  // namespace mprud::udp
