// The outgoing paths of one connection: which may be used now, and for how many bytes.
//
// A path that is up is still left out while its round trip is so long that the messages behind
// its chunks would wait for it, and is probed instead.

#ifndef MPRUD_CORE_PATH_PATH_SET_H_
#define MPRUD_CORE_PATH_PATH_SET_H_

#include <cstdint>
#include <vector>

#include "core/base/counters.h"
#include "core/base/index_set.h"
#include "core/base/units.h"
#include "core/path/clock_drift.h"
#include "core/path/health.h"
#include "core/path/round_trip.h"
#include "core/path/window.h"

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

  // `rate` is that of the local ports together.
  PathSet(uint32_t count, uint32_t mtu, Rate rate);

  uint32_t size() const { return static_cast<uint32_t>(paths_.size()); }
  IndexSet all() const { return IndexSet::Below(size()); }
  IndexSet suspect() const { return suspect_; }
  IndexSet chosen() const { return chosen_ - down_; }    // Worth using.
  IndexSet open() const { return chosen() - suspect_; }  // May take data now.
  IndexSet prompt() const { return prompt_ & open(); }   // About as quick as the quickest.

  // Grows whenever chosen() may have changed.
  uint32_t revision() const { return revision_; }

  uint64_t in_flight(uint32_t path) const { return paths_[path].in_flight; }
  double window_bytes(uint32_t path) const { return paths_[path].window.bytes(); }
  Duration least_round_trip(uint32_t path) const { return paths_[path].round_trip.least(); }
  int64_t Room(uint32_t path, Time now) const {
    return paths_[path].window.Room(paths_[path].in_flight, now);
  }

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
    sent.in_flight += bytes;
    sent.window.OnSent(bytes, sent.in_flight, now, sent.round_trip);
    if (sent.window.is_paced()) paced_.Insert(path);
    sent.health.OnSent(now, TimeoutOf(sent));
    deadline_ = std::min(deadline_, sent.health.deadline());
    sent.counters.datagrams_sent += datagrams;
    sent.counters.bytes_sent += payload;
  }
  void OnProbeSent(uint32_t path, Time now);

  // The bytes have arrived, or been overtaken or given up.
  void OnLeftFlight(uint32_t path, uint64_t bytes) { paths_[path].in_flight -= bytes; }
  void OnLoss(uint32_t path, uint32_t bytes, Time now);

  // `delay` is the peer's stamp of arrival less ours of sending.
  void OnDelay(uint32_t path, uint32_t delay, uint32_t bytes) {
    paths_[path].window.OnDelay(Corrected(delay), bytes >= full_size_bytes_);
  }
  void OnReportDelay(uint32_t path, uint32_t delay, Time now) { drift_.OnReport(path, delay, now); }

  // The latest datagram to arrive over the path left at `sent`. A second copy of one cannot be
  // timed, since the first may be what arrived.
  void OnArrival(uint32_t path, Time sent, uint32_t bytes, bool can_be_timed, Time now);
  void OnEcho(uint32_t path, Time sent, uint32_t arrival_stamp, Time now);
  void OnPortDown(uint32_t path, Time now);
  void OnPortUp(uint32_t path);
  void OnRelabelled(uint32_t path, Time now) { paths_[path].health.OnRelabelled(now); }

  // Sizes the first windows by the round trips that probes have found.
  void Start();

  // Chooses paths for a connection with `backlog_bytes` of messages open.
  // Returns those that were dropped as too slow, and whose few datagrams should be sent again.
  IndexSet Review(uint64_t backlog_bytes);

  // Timers, which need only run while the connection has something to send.
  Time deadline() const { return deadline_; }
  Due OnDeadline(Time now);

  // Paths with windows below one datagram pool them: while less than their sum is in flight, the
  // one whose turn is nearest need not wait for it.
  void PoolSmallWindows(Time now) {
    if (!paced_.empty()) ReleasePaced(now);
  }

  // When the next of those paths may send again.
  Time NextPaced(Time now) const;

  PathCounters counters(uint32_t path) const;

 private:
  enum class Load : uint8_t { kProbes, kShortDatagrams, kFullDatagrams };

  struct Path {
    Window window;
    uint64_t in_flight = 0;
    RoundTrip round_trip;
    Health health;
    LossStreak streak;
    Load timed_by = Load::kProbes;  // The heaviest that round_trip has been measured with.
    Time loaded_until = kAtOnce;    // Data has timed it lately, which a light probe must not undo.
    PathCounters counters;
  };

  Duration TimeoutOf(const Path& path) const {
    // Probes are short, and say too little of how long a full datagram takes.
    const int doubt = path.timed_by == Load::kProbes ? 2 : 1;
    return doubt * (path.round_trip.timeout() + slack_);
  }
  uint32_t Corrected(uint32_t delay) const {
    return delay + static_cast<uint32_t>(drift_.correction().count());
  }
  const Path& Quickest(IndexSet among) const;
  void EstimateRate(IndexSet alive);
  void Choose(IndexSet alive, uint64_t backlog_bytes);
  bool Crawls(const Path& path, Time sent) const;
  void ReleasePaced(Time now);
  void NoteState(uint32_t path);
  void OnPeerHeard(Time sent, Time now);

  std::vector<Path> paths_;
  ClockDrift drift_;
  Rate rate_;
  uint32_t datagram_bytes_;
  uint32_t full_size_bytes_;
  Duration datagram_time_;
  IndexSet suspect_;
  IndexSet down_;
  IndexSet chosen_;
  IndexSet prompt_;
  IndexSet paced_;
  IndexSet crawling_;  // Found since the last Review().
  uint32_t revision_ = 0;
  double recent_rate_ = 0;  // What the windows allow, in bytes a nanosecond.
  double usual_rate_ = 0;
  bool has_slowed_ = false;
  Duration round_trip_{};
  Duration timeout_{};
  Duration report_delay_{};
  Duration slack_{};
  Duration longest_useful_{};      // Round trip.
  Time latest_arrived_ = kAtOnce;  // When it was sent.
  Time deadline_ = kNever;         // May be early.
  Time next_refresh_ = kAtOnce;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_PATH_SET_H_
