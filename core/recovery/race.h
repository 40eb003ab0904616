// Judges a datagram by those that took other paths.
//
// One of many paths has only a datagram or two in flight, so nothing comes behind a lost one to
// overtake it. But such paths take about equally long. A datagram therefore is outrun, and counts
// as overtaken, once one that left well after it has arrived by any path. How much later that must
// be is learnt from those that come late all the same.
//
// A burst is posted at one moment and leaves at the ports' rate, so each time of leaving is worked
// out from the bytes in front.

#ifndef MPRUD_CORE_RECOVERY_RACE_H_
#define MPRUD_CORE_RECOVERY_RACE_H_

#include <algorithm>

#include "core/base/units.h"

namespace mprud {

class Race {
 public:
  struct Start {
    Duration wait;      // Until it has left.
    Duration in_burst;  // The part of that for which what was posted with it accounts.
  };

  // For datagrams that take the ports so long.
  Start OnSent(Duration length, Time now) {
    if (now != posted_) burst_began_ = std::max(last_left_, posted_ = now);
    last_left_ = std::max(last_left_, now) + length;
    longest_burst_ = std::max(longest_burst_, last_left_ - burst_began_);
    follows_ = 0;
    return {last_left_ - now, last_left_ - burst_began_};
  }

  // Call the first for each report, and then the second for its arrivals.
  void OnReport() {
    known_before_ = leader_;
    skew_ -= skew_ / kReportsRemembered;
    longest_burst_ -= longest_burst_ / kReportsRemembered;
  }
  void OnArrival(Time left, Time now) {
    is_unsound_ |= left > now;
    if (left < known_before_) skew_ = std::max(skew_, known_before_ - left);
    if (left <= leader_) return;
    leader_ = left;
    lag_ = now - left;
    is_timed_ = true;
  }
  void OnEcho(Time sent) { leader_ = std::max(leader_, sent); }

  // One that was outrun has arrived after all. If it was very late, its repair was worth it.
  void OnMistake(Duration round_trip) {
    if (skew_ < kMostRoundTrips * round_trip) skew_ += round_trip / 2;
  }

  // Where losses are common, a false alarm is less likely and a late one costs more.
  void set_lossy(bool is_lossy) { is_lossy_ = is_lossy; }
  bool is_lossy() const { return is_lossy_; }
  int caution() const { return is_lossy_ ? 1 : 2; }

  // A device's queue pairs take turns, so a burst leaves only roughly in order.
  void Review(Duration least_round_trip, Duration usual_queue) {
    round_trip_ = least_round_trip;
    margin_ = caution() * std::max(least_round_trip, lag_) / 4 +
              std::max({skew_ + skew_ / 4, longest_burst_ / 3, caution() * usual_queue});
  }

  bool IsOutrun(Time left) const { return left + margin_ < leader_ && !is_unsound_; }

  // When a probe should follow the last datagram, to overtake it if it is lost. Where losses are
  // common, that is not put off until its report is overdue. The probe may be lost too, or come too
  // soon to prove anything, so a few more follow it.
  Time FollowAt(bool holds_few) const {
    if (follows_ >= kMostFollows || !is_timed_ || is_unsound_) return kNever;
    const Time outrun = last_left_ + margin_ + Duration(1);
    if (follows_ > 0) {
      const Duration wait = is_lossy_ ? round_trip_ / 2 : round_trip_ + lag_;
      return std::max(outrun, followed_at_ + wait * (1 << follows_));
    }
    if (!is_lossy_) return outrun + lag_;
    // A probe on their own paths needs no margin.
    return holds_few ? std::min(outrun, last_left_ + 2 * round_trip_) : outrun;
  }
  void OnFollowed(Time now) {
    ++follows_;
    followed_at_ = now;
  }

 private:
  static constexpr int kMostRoundTrips = 2;
  static constexpr int kMostFollows = 4;
  static constexpr int kReportsRemembered = 64;

  Time posted_ = kAtOnce;
  Time burst_began_;
  Time last_left_ = kAtOnce;
  Time leader_ = kAtOnce;  // When the latest to have arrived left.
  Time known_before_ = kAtOnce;
  Duration lag_{};   // From then until it was reported.
  Duration skew_{};  // The most by which one has been overtaken of late.
  Duration longest_burst_{};
  Duration margin_{};
  Duration round_trip_{};
  Time followed_at_;
  int follows_ = kMostFollows;
  bool is_timed_ = false;
  bool is_lossy_ = false;
  bool is_unsound_ = false;  // The ports are quicker than they say.
};

}  // namespace mprud

#endif  // MPRUD_CORE_RECOVERY_RACE_H_
