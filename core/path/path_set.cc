#include "core/path/path_set.h"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "core/wire/format.h"

namespace mprud {
namespace {

using std::chrono::microseconds;

constexpr Rate kRateIfUnknown = Rate::Gbps(10);

// In datagrams, for the whole connection.
constexpr double kStandingQueue = 4;
constexpr double kLeastWindow = 0.5;
constexpr double kLeastFirstWindow = 16;
constexpr double kMostFirstWindow = 256;

constexpr Duration kRefreshInterval = microseconds(1000);
constexpr int kLoadedRoundTrips = 32;

// A chunk waits about this many round trips between its grant and its acknowledgement.
constexpr double kRoundTripsOfGrants = 3;
constexpr double kLeniencyToStay = 1.25;
constexpr double kSlowedRate = 0.9;
constexpr int kLeastCrawlRoundTrips = 8;
constexpr uint64_t kMostCrawling = 16;  // Datagrams. A path that holds more is long, not thin.

}  // namespace

PathSet::PathSet(uint32_t count, uint32_t mtu, Rate rate)
    : rate_(rate.bits_per_second != 0 ? rate : kRateIfUnknown),
      datagram_bytes_(mtu + kDatagramOverhead),
      full_size_bytes_(datagram_bytes_ - mtu / 8),
      datagram_time_(static_cast<int64_t>(datagram_bytes_ / rate_.BytesIn(Duration(1))) + 1) {
  const double part = static_cast<double>(datagram_bytes_) / count;
  const Window::Limits limits{.datagram_bytes = static_cast<double>(datagram_bytes_),
                              .quota_bytes = kStandingQueue * part,
                              .least_bytes = kLeastWindow * part,
                              .most_bytes = static_cast<double>(wire::kChunkWindow) * mtu,
                              .datagram_time = datagram_time_};
  paths_.assign(count, Path{.window = Window(limits, kLeastFirstWindow * part)});
  Review(0);
}

void PathSet::Start() {
  const bool timed =
      std::ranges::any_of(paths_, [](const Path& p) { return p.round_trip.known(); });
  if (!timed) return;
  Review(0);
  const double datagrams = std::clamp(2 * rate_.BytesIn(round_trip_) / datagram_bytes_,
                                      kLeastFirstWindow, kMostFirstWindow);
  for (Path& path : paths_) path.window.Restart(datagrams * datagram_bytes_ / size());
}

void PathSet::OnProbeSent(uint32_t path, Time now) {
  Path& probed = paths_[path];
  ++probed.counters.probes_sent;
  // An idle path that fails to answer is found out before it is given data.
  if (probed.round_trip.known()) probed.health.OnSent(now, TimeoutOf(probed));
  deadline_ = std::min(deadline_, probed.health.deadline());
}

void PathSet::OnLoss(uint32_t path, uint32_t bytes, Time now) {
  Path& lossy = paths_[path];
  lossy.window.OnLoss(bytes);
  ++lossy.counters.datagrams_lost;
  // Probes are short, and cross a path that drops everything long, as a wrong MTU does.
  if (!lossy.streak.OnLoss(bytes, now) || down_.Contains(path) || open().size() < 2) return;
  lossy.health.Shun(now, TimeoutOf(lossy));
  NoteState(path);
}

void PathSet::OnArrival(uint32_t path, Time sent, uint32_t bytes, bool can_be_timed, Time now) {
  Path& heard = paths_[path];
  if (can_be_timed) {
    const Load load = bytes >= full_size_bytes_ ? Load::kFullDatagrams : Load::kShortDatagrams;
    const bool crawls = Crawls(heard, sent);
    if (crawls) {
      crawling_.Insert(path);
      heard.window.Restart(datagram_bytes_);
    }
    if (crawls || load > heard.timed_by) {
      heard.timed_by = std::max(heard.timed_by, load);
      heard.round_trip.Restart(now - sent);
      ++revision_;
    } else {
      heard.round_trip.Add(now - sent);
    }
    heard.loaded_until = now + kLoadedRoundTrips * heard.round_trip.smoothed();
  }
  latest_arrived_ = std::max(latest_arrived_, sent);
  heard.streak.OnArrival(bytes);
  heard.window.OnArrival(sent, now, heard.round_trip, has_slowed_);
  const bool was_up = heard.health.state() == Health::State::kUp;
  heard.health.OnArrival(heard.in_flight > 0, now, TimeoutOf(heard));
  deadline_ = std::min(deadline_, heard.health.deadline());
  if (!was_up) NoteState(path);
  if (!suspect_.empty()) OnPeerHeard(sent, now);
}

// A thin path gives too few samples for its averages to follow, so one must be enough. It is
// judged by how far the other paths have got meanwhile, which a stalled peer does not distort.
bool PathSet::Crawls(const Path& path, Time sent) const {
  return path.in_flight <= kMostCrawling * datagram_bytes_ &&
         latest_arrived_ > sent + std::max(longest_useful_, kLeastCrawlRoundTrips * round_trip_);
}

void PathSet::OnEcho(uint32_t path, Time sent, uint32_t arrival_stamp, Time now) {
  Path& heard = paths_[path];
  heard.window.OnProbeDelay(Corrected(arrival_stamp - wire::Stamp(sent)));
  const Duration sample = now - sent;
  if (down_.Contains(path) || (!chosen_.Contains(path) && now >= heard.loaded_until)) {
    heard.round_trip.Restart(sample);
    heard.timed_by = Load::kProbes;
    ++revision_;
  } else if (now >= heard.loaded_until || sample > heard.round_trip.smoothed()) {
    if (!heard.round_trip.known()) ++revision_;
    heard.round_trip.Add(sample);
  }
  heard.health.OnEcho(sent, heard.in_flight > 0, now, TimeoutOf(heard));
  NoteState(path);
  OnPeerHeard(sent, now);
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
    deadline_ = std::min(deadline_, paths_[path].health.deadline());
  }
}

// Brings the sets and counters into line with the path's health.
void PathSet::NoteState(uint32_t path) {
  Path& noted = paths_[path];
  deadline_ = std::min(deadline_, noted.health.deadline());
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
    noted.window.Restart(std::max<double>(noted.window.bytes() / 2, datagram_bytes_));
  }
}

IndexSet PathSet::Review(uint64_t backlog_bytes) {
  const IndexSet alive = down_ == all() ? all() : all() - down_;
  const Path& quickest = Quickest(alive);
  round_trip_ = quickest.round_trip.smoothed();
  report_delay_ =
      std::clamp<Duration>(quickest.round_trip.least() / 4, microseconds(1), microseconds(200));
  slack_ = report_delay_ + 2 * datagram_time_;
  timeout_ = TimeoutOf(quickest);

  const IndexSet before = chosen_;
  EstimateRate(alive);
  Choose(alive, backlog_bytes);
  if (prompt_ != alive) deadline_ = std::min(deadline_, next_refresh_);
  if (chosen_ != before) {
    const double quota_bytes = kStandingQueue * datagram_bytes_ / chosen_.size();
    for (const uint32_t index : chosen_) {
      paths_[index].window.SetQuota(quota_bytes, !(before - chosen_).empty());
    }
  }
  return std::exchange(crawling_, {}) - chosen_;
}

const PathSet::Path& PathSet::Quickest(IndexSet among) const {
  // A guess must not set the standard, nor a probe's time if chunks have been timed.
  const auto rank = [](const Path& path) {
    return std::tuple(!path.round_trip.known(), path.timed_by != Load::kFullDatagrams,
                      path.round_trip.smoothed());
  };
  const Path* quickest = &paths_[*among.begin()];
  for (const uint32_t index : among) {
    if (rank(paths_[index]) < rank(*quickest)) quickest = &paths_[index];
  }
  return *quickest;
}

void PathSet::EstimateRate(IndexSet alive) {
  double rate = 0;
  for (const uint32_t index : alive) {
    rate += paths_[index].window.bytes() / Nanoseconds(paths_[index].round_trip.smoothed());
  }
  recent_rate_ = std::min(rate, rate_.BytesIn(Duration(1)));
  usual_rate_ += (recent_rate_ - usual_rate_) / (recent_rate_ > usual_rate_ ? 8 : 256);
  has_slowed_ = recent_rate_ < kSlowedRate * usual_rate_;
}

void PathSet::Choose(IndexSet alive, uint64_t backlog_bytes) {
  // The backlog hides a long round trip for as long as half of it takes to send.
  const double backlog_ns = static_cast<double>(backlog_bytes) / recent_rate_;
  const double most_ns = 3 * Nanoseconds(round_trip_) + backlog_ns / 2 / kRoundTripsOfGrants;

  longest_useful_ = Duration(static_cast<int64_t>(kLeniencyToStay * most_ns));

  const IndexSet before = std::exchange(chosen_, {});
  prompt_ = {};
  for (const uint32_t index : alive) {
    const Path& path = paths_[index];
    // A queue that a smaller window would drain is no reason to leave a path out.
    const double drained = std::min(1.0, 2 * datagram_bytes_ / path.window.bytes());
    const double best_ns = std::max(Nanoseconds(path.round_trip.least()),
                                    Nanoseconds(path.round_trip.smoothed()) * drained);
    if (best_ns <= (before.Contains(index) ? kLeniencyToStay : 1) * most_ns) chosen_.Insert(index);
    if (path.round_trip.smoothed() <= round_trip_ * 3 / 2) prompt_.Insert(index);
  }
}

PathSet::Due PathSet::OnDeadline(Time now) {
  Due due;
  const IndexSet neglected = all() - down_ - prompt_;
  if (now >= next_refresh_) {
    for (const uint32_t index : neglected) {
      if (now >= paths_[index].loaded_until) due.probe.Insert(index);
    }
    next_refresh_ = now + std::max(kRefreshInterval, 4 * timeout_);
  }
  deadline_ = neglected.empty() ? kNever : next_refresh_;
  for (const uint32_t index : all()) {
    Path& path = paths_[index];
    if (now >= path.health.deadline()) {
      const Health::Actions actions = path.health.OnDeadline(now, TimeoutOf(path));
      if (actions.probe) due.probe.Insert(index);
      if (actions.relabel) due.relabel.Insert(index);
      NoteState(index);
      if (down_.Contains(index)) due.failed.Insert(index);
    }
    deadline_ = std::min(deadline_, path.health.deadline());
  }
  return due;
}

void PathSet::ReleasePaced(Time now) {
  double spare = 0;
  IndexSet waiting;
  for (const uint32_t index : paced_& open()) {
    const Path& path = paths_[index];
    const bool must_wait = path.window.paced_until() > now;
    if (!must_wait && !path.window.is_paced()) {
      paced_.Erase(index);
      continue;
    }
    const bool is_idle = path.in_flight == 0;
    if (is_idle && must_wait) waiting.Insert(index);
    spare += path.window.bytes() - (is_idle && must_wait ? 0 : datagram_bytes_);
  }
  for (; spare >= datagram_bytes_ && !waiting.empty(); spare -= datagram_bytes_) {
    uint32_t next = *waiting.begin();
    for (const uint32_t index : waiting) {
      if (paths_[index].window.paced_until() < paths_[next].window.paced_until()) next = index;
    }
    paths_[next].window.EndPause();
    waiting.Erase(next);
  }
}

Time PathSet::NextPaced(Time now) const {
  Time next = kNever;
  for (const uint32_t index : paced_& open()) {
    const Time until = paths_[index].window.paced_until();
    if (until > now) next = std::min(next, until);
  }
  return next;
}

PathCounters PathSet::counters(uint32_t path) const {
  PathCounters counters = paths_[path].counters;
  counters.up = !down_.Contains(path);
  counters.round_trip = paths_[path].round_trip.smoothed();
  counters.window_bytes = static_cast<uint64_t>(paths_[path].window.bytes());
  return counters;
}

}  // namespace mprud
