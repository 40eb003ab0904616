// One alarm for each of a set of small integer ids, earliest first.
//
// An alarm only ever moves earlier. An owner whose deadline has moved later is woken early and
// sets the alarm again, which is cheaper than reordering the heap for every packet.

#ifndef MPRUD_CORE_BASE_TIMER_HEAP_H_
#define MPRUD_CORE_BASE_TIMER_HEAP_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "core/base/units.h"

namespace mprud {

class TimerHeap {
 public:
  // Allocates, so that nothing else here has to.
  void MakeRoomFor(uint32_t id);

  void RingBy(uint32_t id, Time deadline) {
    const uint32_t position = positions_[id];
    if (deadline < (position == kAbsent ? kNever : heap_[position].deadline)) Lift(id, deadline);
  }
  void Cancel(uint32_t id);

  Time earliest() const { return heap_.empty() ? kNever : heap_.front().deadline; }

  // Removes the earliest alarm, which must exist, and returns its id.
  uint32_t Pop();

 private:
  static constexpr uint32_t kAbsent = std::numeric_limits<uint32_t>::max();

  struct Alarm {
    Time deadline;
    uint32_t id;
  };

  void Lift(uint32_t id, Time deadline);
  void Settle(uint32_t position, Alarm alarm);
  void Place(uint32_t position, Alarm alarm);

  std::vector<Alarm> heap_;
  std::vector<uint32_t> positions_;  // By id.
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_TIMER_HEAP_H_
