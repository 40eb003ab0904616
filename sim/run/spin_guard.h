// Tells a busy process from one that spins. A turn takes no simulated time, so a transport that
// always asks for another at once, or a nanosecond later, would never reach the limit of a run.

#ifndef MPRUD_SIM_RUN_SPIN_GUARD_H_
#define MPRUD_SIM_RUN_SPIN_GUARD_H_

#include <chrono>
#include <cstdint>

#include "core/base/units.h"

namespace mprud::sim {

class SpinGuard {
 public:
  static constexpr uint32_t kTurns = 100'000;

  // The least time that kTurns turns may take if the NIC had nothing to say in any of them.
  static constexpr Duration kMinIdleSpan = std::chrono::milliseconds(50);

  // Counts a turn, and says whether the last kTurns of them were a spin.
  bool Spins(Time now, bool nic_had_news) {
    if (turns_++ == 0) {
      since_ = now;
      news_ = false;
    }
    news_ |= nic_had_news;
    if (turns_ < kTurns) return false;
    turns_ = 0;
    return now == since_ || (!news_ && now - since_ < kMinIdleSpan);
  }

 private:
  uint32_t turns_ = 0;
  Time since_;
  bool news_ = false;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_SPIN_GUARD_H_
