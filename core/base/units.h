// Time and rates. The core never reads a clock: every Time is handed to it.

#ifndef MPRUD_CORE_BASE_UNITS_H_
#define MPRUD_CORE_BASE_UNITS_H_

#include <chrono>
#include <compare>
#include <cstdint>

namespace mprud {

using Duration = std::chrono::nanoseconds;

// Any monotonic clock of the caller's, with any epoch. It has no now() on purpose.
struct CallerClock {
  using duration = Duration;
};
using Time = std::chrono::time_point<CallerClock, Duration>;

// A deadline that never comes, and one that has always passed.
inline constexpr Time kNever = Time::max();
inline constexpr Time kAtOnce = Time::min();

constexpr double Nanoseconds(Duration time) { return static_cast<double>(time.count()); }

struct Rate {
  uint64_t bits_per_second = 0;

  static constexpr Rate Gbps(uint64_t gigabits) { return {gigabits * 1'000'000'000}; }

  constexpr double BytesIn(Duration time) const {
    return static_cast<double>(bits_per_second) * static_cast<double>(time.count()) / 8e9;
  }

  friend constexpr auto operator<=>(Rate, Rate) = default;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_UNITS_H_
