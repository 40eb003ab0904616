#include "frontends/c/queue.h"

#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>
#include <new>
#include <utility>

#include "backends/os/system_error.h"
#include "frontends/c/errors.h"

namespace mprud::library {

Queue::Queue(Instance& owner, verbs::Device& device, uint32_t depth, std::function<void()> catch_up)
    : owner_(owner), catch_up_(std::move(catch_up)), staging_(device), pool_(depth) {}

Queue::~Queue() {
  Collect();
  while (!ready_.empty()) {
    if (Entry* entry = ready_.Pop(); !entry->is_operation()) delete entry;
  }
  ForgetTaken();
}

Entry* Queue::Prepare(const mprud_operation& operation) {
  if (!has_room()) Collect();  // Quiet operations may have ended.
  if (!has_room()) return nullptr;
  Entry* entry = Copy(operation);
  if (operation.part_count == 0) return entry;
  if (entry->parts == nullptr) [[unlikely]] {
    pool_.Give(entry);  // In case there is no memory.
    entry->parts = std::make_unique<std::array<mprud_buffer, MPRUD_MAX_PARTS>>();
    entry = pool_.Take();
  }
  std::ranges::copy(BuffersOf(operation), entry->parts->begin());
  entry->operation.parts = entry->parts->data();
  return entry;
}

Status Queue::Stage(Entry* entry) {
  mprud_operation& operation = entry->operation;
  try {
    const Result<StagingPool::Buffer> staged = staging_.Take(LengthOf(operation));
    if (!staged.ok()) {
      Status failure = staged.error();
      Give(entry);
      return failure;
    }
    entry->staged = *staged;
  } catch (const std::bad_alloc&) {
    Give(entry);
    throw;
  }
  if (operation.kind == MPRUD_RECEIVE) return {};
  std::byte* to = entry->staged.bytes;
  for (const mprud_buffer& buffer : BuffersOf(operation)) {
    if (Status status = CopyFor(buffer, to, buffer.data, buffer.length); !status.ok()) {
      Give(entry);
      return status;
    }
    to += buffer.length;
  }
  operation.buffer = {};
  operation.part_count = 0;
  return {};
}

size_t Queue::Take(std::span<mprud_event> out) {
  Collect();
  auto next = out.begin();
  while (next != out.end() && !ready_.empty()) {
    Entry* entry = ready_.Pop();
    if (entry->is_operation()) [[likely]] {
      *next++ = entry->event;
      Give(entry);
    } else if (entry->event.kind == MPRUD_CLOSED && HasLateEvents(entry->event.connection)) {
      ready_.Push(entry);
    } else {
      *next++ = entry->event;
      if (entry->event.value != 0) TellOfBlockage(entry->event);
      notices_.fetch_sub(1, std::memory_order_relaxed);
      lent_.Push(entry);
    }
  }
  if (ready_.empty()) has_late_ = false;
  return next - out.begin();
}

// The caller may have posted to a connection whose end it had not yet been told of.
bool Queue::HasLateEvents(mprud_connection connection) {
  if (catch_up_ && admitted_.load(std::memory_order_acquire) != submitted_) catch_up_();
  Collect();
  if (!has_late_) return false;
  for (const Entry* entry = ready_.front(); entry != nullptr; entry = entry->next) {
    if (entry->is_operation() && entry->event.connection == connection) return true;
  }
  return false;
}

Status Queue::MakeBell() {
  if (has_bell_) return {};
  if (bell_.emplace().descriptor() < 0) return os::Cannot("make a descriptor for the queue", errno);
  has_bell_ = true;
  return {};
}

bool Queue::Arm() {
  bell_->Arm();
  Collect();
  return ready_.empty() && !is_woken_;
}

Status Queue::Watch(std::vector<int> others) {
  if (Status status = MakeBell(); !status.ok()) return status;
  if (!others.empty()) {
    others.push_back(bell_->descriptor());
    os::Descriptor poller(epoll_create1(EPOLL_CLOEXEC));
    for (const int other : others) {
      epoll_event event{.events = EPOLLIN};
      if (poller.valid() && epoll_ctl(poller.get(), EPOLL_CTL_ADD, other, &event) == 0) continue;
      return os::Cannot("make a descriptor for the queue", errno);
    }
    poller_ = std::move(poller);
  }
  is_watched_ = true;
  if (!Arm()) Notify();
  return {};
}

void Queue::Deliver(Entry* entry) {
  if (!catch_up_) [[likely]] {
    return Keep(entry);
  }
  entry->next = arrived_.load(std::memory_order_relaxed);
  while (!arrived_.compare_exchange_weak(entry->next, entry)) {
  }
}

void Queue::Collect() {
  if (arrived_.load() == nullptr) return;
  Entry* oldest = nullptr;
  for (Entry* entry = arrived_.exchange(nullptr); entry != nullptr;) {
    Entry* earlier = std::exchange(entry->next, oldest);
    oldest = std::exchange(entry, earlier);
  }
  while (oldest != nullptr) Keep(std::exchange(oldest, oldest->next));
}

void Queue::Keep(Entry* entry) {
  if (entry->is_silent()) return Give(entry);
  if (entry->is_late) [[unlikely]] {
    entry->is_late = false;
    has_late_ = true;
  }
  ready_.Push(entry);
}

}  // namespace mprud::library
