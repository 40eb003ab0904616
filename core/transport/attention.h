// The times for which this endpoint did not run, so that none counts as a peer's silence.
//
// A process that computes, or is suspended, can neither ask nor listen. When it goes on, its peers
// seem to have been silent for all that time. So a turn that comes late is noted as an absence, and
// deadlines are moved by it. A late turn still counts for 1/32 of the timeout, so a caller that
// polls only now and then does find a dead peer in the end.

#ifndef MPRUD_CORE_TRANSPORT_ATTENTION_H_
#define MPRUD_CORE_TRANSPORT_ATTENTION_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "core/base/ring.h"
#include "core/base/units.h"
#include "core/congestion/round_trip.h"

namespace mprud {

class Attention {
 public:
  explicit Attention(Duration peer_timeout) : grace_(peer_timeout / kLateTurnsInTimeout) {
    absences_.Reserve();
  }

  // A turn begins, which was due at `due`.
  void OnTurn(Time due, Time now) {
    const Time last = std::exchange(last_turn_, now);
    const Time awaited = std::max(due, last);
    if (now - slack_ <= awaited) [[likely]] {
      return;
    }
    latest_ = {now, now - awaited - slack_};
    if (now - grace_ <= awaited) return;
    // Nobody can say when the pause began, so it began with the end of the last turn.
    if (absences_.full()) absences_.Pop();
    absences_.Push({now, now - last - grace_});
    resumed_at_ = now;
  }

  // For round trips, which a far shorter pause would spoil.
  const Absence& latest() const { return latest_; }

  // When the endpoint will have run for `span` after `since`, unless it pauses again.
  Time After(Time since, Duration span) const {
    Time end = since + span;
    if (since >= resumed_at_) [[likely]] {
      return end;
    }
    for (uint32_t i = absences_.size(); i > 0 && absences_[i - 1].end > since; --i) {
      end += absences_[i - 1].length;
    }
    return end;
  }

 private:
  static constexpr uint32_t kLateTurnsInTimeout = 32;
  static constexpr Duration kMostSlack = std::chrono::milliseconds(4);

  Duration grace_;
  Duration slack_ = std::min(grace_, kMostSlack);
  Absence latest_;
  Time last_turn_ = kNever;
  Time resumed_at_ = kAtOnce;
  Ring<Absence, 2 * kLateTurnsInTimeout> absences_;  // Any older is more than a timeout ago.
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_ATTENTION_H_
