// The outgoing paths of one stream: how long each takes, and which may be used now.
//
// Messages are delivered in order, so one chunk on a very slow path holds up all behind it. A path
// that is up is therefore still left out while the open messages are too few to hide its round
// trip, and is probed instead.
//
// From most to fewest: all() paths, those chosen() as worth using, those open() because they are
// not suspect, and the prompt() ones, which are about as quick as the quickest and take small
// messages.

#ifndef MPRUD_CORE_PATH_PATH_SET_H_
#define MPRUD_CORE_PATH_PATH_SET_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/counters.h"
#include "core/base/index_set.h"
#include "core/base/prefetch.h"
#include "core/base/units.h"
#include "core/congestion/clock_drift.h"
#include "core/congestion/load.h"
#include "core/congestion/round_trip.h"
#include "core/congestion/tuning.h"
#include "core/path/health.h"
#include "core/path/laggards.h"
#include "core/path/probation.h"
#include "core/path/relabeller.h"
#include "core/path/standby.h"

namespace mprud {

// What a datagram costs beside its payload on RoCEv2 over IPv4. Windows count it, so that small
// datagrams are not free.
inline constexpr uint32_t kDatagramOverhead = 94;

class PathSet {
 public:
  struct Due {
    IndexSet probe;
    IndexSet relabel;
    IndexSet failed;  // All that is in flight on these is lost.
  };

  // Of a report that had to be asked for, whose arrivals may be old news.
  enum class Lateness : uint8_t {
    kNone,
    kLikely,   // It came another way.
    kCertain,  // The one before it was lost.
  };

  // The local ports together.
  struct Ports {
    Rate rate;
    uint32_t batch_bytes = 0;  // As in verbs::DeviceInfo.
    Duration jitter{};
    IndexSet standby;  // Paths whose ports are not in `rate`.
  };

  PathSet(uint32_t count, uint32_t mtu, const Ports& ports,
          ControllerFactory controller = MakeQueueController);

  uint32_t size() const { return static_cast<uint32_t>(paths_.size()); }
  IndexSet all() const { return IndexSet::Below(size()); }
  IndexSet suspect() const { return suspect_; }
  IndexSet down() const { return down_; }
  IndexSet chosen() const { return chosen_ - down_; }  // Worth using.
  IndexSet open() const {
    return chosen() - suspect_ - relabeller_.resting();
  }                                                     // May take data now.
  IndexSet prompt() const { return prompt_ & open(); }  // About as quick as the quickest.

  // Those that may take more than their share: no slower than most, and with no longer a queue.
  IndexSet good() const { return usual_ & open() & load_.cool(); }

  // For repairs. One of many that has not been tried since a link failed may well cross it.
  IndexSet proven() const {
    const IndexSet proven = open() & delivered_;
    return is_sprayed_ && !proven.empty() ? proven : open();
  }

  // Those that are quicker than waiting a round trip for a better one.
  IndexSet bearable() const { return (usual_ & open()) - load_.jammed(); }

  // Whether what it has in flight costs less to send again than to await.
  bool HoldsFew(uint32_t path) const;

  // Grows whenever chosen() may have changed.
  uint32_t revision() const { return revision_; }

  // So many paths of a NIC, and so short, that each has only a few datagrams in flight.
  bool is_sprayed() const { return is_sprayed_; }

  // None is suspect or down, and none of chosen() is twice as long as the quickest.
  bool are_alike() const { return !has_detours_ && (suspect_ | down_).empty(); }

  const Load& load() const { return load_; }
  Duration round_trip(uint32_t path) const { return paths_[path].round_trip.smoothed(); }
  Duration least_round_trip(uint32_t path) const { return paths_[path].round_trip.least(); }

  uint32_t window_datagrams() const {
    return static_cast<uint32_t>(load_.window().bytes()) / datagram_bytes_;
  }

  // Whole datagrams that the local ports send in a round trip. Zero if that is no guide.
  uint32_t datagrams_in_round_trip() const;

  uint32_t datagram_bytes() const { return datagram_bytes_; }
  Duration datagram_time() const { return datagram_time_; }

  // What the local ports take to send so many bytes.
  Duration TimeToSend(uint32_t bytes) const { return datagram_time_ * bytes / datagram_bytes_; }

  // Of the quickest path, as of the last Review().
  Duration round_trip() const { return round_trip_; }
  Duration timeout() const { return timeout_; }
  Duration report_delay() const { return report_delay_; }

  // The quickest path's round trip as a part of this one's.
  double Pace(uint32_t path) const {
    return std::min(1.0,
                    Nanoseconds(round_trip_) / Nanoseconds(paths_[path].round_trip.smoothed()));
  }

  // Datagram bytes include kDatagramOverhead.
  void OnSent(uint32_t path, uint32_t datagrams, uint32_t bytes, uint32_t payload, Time now) {
    Path& sent = paths_[path];
    load_.OnSent(path, bytes, now);
    if (laggards_ != nullptr) laggards_->OnSent(path, bytes);
    sent.health.OnSent(now, TimeoutOf(sent));
    Watch(path);
    sent.counters.datagrams_sent += datagrams;
    sent.counters.bytes_sent += payload;
  }
  Time EndTurn(Time now) { return load_.EndTurn(now); }  // Returns when a pause ends.
  void OnProbeSent(uint32_t path, Time now);

  // The bytes have arrived, or been overtaken or given up.
  void OnLeftFlight(uint32_t path, uint64_t bytes) { load_.OnLeftFlight(path, bytes); }
  void OnLoss(uint32_t path, uint32_t bytes, Time now);

  // `delay` is the peer's stamp of arrival less ours of sending. For `in_burst` of that, it waited
  // in our own port behind what was posted with it.
  void OnDelay(uint32_t path, uint32_t delay, Duration in_burst, uint32_t bytes, bool is_marked) {
    // Among senders that want more, the one with the longest bursts would see the least queue.
    if (load_.is_crowded() || load_.window().WasFull(latest_arrived_, 2 * round_trip_)) {
      in_burst = {};
    }
    load_.OnDelay(path, Corrected(delay), in_burst, bytes >= full_size_bytes_, is_marked);
    paths_[path].counters.ecn_marks += is_marked ? 1 : 0;
  }
  void OnSenders(uint32_t there, uint32_t here) { load_.OnSenders(there, here); }
  void OnReportDelay(uint32_t path, uint32_t delay, Time now) {
    if (HasSoundDelay(now - kLongAbsence / 16, now)) drift_.OnReport(path, delay, now);
  }

  // A delay across a stopped process says nothing of queues, and one of seconds would even pass for
  // negative in its 32 bits.
  bool HasSoundDelay(Time sent, Time now) const {
    return now - sent < kLongestDelay && (sent >= absence_.end || absence_.length < kLongAbsence);
  }

  // Before the arrivals of a report.
  void OnReport(Lateness lateness) { lateness_ = lateness; }
  // After them.
  void OnReported(uint32_t stamp) {
    // A route may have grown longer since the paths were timed.
    const bool has_grown = far_sample_ > kLongestInFabric && can_pace() && !load_.is_crowded();
    if (!has_grown && !load_.is_far()) return;
    if (load_.FollowTrain(stamp, has_grown ? far_sample_ : load_.least_round_trip())) ++revision_;
  }
  void OnAbsence(const Absence& latest) { absence_ = latest; }

  // The latest datagram to arrive over the path left at `sent`. A second copy of one cannot be
  // timed, since the first may be what arrived.
  void OnArrival(uint32_t path, Time sent, uint32_t bytes, bool can_be_timed, Time now);
  void OnEcho(uint32_t path, Time sent, uint32_t arrival_stamp, Time now);
  // Its data has been outrun; or reports over it have stopped, and a link seldom fails in one
  // direction only.
  void Doubt(uint32_t path, Time now);
  // Nothing is awaited over it any more.
  void OnFlightForgotten(uint32_t path, Time now);
  void OnPortDown(uint32_t path, Time now);
  void OnPortUp(uint32_t path);
  void OnRelabelled(uint32_t path, Time now);

  Time latest_arrived() const { return latest_arrived_; }  // When that data was sent.
  Duration quickest_round_trip() const { return Quickest(all()).round_trip.smoothed(); }
  bool is_timed() const { return Quickest(all()).round_trip.known(); }

  // Sizes the first window by the round trips that probes have found.
  void Start();

  // Until something has arrived, no more than so many datagrams leave.
  void LimitFirstFlight(uint32_t datagrams) { load_.LimitFirstFlight(datagrams); }

  // Chooses paths for a connection with `backlog_bytes` of messages open.
  // Returns those that were dropped as too slow, and whose few datagrams should be sent again.
  IndexSet Review(uint64_t backlog_bytes);
  uint64_t arrivals_since_review() const { return arrivals_ - reviewed_arrivals_; }

  // Timers, which need only run while the connection has something to send.
  Time deadline() const { return deadline_; }
  Due OnDeadline(Time now);

  // A live path that should try another flow label now. It has nothing in flight.
  std::optional<uint32_t> NextToRelabel(Duration call, Time now) {
    return relabeller_.Next(load_, chosen() - suspect_,
                            Relabeller::Between(round_trip_, call, size()), now);
  }

  PathCounters counters(uint32_t path) const;

  void Prefetch(uint32_t path) const {
    PrefetchObject(&paths_[path]);
    load_.Prefetch(path);
  }

 private:
  // Beyond it, the local rate says too little about that of the path.
  static constexpr Duration kLongestInFabric = std::chrono::microseconds(500);

  static constexpr Duration kLongestDelay = std::chrono::seconds(2);
  static constexpr Duration kLongAbsence = std::chrono::milliseconds(100);

  enum class Timing : uint8_t { kProbes, kShortDatagrams, kFullDatagrams };

  struct Path {
    RoundTrip round_trip;
    Health health;
    LossStreak streak;

    Timing timed_by = Timing::kProbes;  // The heaviest that round_trip has been measured with.
    Time loaded_until = kAtOnce;  // Data has timed it lately, which a light probe must not undo.
    PathCounters counters;
  };

  bool can_pace() const { return knows_rate_ && jitter_ == Duration::zero(); }

  // When a path is suspect, and when an answer is overdue.
  // The Race finds most of what goes wrong on one of many, so that is in no hurry.
  Duration TimeoutOf(const Path& path) const {
    return AnswerTimeOf(path) * (is_sprayed_ ? 2 : 1) + jitter_;
  }
  Duration AnswerTimeOf(const Path& path) const {
    // Each of many paths has too few samples for a variance, and little to lose by a false alarm.
    if (size() > kManyPaths && path.timed_by != Timing::kProbes) {
      return std::max(path.round_trip.smoothed() * 3 / 2 + slack_, least_timeout_);
    }
    // Probes are short, and say too little of how long a full datagram takes.
    const int doubt = path.timed_by == Timing::kProbes ? 2 : 1;
    return std::max(doubt * (path.round_trip.timeout() + slack_), least_timeout_);
  }
  Duration SampleOf(const RoundTrip& round_trip, Time sent, Time now) const {
    const Duration harmless = round_trip.known() ? 16 * round_trip.smoothed() : kLongAbsence / 8;
    // A busy host is absent again and again, which must not hide a far longer queue.
    const bool lay_unread =
        sent < absence_.end && absence_.length > std::max(harmless, (now - sent) / 8);
    return lay_unread ? round_trip.smoothed() : now - sent;
  }
  uint32_t Corrected(uint32_t delay) const {
    return delay + static_cast<uint32_t>(drift_.correction().count());
  }
  const Path& Quickest(IndexSet among) const;
  Duration MeanRoundTrip() const;
  IndexSet NextToRefresh(Time now);

  // After anything that may have set the path's timer.
  void Watch(uint32_t path) {
    const Time deadline = paths_[path].health.deadline();
    if (deadline == kNever) return watched_.Erase(path);
    watched_.Insert(path);
    deadline_ = std::min(deadline_, deadline);
  }

  IndexSet Steady(IndexSet among) const;
  void Choose(IndexSet alive, uint64_t backlog_bytes);
  bool Crawls(uint32_t path, Time sent) const;
  void WatchForLag(uint32_t path, Time sent, Time now);
  void NoteState(uint32_t path);

  void OnPeerHeard(Time sent, Time now);

  std::vector<Path> paths_;
  std::vector<Probation> probations_;   // By path, if there are many.
  std::unique_ptr<Laggards> laggards_;  // On a device made of software.
  ClockDrift drift_;
  Absence absence_;
  Duration jitter_;
  bool knows_rate_;
  Lateness lateness_ = Lateness::kNone;
  bool is_sprayed_ = false;
  bool has_detours_ = false;
  uint32_t datagram_bytes_;
  uint32_t full_size_bytes_;
  Duration datagram_time_;
  Load load_;
  IndexSet untimed_;
  Relabeller relabeller_;
  IndexSet suspect_;
  IndexSet down_;
  IndexSet chosen_;
  IndexSet prompt_;
  IndexSet usual_;
  IndexSet delivered_;  // Their latest news is of an arrival.

  Duration far_sample_{};  // The least round trip since they came to be beyond kLongestInFabric.
  IndexSet watched_;       // Their timers may be set.
  IndexSet crawling_;      // Found since the last Review().
  uint32_t revision_ = 0;
  uint64_t arrivals_ = 0;
  uint64_t reviewed_arrivals_ = 0;
  uint32_t refreshed_ = 0;  // The latest path.
  Duration round_trip_{};
  Duration timeout_{};
  Duration report_delay_{};
  Duration slack_{};
  Duration least_timeout_{};  // A path last timed when idle will meet the queue that the others do.
  Duration longest_useful_{};      // Round trip.
  Time latest_arrived_ = kAtOnce;  // When it was sent.
  Time deadline_ = kNever;         // May be early.
  Time next_refresh_ = kAtOnce;
  Standby standby_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_PATH_SET_H_
