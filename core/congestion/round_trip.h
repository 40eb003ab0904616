// A path's round-trip time, smoothed as in RFC 6298. It includes the receiver's delay in
// reporting, because timers and windows must cover that too.

#ifndef MPRUD_CORE_CONGESTION_ROUND_TRIP_H_
#define MPRUD_CORE_CONGESTION_ROUND_TRIP_H_

#include <algorithm>
#include <chrono>

#include "core/base/units.h"

namespace mprud {

// A time for which this endpoint's turn was overdue, so that answers lay unread.
struct Absence {
  Time end = kAtOnce;
  Duration length{};
};

class RoundTrip {
 public:
  bool known() const { return least_ != Duration::max(); }
  Duration smoothed() const { return smoothed_; }
  Duration least() const { return std::min(least_, smoothed_); }

  // When an answer is overdue.
  Duration timeout() const { return smoothed_ + std::max(smoothed_, 4 * variation_); }

  void Add(Duration sample) {
    if (!known()) return Restart(sample);
    // One sample from a peer that was descheduled says little about the path.
    sample = std::clamp(sample, kShortest, 4 * smoothed_);
    variation_ += (std::chrono::abs(sample - smoothed_) - variation_) / 4;
    smoothed_ += (sample - smoothed_) / 8;
    least_ = std::min(least_, sample);
  }

  // Until there is a sample.
  void Assume(Duration guess) {
    if (!known()) smoothed_ = guess;
  }

  // Forgets the past, for a path that may have changed.
  void Restart(Duration sample) {
    smoothed_ = least_ = std::max(sample, kShortest);
    variation_ = smoothed_ / 4;
  }

 private:
  static constexpr Duration kShortest{500};

  Duration smoothed_ = std::chrono::microseconds(100);
  Duration variation_{};
  Duration least_ = Duration::max();
};

}  // namespace mprud

#endif  // MPRUD_CORE_CONGESTION_ROUND_TRIP_H_
