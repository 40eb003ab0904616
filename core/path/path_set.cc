#include "core/path/path_set.h"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "core/path/poller.h"
#include "core/wire/format.h"

namespace mprud {
namespace {

using std::chrono::microseconds;

constexpr Rate kRateIfUnknown = Rate::Gbps(10);

constexpr Duration kShortestPaced = microseconds(40);

constexpr uint32_t kFirstWhenFar = 24;  // Half a first window: enough to find the rate from.
constexpr Duration kRefreshInterval = microseconds(1000);
constexpr uint32_t kMostRefreshed = 4;  // Paths, each time.
constexpr int kLoadedRoundTrips = 32;
constexpr int kOutdatedFactor = 8;
constexpr int kMostTimesProbes = 1024;  // Data that takes longer still has met a stopped process.

// A chunk waits about this many round trips between its grant and its acknowledgement.
constexpr double kRoundTripsOfGrants = 3;
constexpr int kJittersToLeaveOut = 8;
constexpr double kMostWithSpare = 1.15;
constexpr double kLeniencyToStay = 1.25;
constexpr uint64_t kMostGivenUp = 8;
constexpr uint64_t kLeastArrivals = 16;  // Before that, timeouts know nothing of the load.
constexpr int kLeastCrawlRoundTrips = 8;

// A path that holds more than so many datagrams, and more than this part of what the others have
// carried meanwhile, is long and not thin.
constexpr double kMostCrawling = 16;
constexpr double kThinPart = 0.125;

Duration TimeOf(uint32_t bytes, Rate rate) {
  if (rate.bits_per_second == 0) rate = kRateIfUnknown;
  return Duration(static_cast<int64_t>(bytes / rate.BytesIn(Duration(1))) + 1);
}

}  // namespace

PathSet::PathSet(uint32_t count, uint32_t mtu, const Ports& ports, ControllerFactory controller)
    : paths_(count),
      probations_(count > kManyPaths ? count : 0),
      laggards_(count > 1 && ports.jitter > Duration::zero()
                    ? std::make_unique<Laggards>(count, ports.jitter)
                    : nullptr),
      jitter_(ports.jitter),
      knows_rate_(ports.rate.bits_per_second != 0),
      datagram_bytes_(mtu + kDatagramOverhead),
      full_size_bytes_(datagram_bytes_ - mtu / 8),
      datagram_time_(TimeOf(datagram_bytes_, ports.rate)),
      load_(count,
            {static_cast<double>(datagram_bytes_), datagram_time_, count,
             static_cast<double>(ports.batch_bytes)},
            controller),
      untimed_(all()),
      standby_(ports.standby) {
  Review(0);
}

uint32_t PathSet::datagrams_in_round_trip() const {
  const RoundTrip& round_trip = Quickest(all()).round_trip;
  if (!knows_rate_ || !round_trip.known() || round_trip.least() > kLongestInFabric) return 0;
  return static_cast<uint32_t>(round_trip.least() / datagram_time_);
}

void PathSet::Start() {
  Review(0);
  const bool is_beyond =
      can_pace() && is_timed() && Quickest(all()).round_trip.least() > kLongestInFabric;
  load_.Start(is_beyond ? kFirstWhenFar : datagrams_in_round_trip());
  Review(0);
}

void PathSet::OnProbeSent(uint32_t path, Time now) {
  Path& probed = paths_[path];
  ++probed.counters.probes_sent;
  // An idle path that fails to answer is found out before it is given data.
  if (probed.round_trip.known()) probed.health.OnSent(now, TimeoutOf(probed));
  Watch(path);
}

void PathSet::OnLoss(uint32_t path, uint32_t bytes, Time now) {
  Path& lossy = paths_[path];
  load_.OnLoss(path, bytes);
  ++lossy.counters.datagrams_lost;
  delivered_.Erase(path);
  if (!probations_.empty() && probations_[path].OnLoss(lossy.round_trip.least(), now)) ++revision_;
  // Probes are short, and cross a path that drops everything long, as a wrong MTU does.
  if (!lossy.streak.OnLoss(bytes, now) || down_.Contains(path) ||
      (all() - down_ - suspect_ - relabeller_.resting()).size() < 2) {
    return;
  }
  lossy.health.Shun(now, TimeoutOf(lossy));
  NoteState(path);
}

void PathSet::OnArrival(uint32_t path, Time sent, uint32_t bytes, bool can_be_timed, Time now) {
  Path& heard = paths_[path];
  const Timing timing =
      bytes >= full_size_bytes_ ? Timing::kFullDatagrams : Timing::kShortDatagrams;
  // A sample that includes the wait for a lost report would lengthen the next such wait. One of a
  // better kind replaces the past, so it gets no benefit of the doubt.
  const bool is_late =
      timing > heard.timed_by ? lateness_ != Lateness::kNone : lateness_ == Lateness::kCertain;
  if (can_be_timed && !is_late) {
    const Duration sample = SampleOf(heard.round_trip, sent, now);
    if (far_sample_ <= kLongestInFabric || sample < far_sample_) far_sample_ = sample;
    const bool crawls = Crawls(path, sent);
    if (crawls) {
      crawling_.Insert(path);
      load_.OnCrawl(path);
    }
    if (crawls || timing > heard.timed_by) {
      heard.timed_by = std::max(heard.timed_by, timing);
      const Duration most = kMostTimesProbes * heard.round_trip.smoothed();
      heard.round_trip.Restart(crawls ? sample : std::min(sample, most));
      ++revision_;
    } else {
      heard.round_trip.Add(sample);
    }
    heard.loaded_until = now + kLoadedRoundTrips * heard.round_trip.smoothed();
  }
  if (laggards_ != nullptr) WatchForLag(path, sent, now);
  latest_arrived_ = std::max(latest_arrived_, sent);
  standby_.OnHeard(path, sent);
  ++arrivals_;
  delivered_.Insert(path);
  heard.streak.OnArrival(bytes);
  if (!probations_.empty()) probations_[path].OnArrival();
  load_.OnArrival(path, sent, heard.round_trip, now);
  const bool was_up = heard.health.state() == Health::State::kUp;
  heard.health.OnArrival(load_.in_flight(path) > 0, now, TimeoutOf(heard));
  Watch(path);
  if (!was_up) NoteState(path);
  if (!suspect_.empty()) OnPeerHeard(sent, now);
}

void PathSet::WatchForLag(uint32_t path, Time sent, Time now) {
  IndexSet idle;
  const bool may_lag = load_.in_flight(path) > 0 && laggards_->MayLag(sent, now);
  for (const uint32_t other : may_lag ? open() : IndexSet{}) {
    if (load_.in_flight(other) == 0) idle.Insert(other);
  }
  if (!laggards_->OnArrival(path, sent, idle, now)) return;
  crawling_.Insert(path);
  ++revision_;
}

// A thin path gives too few samples for its averages to follow, so one must be enough. It is
// judged by how far the other paths have got meanwhile, which a stalled peer does not distort.
bool PathSet::Crawls(uint32_t path, Time sent) const {
  if (latest_arrived_ <= sent + std::max(longest_useful_, kLeastCrawlRoundTrips * round_trip_)) {
    return false;
  }
  const double carried = load_.rate() * Nanoseconds(latest_arrived_ - sent);
  return static_cast<double>(load_.in_flight(path)) <=
         std::max(kMostCrawling * datagram_bytes_, kThinPart * carried);
}

void PathSet::OnEcho(uint32_t path, Time sent, uint32_t arrival_stamp, Time now) {
  Path& heard = paths_[path];
  if (HasSoundDelay(sent, now)) {
    load_.OnProbeDelay(path, Corrected(arrival_stamp - wire::Stamp(sent)));
  }
  const Duration sample = SampleOf(heard.round_trip, sent, now);
  // It was given up for dead, and is only very slow.
  if (laggards_ != nullptr && down_.Contains(path) &&
      sample > jitter_ + kOutdatedFactor * round_trip_) {
    laggards_->Rest(path, sample, now);
  }
  // After a spell of delay, an average would spend a long timeout on each step of its way down.
  const bool is_outdated =
      !chosen_.Contains(path) || kOutdatedFactor * sample < heard.round_trip.smoothed();
  if (down_.Contains(path) || (is_outdated && now >= heard.loaded_until)) {
    heard.round_trip.Restart(sample);
    heard.timed_by = Timing::kProbes;
    ++revision_;
  } else if (now >= heard.loaded_until || sample > heard.round_trip.smoothed()) {
    if (!heard.round_trip.known()) ++revision_;
    heard.round_trip.Add(sample);
  }
  standby_.OnHeard(path, sent);
  heard.health.OnEcho(sent, load_.in_flight(path) > 0, now, TimeoutOf(heard));
  NoteState(path);
  OnPeerHeard(sent, now);
}

void PathSet::Doubt(uint32_t path, Time now) {
  paths_[path].health.Doubt(now);
  NoteState(path);
}

void PathSet::OnFlightForgotten(uint32_t path, Time now) {
  Path& idle = paths_[path];
  if (idle.health.state() != Health::State::kUp) return;
  idle.health.OnEcho(now, false, now, TimeoutOf(idle));
  Watch(path);
}

void PathSet::OnPortDown(uint32_t path, Time now) {
  paths_[path].health.Fail(now);
  NoteState(path);
}

void PathSet::OnPortUp(uint32_t path) {
  paths_[path].health.ProbeAtOnce();
  NoteState(path);
}

void PathSet::OnPeerHeard(Time sent, Time now) {
  for (const uint32_t path : suspect_) {
    paths_[path].health.OnPeerHeard(sent, now);
    Watch(path);
  }
}

// Brings the sets and counters into line with the path's health.
void PathSet::NoteState(uint32_t path) {
  Path& noted = paths_[path];
  Watch(path);
  suspect_.Erase(path);
  if (noted.health.state() == Health::State::kSuspect) suspect_.Insert(path);

  const bool is_down = noted.health.state() == Health::State::kDown;
  if (is_down == down_.Contains(path)) return;
  ++revision_;
  if (is_down) {
    down_.Insert(path);
    ++noted.counters.failures;
  } else {
    down_.Erase(path);
    ++noted.counters.returns;
    load_.OnReturn(path, 1 / Pace(path));
  }
}

IndexSet PathSet::Review(uint64_t backlog_bytes) {
  IndexSet alive = down_ == all() ? all() : all() - down_;
  if (!standby_.paths().empty()) alive = standby_.Admit(alive, Steady(alive), down_, timeout_);
  const IndexSet usable = alive;  // Those that rest are still probed.
  if (laggards_ != nullptr) {
    const IndexSet awake = alive - laggards_->Resting(latest_arrived_);
    if (!(awake - suspect_).empty()) alive = awake;
  }
  const Path& quickest = Quickest(alive);
  reviewed_arrivals_ = arrivals_;
  round_trip_ = quickest.round_trip.smoothed();
  report_delay_ =
      std::clamp<Duration>(quickest.round_trip.least() / 4, microseconds(1), microseconds(200));
  slack_ = report_delay_ + 2 * datagram_time_;
  least_timeout_ = 2 * (quickest.round_trip.least() + load_.usual_queue()) + slack_;

  // Others can fill a queue before this connection has had a reading of it.
  if (load_.is_crowded()) least_timeout_ += 2 * quickest.round_trip.least();
  timeout_ = AnswerTimeOf(quickest);
  if (quickest.round_trip.known()) {
    for (const uint32_t path : untimed_) {
      paths_[path].round_trip.Assume(round_trip_);
      if (paths_[path].round_trip.known()) untimed_.Erase(path);
    }
  }

  Choose(alive, backlog_bytes);
  const Duration mean = MeanRoundTrip();
  usual_ = {};
  has_detours_ = false;
  for (const uint32_t path : chosen_) {
    has_detours_ |= least_round_trip(path) > 2 * quickest.round_trip.least();
    if (round_trip(path) <= mean * 3 / 2) usual_.Insert(path);
  }

  const bool is_far =
      can_pace() && quickest.round_trip.known() && quickest.round_trip.least() > kShortestPaced;
  is_sprayed_ = size() > kManyPaths && can_pace() && !is_far && far_sample_ <= kLongestInFabric;
  load_.Review(chosen_, mean, quickest.round_trip.least(), is_far);
  if (prompt_ != usable) deadline_ = std::min(deadline_, next_refresh_);
  return std::exchange(crawling_, {}) - chosen_;
}

const PathSet::Path& PathSet::Quickest(IndexSet among) const {
  // A guess must not set the standard, nor a probe's time if chunks have been timed.
  const auto rank = [](const Path& path) {
    return std::tuple(!path.round_trip.known(), path.timed_by != Timing::kFullDatagrams,
                      path.round_trip.smoothed());
  };
  const Path* quickest = &paths_[*among.begin()];
  for (const uint32_t index : among) {
    if (rank(paths_[index]) < rank(*quickest)) quickest = &paths_[index];
  }
  return *quickest;
}

// The window over this is the rate.
Duration PathSet::MeanRoundTrip() const {
  double weights = 0;
  double rates = 0;
  for (const uint32_t path : chosen_) {
    if (!paths_[path].round_trip.known()) continue;
    weights += load_.weight(path);
    rates += load_.weight(path) / Nanoseconds(round_trip(path));
  }
  return rates > 0 ? Duration(static_cast<int64_t>(weights / rates)) : round_trip_;
}

IndexSet PathSet::Steady(IndexSet among) const {
  if (probations_.empty()) return among;
  IndexSet steady;
  for (const uint32_t index : among) {
    if (!probations_[index].holds(latest_arrived_)) steady.Insert(index);
  }
  return steady;
}

void PathSet::Choose(IndexSet alive, uint64_t backlog_bytes) {
  // The backlog hides a long round trip for as long as half of it takes to send.
  const double backlog_ns = static_cast<double>(backlog_bytes) / load_.rate();
  const double most_ns = Nanoseconds(3 * round_trip_ + kJittersToLeaveOut * jitter_) +
                         backlog_ns / 2 / kRoundTripsOfGrants;

  longest_useful_ = Duration(static_cast<int64_t>(kLeniencyToStay * most_ns));

  // A connection with window to spare gains nothing by a slower path, and each message waits for
  // whatever took it. One of many paths is timed too roughly for that, and takes little anyway.
  const bool has_spare = can_pace() && size() <= kManyPaths && arrivals_ > 0 &&
                         !load_.is_crowded() &&
                         !load_.window().WasFull(latest_arrived_, kLoadedRoundTrips * round_trip_);
  const double most_with_spare_ns =
      kMostWithSpare * Nanoseconds(round_trip_) + backlog_ns / 2 / kRoundTripsOfGrants;

  const IndexSet before = std::exchange(chosen_, {});
  prompt_ = {};
  const IndexSet steady = Steady(alive);
  for (const uint32_t index : alive) {
    const Path& path = paths_[index];
    if (has_spare && Nanoseconds(path.round_trip.smoothed()) > most_with_spare_ns) continue;
    // A queue that a smaller window would drain is no reason to leave a path out.
    const double drained = std::min(1.0, 2 * datagram_bytes_ / load_.share(index));
    const double best_ns = std::max(Nanoseconds(path.round_trip.least()),
                                    Nanoseconds(path.round_trip.smoothed()) * drained);
    if (best_ns <= (before.Contains(index) ? kLeniencyToStay : 1) * most_ns) chosen_.Insert(index);
    if (path.round_trip.smoothed() <= round_trip_ * 3 / 2) prompt_.Insert(index);
  }

  // Where most paths lose data, the fault is not theirs.
  if (3 * (chosen_ & steady).size() >= chosen_.size()) chosen_ = chosen_ & steady;
}

bool PathSet::HoldsFew(uint32_t path) const {
  return load_.in_flight(path) <= kMostGivenUp * datagram_bytes_;
}

PathSet::Due PathSet::OnDeadline(Time now) {
  Due due;
  if (now >= next_refresh_) due.probe = NextToRefresh(now);
  deadline_ = (all() - down_ - prompt_).empty() ? kNever : next_refresh_;
  // Paths that are down may only be late, behind a link that their probes could fill.
  const Duration sparse = down_.size() * std::min(2 * round_trip_, kMostForEachProbe);
  for (const uint32_t index : IndexSet(watched_)) {
    Path& path = paths_[index];
    if (now >= path.health.deadline()) {
      const Health::Actions actions = path.health.OnDeadline(now, TimeoutOf(path), sparse);
      if (actions.probe) due.probe.Insert(index);
      if (actions.relabel) due.relabel.Insert(index);
      NoteState(index);
      // Among many paths one is often dead, and its few datagrams cost less to resend than to
      // await. But where there are queues, they are more likely to be late.
      const bool is_calm = !load_.is_crowded() && 4 * load_.usual_queue() < round_trip_;
      const bool holds_few =
          is_calm && size() > kManyPaths && arrivals_ >= kLeastArrivals && HoldsFew(index);
      if (down_.Contains(index) || (actions.is_outrun && holds_few)) due.failed.Insert(index);
    }
    deadline_ = std::min(deadline_, path.health.deadline());
    if (path.health.deadline() == kNever) watched_.Erase(index);
  }
  return due;
}

// Paths that data has not timed lately, and that were slow when it did.
IndexSet PathSet::NextToRefresh(Time now) {
  next_refresh_ = now + std::max(kRefreshInterval, 4 * timeout_);
  IndexSet due;
  for (IndexSet slow = all() - down_ - prompt_; !slow.empty() && due.size() < kMostRefreshed;) {
    refreshed_ = slow.After(refreshed_);
    slow.Erase(refreshed_);
    if (now >= paths_[refreshed_].loaded_until) due.Insert(refreshed_);
  }
  return due;
}

void PathSet::OnRelabelled(uint32_t path, Time now) {
  paths_[path].health.OnRelabelled(now);
  ++paths_[path].counters.relabels;
}

PathCounters PathSet::counters(uint32_t path) const {
  PathCounters counters = paths_[path].counters;
  counters.up = !down_.Contains(path);
  counters.round_trip = paths_[path].round_trip.smoothed();
  counters.window_bytes = static_cast<uint64_t>(load_.share(path));
  return counters;
}

}  // namespace mprud
