// The core on which a host runs its transport. Work takes no time while it is being simulated.
// It is added up here, and what it leads to takes effect at busy_until().

#ifndef MPRUD_SIM_NIC_PROCESSOR_H_
#define MPRUD_SIM_NIC_PROCESSOR_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "core/base/units.h"

namespace mprud::sim {

class Processor {
 public:
  using Work = std::chrono::duration<int64_t, std::pico>;

  void Spend(Time now, Work work) {
    if (work == Work::zero()) return;
    const Duration whole = std::chrono::floor<Duration>(fraction_ += work);
    fraction_ -= whole;
    busy_until_ = std::max(busy_until_, now) + whole;
    spent_ += whole;
  }

  // Drops the work of a process that has gone.
  void Interrupt(Time now) {
    spent_ = BusyBy(now);
    busy_until_ = kAtOnce;
  }

  Time busy_until() const { return busy_until_; }

  // For how long it has been busy in all. `time` is no earlier than the latest Spend().
  Duration BusyBy(Time time) const { return spent_ - (std::max(busy_until_, time) - time); }

 private:
  Time busy_until_ = kAtOnce;
  Duration spent_{};
  Work fraction_{};  // Of a nanosecond.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_PROCESSOR_H_
