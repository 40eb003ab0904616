#include "frontends/c/queue.h"

#include <algorithm>
#include <utility>

#include "frontends/c/errors.h"

namespace mprud::library {

Queue::Queue(Instance& owner, uint32_t depth, std::function<void()> catch_up)
    : owner_(owner), catch_up_(std::move(catch_up)), pool_(depth) {
  if (catch_up_) bell_.emplace();
}

Queue::~Queue() {
  Collect();
  while (!ready_.empty()) {
    if (Entry* entry = ready_.Pop(); !entry->is_operation()) delete entry;
  }
  ForgetTaken();
}

Entry* Queue::Prepare(const mprud_operation& operation) {
  if (pool_.available() == 0) Collect();  // Quiet operations may have ended.
  if (pool_.available() == 0) return nullptr;
  Entry* entry = pool_.Take();
  if (operation.part_count > 0 && entry->parts == nullptr) [[unlikely]] {
    pool_.Give(entry);  // In case there is no memory.
    entry->parts = std::make_unique<std::array<mprud_buffer, MPRUD_MAX_PARTS>>();
    entry = pool_.Take();
  }
  entry->queue = this;
  entry->operation = operation;
  entry->is_late = false;
  if (operation.part_count > 0) {
    std::ranges::copy(BuffersOf(operation), entry->parts->begin());
    entry->operation.parts = entry->parts->data();
  }
  return entry;
}

size_t Queue::Take(std::span<mprud_event> out) {
  Collect();
  size_t count = 0;
  while (count < out.size() && !ready_.empty()) {
    Entry* entry = ready_.Pop();
    if (entry->event.kind == MPRUD_CLOSED && HasLateEvents(entry->event.connection)) {
      ready_.Push(entry);
      continue;
    }
    out[count++] = entry->event;
    if (entry->is_operation()) {
      late_ -= entry->is_late ? 1 : 0;
      pool_.Give(entry);
    } else {
      if (entry->event.value != 0) TellOfBlockage(entry->event);
      notices_.fetch_sub(1, std::memory_order_relaxed);
      lent_.Push(entry);
    }
  }
  return count;
}

// The caller may have posted to a connection whose end it had not yet been told of.
bool Queue::HasLateEvents(mprud_connection connection) {
  if (catch_up_ && admitted_.load(std::memory_order_acquire) != submitted_) catch_up_();
  Collect();
  if (late_ == 0) return false;
  for (const Entry* entry = ready_.front(); entry != nullptr; entry = entry->next) {
    if (entry->event.connection == connection) return true;
  }
  return false;
}

bool Queue::Arm() {
  bell_->Arm();
  Collect();
  return ready_.empty();
}

void Queue::Watch() {
  if (!std::exchange(is_watched_, true) && !Arm()) bell_->Ring();
}

void Queue::Deliver(Entry* entry) {
  if (!entry->is_operation()) notices_.fetch_add(1, std::memory_order_relaxed);
  if (!bell_) return Keep(entry);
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
  if (entry->is_silent()) return pool_.Give(entry);
  late_ += entry->is_late ? 1 : 0;
  ready_.Push(entry);
}

}  // namespace mprud::library
