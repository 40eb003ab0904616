// Tells a route that has grown longer from one with a queue, which look alike.
//
// When the connection has slowed and the path's delay stays high, the path gets a few datagrams
// more for a moment. A queue grows with them. If the delay does not answer, it was distance.

#ifndef MPRUD_CORE_CONGESTION_DISTANCE_TRIAL_H_
#define MPRUD_CORE_CONGESTION_DISTANCE_TRIAL_H_

#include <algorithm>
#include <cstdint>

#include "core/base/units.h"

namespace mprud {

class DistanceTrial {
 public:
  // Beyond the path's share of the window.
  double extra_bytes() const { return extra_bytes_; }
  bool is_running() const { return extra_bytes_ > 0; }

  // After each round outside a trial. A trial would add `bytes`.
  void Consider(bool is_suspicious, Duration queue, double bytes) {
    if (!is_suspicious) {
      rounds_ = 0;
      failures_ = 0;
    } else if (++rounds_ >= kRoundsBefore << failures_) {
      extra_bytes_ = bytes;
      queue_before_ = queue;
      rounds_ = 0;
    }
  }

  // After each round of a trial. A queue would rise by more than `noise`. Returns whether the
  // delay has proved to be distance.
  bool Continue(Duration queue, Duration noise) {
    const bool moved = std::chrono::abs(queue - queue_before_) >= noise;
    if (!moved && ++rounds_ < kRounds) return false;
    failures_ = moved ? std::min(failures_ + 1, kMostFailures) : 0;
    extra_bytes_ = 0;
    rounds_ = 0;
    return !moved;
  }

 private:
  static constexpr uint32_t kRoundsBefore = 3;
  static constexpr uint32_t kRounds = 3;
  static constexpr uint32_t kMostFailures = 3;

  double extra_bytes_ = 0;
  Duration queue_before_{};
  uint32_t rounds_ = 0;
  uint32_t failures_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_CONGESTION_DISTANCE_TRIAL_H_
