// Alarms for a set of small integer ids, of which few ring soon and many ring late.
//
// Every quiet connection has an alarm far off, and one that sends sets another for the next round
// trip. Each kind has a heap of its own, so that the work of an alarm which rings soon does not
// grow with the number of peers. An id may ring twice, and so early, as in a TimerHeap; but one
// that has fallen quiet is not woken for its last round trip.

#ifndef MPRUD_CORE_BASE_TIMERS_H_
#define MPRUD_CORE_BASE_TIMERS_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "core/base/timer_heap.h"
#include "core/base/units.h"

namespace mprud {

class Timers {
 public:
  // Allocates, so that nothing else here has to.
  void MakeRoomFor(uint32_t id) {
    soon_.MakeRoomFor(id);
    late_.MakeRoomFor(id);
  }

  // `deadline` is the earliest that the id has.
  void RingBy(uint32_t id, Time deadline, Time now) {
    if (deadline < now + kSoon) return soon_.RingBy(id, deadline);
    soon_.Cancel(id);
    late_.RingBy(id, deadline);
  }
  void Cancel(uint32_t id) {
    soon_.Cancel(id);
    late_.Cancel(id);
  }

  Time earliest() const { return std::min(soon_.earliest(), late_.earliest()); }

  // Removes the earliest alarm, which must exist, and returns its id.
  uint32_t Pop() { return (soon_.earliest() <= late_.earliest() ? soon_ : late_).Pop(); }

 private:
  static constexpr Duration kSoon = std::chrono::milliseconds(20);

  TimerHeap soon_;
  TimerHeap late_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_TIMERS_H_
