// A clock for time limits, which stands still while this process is stopped.

#ifndef MPRUD_TOOLS_SETUP_RUNNING_CLOCK_H_
#define MPRUD_TOOLS_SETUP_RUNNING_CLOCK_H_

#include <algorithm>
#include <chrono>
#include <utility>

#include "backends/os/clock.h"
#include "core/base/units.h"

namespace mprud::setup {

// Whatever waits looks at its clock, and whether it is cancelled, at least this often.
inline constexpr Duration kLongestSleep = std::chrono::milliseconds(50);

// It takes a longer gap between two looks for a pause. Its times compare only with each other.
class RunningClock {
 public:
  Time Now() {
    const Time now = os::Now();
    elapsed_ += std::min(now - std::exchange(last_look_, now), 2 * kLongestSleep);
    return start_ + elapsed_;
  }

  Duration Elapsed() { return Now() - start_; }

 private:
  Time start_ = os::Now();
  Time last_look_ = start_;
  Duration elapsed_{};
};

}  // namespace mprud::setup

#endif  // MPRUD_TOOLS_SETUP_RUNNING_CLOCK_H_
