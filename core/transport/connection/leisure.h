// Whether the loop has time to spare, which tells a slow processor from a slow network.
//
// The core reads no clock, so it goes by the times of its turns. What follows a turn that found no
// work is spare, and so is a rest of the caller's. A long gap that is no rest is an absence: the
// program was doing something else, or was not run.

#ifndef MPRUD_CORE_TRANSPORT_CONNECTION_LEISURE_H_
#define MPRUD_CORE_TRANSPORT_CONNECTION_LEISURE_H_

#include <algorithm>
#include <chrono>

#include "core/base/counters.h"
#include "core/base/units.h"

namespace mprud {

class Leisure {
 public:
  static constexpr Duration kPeriod = std::chrono::microseconds(250);

  void OnTurn(Time now, EndpointCounters& counters) {
    if (now >= period_end_) [[unlikely]] {
      EndPeriod(now, counters);
    } else {
      busy_ += std::min(now, spare_from_) - turned_at_;
    }
    turned_at_ = spare_from_ = now;
    has_rested_ = false;
  }

  void OnWork() { spare_from_ = kNever; }

  void OnRest(Time from) {
    spare_from_ = std::clamp(from, turned_at_, spare_from_);
    has_rested_ = true;
  }

  // That ended with the turn at `now`.
  Duration AbsenceBefore(Time now) const { return now == back_at_ ? absence_ : Duration{}; }

 private:
  static constexpr Duration kLongestTurn = std::chrono::milliseconds(4);

  [[gnu::noinline]] void EndPeriod(Time now, EndpointCounters& counters) {
    const Duration gap = now - turned_at_;
    if (!has_rested_ && gap > (spare_from_ == kNever ? kLongestTurn : kPeriod)) {
      back_at_ = now;
      absence_ = gap;
    } else {
      busy_ += std::min(now, spare_from_) - turned_at_;
    }
    const Duration period = now - (period_end_ - kPeriod);
    counters.is_busy = busy_ > period - period / 10;
    counters.busy_ns += busy_.count();
    busy_ = {};
    period_end_ = now + kPeriod;
  }

  Time turned_at_;
  Time spare_from_;
  Time period_end_;
  Duration busy_{};  // In this period.
  bool has_rested_ = false;
  Time back_at_ = kAtOnce;
  Duration absence_{};
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_CONNECTION_LEISURE_H_
