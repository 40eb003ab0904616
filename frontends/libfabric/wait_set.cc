#include "frontends/libfabric/wait_set.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <cerrno>
#include <span>
#include <utility>

#include "frontends/libfabric/completion_queue.h"
#include "frontends/libfabric/counter.h"
#include "frontends/libfabric/event_queue.h"

namespace mprud::fabric {
namespace {

// A domain's descriptor is armed by a poll that finds nothing. Under a flood the stand-in goes on.
constexpr int kMaxPollsBeforeSleep = 16;

int WatchDescriptor(int epoll, int descriptor) {
  epoll_event readable = {.events = EPOLLIN};
  return epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &readable) == 0 || errno == EEXIST ? 0
                                                                                        : -errno;
}

}  // namespace

int WaitSet::Open(fid_fabric* /*fabric*/, fi_wait_attr* attributes, fid_wait** set) {
  const fi_wait_obj kind = attributes->wait_obj;
  if (kind != FI_WAIT_UNSPEC && kind != FI_WAIT_FD && kind != FI_WAIT_YIELD) return -FI_ENOSYS;
  if (attributes->flags != 0) return -FI_EBADFLAGS;
  return Guarded([&] {
    std::unique_ptr<WaitSet> made;
    const int error = Make(made);
    if (error == 0) *set = made.release();
    return error;
  });
}

int WaitSet::Make(std::unique_ptr<WaitSet>& set) {
  set.reset(new WaitSet);
  set->epoll_ = epoll_create1(EPOLL_CLOEXEC);
  if (set->epoll_ >= 0) set->bell_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  return set->bell_ >= 0 ? WatchDescriptor(set->epoll_, set->bell_) : -errno;
}

WaitSet::WaitSet() {
  static fi_ops basic = BasicCalls(Close, Unsupported, [](fid_t handle, int command, void* value) {
    return ObjectOf<WaitSet>(handle).Control(command, value);
  });
  static fi_ops_wait calls = {.size = sizeof calls, .wait = [](fid_wait* set, int timeout_ms) {
                                return static_cast<WaitSet*>(set)->Wait(timeout_ms);
                              }};
  fid = {FI_CLASS_WAIT, nullptr, &basic};
  ops = &calls;
}

WaitSet::~WaitSet() {
  for (const int descriptor : {epoll_, bell_}) {
    if (descriptor >= 0) close(descriptor);
  }
}

int WaitSet::Close(fid_t handle) {
  auto& self = ObjectOf<WaitSet>(handle);
  if (self.process_ != getpid()) return 0;
  if (const std::lock_guard lock(self.members_mutex_); !self.members_.empty()) return -FI_EBUSY;
  return Guarded([&] {
    delete &self;
    return 0;
  });
}

int WaitSet::Add(Watched& member) {
  const std::lock_guard lock(members_mutex_);
  members_.reserve(members_.size() + 1);
  const int error = member.descriptor_ >= 0 ? WatchDescriptor(epoll_, member.descriptor_) : 0;
  if (error == 0) members_.push_back(&member);
  return error;
}

void WaitSet::Remove(const Watched& member) {
  const std::lock_guard lock(members_mutex_);
  std::erase(members_, &member);
  const auto shares_it = [&](const Watched* other) { return other->driven_ == member.driven_; };
  if (member.descriptor_ >= 0 && std::ranges::none_of(members_, shares_it)) {
    epoll_ctl(epoll_, EPOLL_CTL_DEL, member.descriptor_, nullptr);
  }
}

int WaitSet::Control(int command, void* argument) const {
  if (command == FI_GETWAIT) {
    *static_cast<int*>(argument) = epoll_;
  } else if (command == FI_GETWAITOBJ) {
    *static_cast<fi_wait_obj*>(argument) = FI_WAIT_FD;
  } else {
    return -FI_ENOSYS;
  }
  return 0;
}

void WaitSet::Ring() {
  const adapters::Uncancellable uncancellable;
  const std::lock_guard lock(bell_mutex_);
  if (!std::exchange(has_rung_, true)) eventfd_write(bell_, 1);
}

int WaitSet::Try() {
  if (process_ != getpid()) return -FI_EOPBADSTATE;
  const adapters::Uncancellable uncancellable;
  if (const std::lock_guard lock(bell_mutex_); std::exchange(has_rung_, false)) {
    eventfd_t rings = 0;
    eventfd_read(bell_, &rings);
  }
  const std::lock_guard lock(members_mutex_);
  for (Watched* member : members_) {
    if (const int result = member->Try(); result != 0) return result;
  }
  return 0;
}

int WaitSet::Wait(int timeout_ms) {
  using std::chrono::milliseconds;
  const auto end = std::chrono::steady_clock::now() + milliseconds(timeout_ms);
  while (true) {
    if (const int result = Try(); result != 0) return result == -FI_EAGAIN ? 0 : result;
    const auto left = std::chrono::ceil<milliseconds>(end - std::chrono::steady_clock::now());
    if (timeout_ms >= 0 && left.count() <= 0) return -FI_ETIMEDOUT;
    pollfd readable = {.fd = epoll_, .events = POLLIN};
    poll(&readable, 1, timeout_ms < 0 ? -1 : static_cast<int>(left.count()));
  }
}

int WaitSet::TryAll(fid_fabric* /*fabric*/, fid_t* handles, int count) {
  for (fid_t handle : std::span(handles, std::max(count, 0))) {
    WaitSet* set = handle->fclass == FI_CLASS_WAIT ? &ObjectOf<WaitSet>(handle) : nullptr;
    if (const Watched* watched = Watched::Of(handle)) set = watched->set_;
    if (const int result = set != nullptr ? set->Try() : -FI_EINVAL; result != 0) return result;
  }
  return 0;
}

Watched* Watched::Of(fid_t handle) {
  switch (handle->fclass) {
    case FI_CLASS_CQ:
      return &ObjectOf<CompletionQueue>(handle);
    case FI_CLASS_CNTR:
      return &ObjectOf<Counter>(handle);
    case FI_CLASS_EQ:
      return &ObjectOf<EventQueue>(handle);
    default:
      return nullptr;
  }
}

int Watched::Join(fi_wait_obj kind, fid_wait* set) {
  if (kind == FI_WAIT_NONE || kind == FI_WAIT_UNSPEC || kind == FI_WAIT_YIELD) return 0;
  if (kind != FI_WAIT_FD && kind != FI_WAIT_SET) return -FI_ENOSYS;
  if (kind == FI_WAIT_SET && set == nullptr) return -FI_EINVAL;
  return Guarded([&] {
    int error = kind == FI_WAIT_FD ? WaitSet::Make(own_set_) : 0;
    if (error == 0 && driven_ != nullptr) {
      error = driven_->Locked([&] { return driven_->transport().GetDescriptor(descriptor_); });
    }
    WaitSet* chosen = kind == FI_WAIT_FD ? own_set_.get() : static_cast<WaitSet*>(set);
    if (error == 0) error = chosen->Add(*this);
    if (error == 0) set_ = chosen;
    return error;
  });
}

void Watched::Leave() {
  if (set_ != nullptr) std::exchange(set_, nullptr)->Remove(*this);
}

int Watched::Control(fid_t handle, int command, void* argument) {
  const WaitSet* set = Of(handle)->set_;
  return set != nullptr ? set->Control(command, argument) : -FI_ENOSYS;
}

int Watched::Try() {
  if (driven_ == nullptr) return HasNews(seen_) ? -FI_EAGAIN : 0;
  return driven_->Locked([&] {
    for (int polls = 0; polls < kMaxPollsBeforeSleep; ++polls) {
      const bool happened = driven_->Progress(Program::kWaits);
      if (HasNews(seen_) || driven_->transport().has_stopped()) return -FI_EAGAIN;
      if (!happened) break;
    }
    return 0;
  });
}

}  // namespace mprud::fabric
