// When to ask a quiet peer for a report, on which paths, and on which it should answer.
//
// The receiver has no timers for loss. Whatever went missing, in either direction, the sender's
// next round of probes brings a report. Rounds back off, and widen until they have tried every
// path. The receiver keeps its reports to one path, the reply path, and that moves to whichever
// answers a round first. So one working path in each direction is enough.
//
// A link on the way may be far slower than the ports, and rounds could fill it. A probe cannot take
// longer there than its timeout, so later rounds are kept that far apart for each of their paths.
// In between, single probes watch for the end of an outage.

#ifndef MPRUD_CORE_PATH_POLLER_H_
#define MPRUD_CORE_PATH_POLLER_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include "core/base/index_set.h"
#include "core/base/units.h"
#include "core/congestion/round_trip.h"

namespace mprud {

// The wait before the next of `tries` tries that began `elapsed` ago. It doubles, but stays a
// small part of the time spent, so that the end of an outage is soon noticed. It may always grow to
// `least_cap`.
constexpr Duration BackOff(Duration timeout, uint32_t tries, Duration elapsed,
                           Duration least_cap = {}) {
  using std::chrono::microseconds;
  const Duration most =
      std::max({std::clamp<Duration>(elapsed / 8, microseconds(250), microseconds(1000)),
                elapsed / 64, least_cap});
  return std::max(timeout, std::min(timeout * (1 << std::min(tries, 24U)), most));
}

// A `least_cap` for as long as nothing has been heard: the answers may be queueing at a slow link.
constexpr Duration SparseIfUnknown(Duration elapsed) { return elapsed / 4; }

// Whether the Nth round in a row to go unanswered should try a new flow label on one path.
constexpr bool RelabelsInRound(uint32_t round) {
  return round >= 3 && (round < 32 || round % 8 == 0);
}

// Probes on every path of every sender would be a flood of their own.
inline constexpr uint32_t kMostPathsInRound = 8;

// Among many paths one nearly always works, so they keep their labels until each has failed twice.
constexpr bool RelabelsInRound(uint32_t round, uint32_t paths) {
  return RelabelsInRound(round) &&
         (paths <= kMostPathsInRound || round > 1 + 2 * paths / kMostPathsInRound);
}

// Between probes where the narrowest link is unknown. They and their answers then take an eighth of
// 10 Mb/s.
inline constexpr Duration kMostForEachProbe = std::chrono::milliseconds(4);

// The next `count` of `paths` after `turn`, which moves on.
constexpr IndexSet TakeTurns(IndexSet paths, uint32_t count, uint32_t& turn) {
  IndexSet taken;
  for (count = std::min(count, paths.size()); count > 0; --count) {
    taken.Insert(turn = paths.After(turn));
  }
  return taken;
}

class Poller {
 public:
  enum class Need : uint8_t {
    kNothing,  // Only to know that the peer still exists.
    kPeer,     // Receives are posted.
    kReport,   // Something that we sent is open.
  };

  // Rounds of eight paths back off to `sparse` at least, so that those of many connections do not
  // fill a slow port. There are 32 or more in a `cadence`, or in a silence that has lasted longer.
  Poller(uint32_t paths, uint32_t reply_path, Duration cadence, Duration sparse, Time now)
      : all_(IndexSet::Below(paths)),
        reply_path_(reply_path),
        cadence_(cadence),
        sparse_(sparse),
        last_contact_(now),
        last_progress_(now) {}

  uint32_t reply_path() const { return reply_path_; }
  Duration sparse() const { return sparse_; }
  uint32_t unanswered() const { return unanswered_; }
  Time unanswered_since() const { return unanswered_since_; }

  // However long round trips have been, a peer is asked before it is given up. But a very short
  // peer timeout is no reason to fill a slow link.
  Duration longest_wait() const {
    return std::max(cadence_ / 4, kMostPathsInRound * kMostForEachProbe);
  }

  // Something was sent or acknowledged, so the back-off starts again.
  void OnProgress(Time now) {
    if (unanswered_ > 0) return;
    last_contact_ = last_progress_ = now;
    rounds_ = 0;
  }

  // Before a report or a round. Back-off grows with the peer's silence, and not with ours.
  void OnAbsence(const Absence& latest) {
    if (latest.end <= last_contact_) return;
    last_progress_ += latest.length;
    last_contact_ = latest.end;
    absent_ += latest.length;
  }

  // A new report came over `path`. Returns whether the reply path has moved.
  bool OnReport(uint32_t path, Time now, Duration timeout = Duration::max()) {
    const bool is_silent = detours_since_ != kNever && now - detours_since_ > timeout;
    const bool moves = (unanswered_ > 0 || is_silent) && path != reply_path_;
    detours_since_ = moves || path == reply_path_ ? kNever : std::min(detours_since_, now);
    if (moves) reply_path_ = path;
    // Only a round repeats a lost probe, so reports that come unasked must not put it off for ever.
    if (unanswered_ > 0 || (now - last_progress_) / kTimeoutsUnasked < timeout) last_contact_ = now;
    unanswered_ = 0;
    unanswered_since_ = kNever;
    return moves;
  }

  // A report has named an arrival, so the timeout is no longer a guess.
  void OnTimed() { is_timed_ = true; }

  // The peer has answered at a higher priority.
  void OnVouched(Time when) { vouched_at_ = when; }

  void MoveReplies(uint32_t path) {
    reply_path_ = path;
    detours_since_ = kNever;
  }

  void OnOldReport(uint32_t path) {
    if (path == reply_path_) detours_since_ = kNever;
  }

  Time Deadline(Need need, Duration timeout) const {
    timeout = std::min(timeout, longest_wait());
    const Duration silence =
        unanswered_ > 0 ? last_contact_ - unanswered_since_ - absent_ : Duration{};
    const Duration often = std::clamp(silence, cadence_, kMostCadences * cadence_) / 32;
    Duration longest = std::max(often, timeout);
    // Where half of all datagrams are lost, it takes some sixty probes to be sure of a peer's
    // death.
    if (silence > 4 * often) longest = std::min(longest, often / 2 * width());
    if (need == Need::kReport) {
      const Duration elapsed = last_contact_ - last_progress_;
      Duration sparse = sparse_ * width() / kMostPathsInRound;
      if (!is_timed_) {
        sparse = std::max(sparse, std::min(SparseIfUnknown(elapsed), width() * kMostForEachProbe));
      }
      const Duration wait = BackOff(timeout, rounds_, elapsed, sparse);
      return std::max(last_contact_ + std::min(wait, longest), IfStarved(silence));
    }
    if (unanswered_ > 0) return std::max(last_contact_ + longest, IfStarved(silence));
    return last_contact_ + std::max(need == Need::kPeer ? 2 * often : 16 * often, timeout);
  }

  // At the deadline: a path for a single probe, unless it is time for a round.
  std::optional<uint32_t> TakeSingle(Duration timeout, Time now) {
    const Duration each = is_timed_ ? std::min(timeout, kMostForEachProbe) : kMostForEachProbe;
    Duration spacing = each * width();
    if (!is_vouched()) spacing = std::min(spacing, cadence_ / kLeastRoundsInCadence);
    if (unanswered_ < kRoundsAtOnce || width() <= kPathsInFirstRound ||
        now - last_contact_ >= spacing / (singles_ + 1)) {
      return std::nullopt;
    }
    last_contact_ = now;
    ++rounds_;
    ++singles_;
    return sweep_ = all_.After(sweep_);
  }

  // Begins a round, and returns its paths. The first tries two of `preferred`.
  IndexSet BeginRound(IndexSet preferred, Time now) {
    last_contact_ = now;
    if (unanswered_ == 0) absent_ = {};
    unanswered_since_ = std::min(unanswered_since_, now);
    ++rounds_;
    singles_ = 0;
    if (++unanswered_ > 1 || preferred.empty()) return TakeTurns(all_, kMostPathsInRound, sweep_);
    return TakeTurns(preferred, kPathsInFirstRound, turn_);
  }

  // Takes turns among `paths`, which must not be empty.
  uint32_t NextOf(IndexSet paths) { return turn_ = paths.After(turn_); }

 private:
  static constexpr int kMostCadences = 32;
  static constexpr int kTimeoutsUnasked = 4;
  static constexpr uint32_t kPathsInFirstRound = 2;
  static constexpr uint32_t kRoundsAtOnce = 2;
  static constexpr int kLeastRoundsInCadence = 8;

  bool is_vouched() const { return vouched_at_ >= unanswered_since_; }
  uint32_t width() const { return std::min(all_.size(), kMostPathsInRound); }

  // While only a higher priority gets through, more probes would just pile up where ours waits.
  Time IfStarved(Duration silence) const {
    if (!is_vouched()) return kAtOnce;
    return std::min(last_contact_ + silence / 8, vouched_at_ + cadence_ / 4);
  }

  IndexSet all_;
  uint32_t reply_path_;
  uint32_t turn_ = 0;
  uint32_t sweep_ = 0;
  uint32_t rounds_ = 0;      // Since the last progress.
  uint32_t unanswered_ = 0;  // Since the last report.

  bool is_timed_ = false;
  uint16_t singles_ = 0;  // Since the last round.
  Duration cadence_;
  Duration sparse_;
  Time last_contact_;
  Time last_progress_;
  Time unanswered_since_ = kNever;
  Time vouched_at_ = kAtOnce;
  Time detours_since_ = kNever;  // Reports have come only by other paths.
  Duration absent_{};            // Since then.
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_POLLER_H_
