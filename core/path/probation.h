// Keeps data off a path that works only now and then.
//
// Behind a flapping link a path answers its probes, takes data, and loses it, and each time a
// message waits for a timeout. So a path that loses several datagrams in a row is left out for a
// while, and for four times as long if that soon happens again.

#ifndef MPRUD_CORE_PATH_PROBATION_H_
#define MPRUD_CORE_PATH_PROBATION_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "core/base/units.h"

namespace mprud {

class Probation {
 public:
  bool holds(Time now) const { return now < until_; }

  void OnArrival() { lost_ = 0; }

  // Returns whether the path is left out from now on.
  bool OnLoss(Duration round_trip, Time now) {
    if (++lost_ < kInARow || holds(now)) return false;
    const bool is_again = now < until_ + kMemory * term_;
    term_ = is_again ? std::min(4 * term_, kLongest)
                     : std::min(kFirstRoundTrips * round_trip, kLongest);
    until_ = now + term_;
    lost_ = 0;
    return true;
  }

 private:
  static constexpr uint32_t kInARow = 2;
  static constexpr int kFirstRoundTrips = 64;
  static constexpr int kMemory = 8;  // Terms.
  static constexpr Duration kLongest = std::chrono::milliseconds(250);

  Time until_ = kAtOnce;
  Duration term_{};
  uint32_t lost_ = 0;  // In a row.
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_PROBATION_H_
