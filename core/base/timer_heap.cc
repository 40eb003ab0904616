#include "core/base/timer_heap.h"

#include <algorithm>

namespace mprud {

void TimerHeap::MakeRoomFor(uint32_t id) {
  if (id < positions_.size()) return;
  const size_t room = std::max(size_t{id} + 1, positions_.size() + positions_.size() / 8);
  heap_.reserve(room);
  positions_.reserve(room);
  positions_.resize(room, kAbsent);
}

void TimerHeap::Cancel(uint32_t id) {
  const uint32_t position = positions_[id];
  if (position == kAbsent) return;
  positions_[id] = kAbsent;
  const Alarm last = heap_.back();
  heap_.pop_back();
  if (position < heap_.size()) Settle(position, last);
}

uint32_t TimerHeap::Pop() {
  const uint32_t id = heap_.front().id;
  Cancel(id);
  return id;
}

void TimerHeap::Lift(uint32_t id, Time deadline) {
  uint32_t position = positions_[id];
  if (position == kAbsent) {
    position = static_cast<uint32_t>(heap_.size());
    heap_.emplace_back();
  }
  Settle(position, {deadline, id});
}

// Moves the hole at `position` up or down to where `alarm` belongs.
void TimerHeap::Settle(uint32_t position, Alarm alarm) {
  while (position > 0 && alarm.deadline < heap_[(position - 1) / 2].deadline) {
    Place(position, heap_[(position - 1) / 2]);
    position = (position - 1) / 2;
  }
  for (uint32_t child = 2 * position + 1; child < heap_.size(); child = 2 * position + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1].deadline < heap_[child].deadline) ++child;
    if (alarm.deadline <= heap_[child].deadline) break;
    Place(position, heap_[child]);
    position = child;
  }
  Place(position, alarm);
}

void TimerHeap::Place(uint32_t position, Alarm alarm) {
  heap_[position] = alarm;
  positions_[alarm.id] = position;
}

}  // namespace mprud
