#include "core/path/path_set.h"

#include <algorithm>
#include <chrono>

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

double Nanoseconds(Duration time) { return static_cast<double>(time.count()); }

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

void PathSet::OnLoss(uint32_t path, uint32_t bytes) {
  paths_[path].window.OnLoss(bytes);
  ++paths_[path].counters.datagrams_lost;
}

void PathSet::OnArrival(uint32_t path, Time sent, bool can_be_timed, Time now) {
  Path& heard = paths_[path];
  if (can_be_timed) {
    if (heard.loaded_until == kAtOnce) {
      heard.round_trip.Add(now - sent);
      heard.round_trip.Restart(std::min(now - sent, 8 * heard.round_trip.smoothed()));
    } else {
      heard.round_trip.Add(now - sent);
    }
    heard.loaded_until = now + kLoadedRoundTrips * heard.round_trip.smoothed();
  }
  heard.window.OnArrival(sent, now, heard.round_trip);
  const bool was_up = heard.health.state() == Health::State::kUp;
  heard.health.OnArrival(heard.in_flight > 0, now, TimeoutOf(heard));
  deadline_ = std::min(deadline_, heard.health.deadline());
  if (!was_up) NoteState(path);
  if (!suspect_.empty()) OnPeerHeard(sent, now);
}

void PathSet::OnEcho(uint32_t path, Time sent, Time now) {
  Path& heard = paths_[path];
  const Duration sample = now - sent;
  if (down_.Contains(path) || (!chosen_.Contains(path) && now >= heard.loaded_until)) {
    heard.round_trip.Restart(sample);
    heard.loaded_until = kAtOnce;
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

void PathSet::Review(uint64_t backlog_bytes) {
  const IndexSet alive = down_ == all() ? all() : all() - down_;
  const Path* quickest = &paths_[*alive.begin()];
  double rate = 0;
  for (const uint32_t index : alive) {
    const Path& path = paths_[index];
    // A path that has never answered has only a guess, which must not set the standard.
    const auto rank = [](const Path& p) {
      return std::pair(!p.round_trip.known(), p.round_trip.smoothed());
    };
    if (rank(path) < rank(*quickest)) quickest = &path;
    rate += path.window.bytes() / Nanoseconds(path.round_trip.smoothed());
  }
  round_trip_ = quickest->round_trip.smoothed();
  report_delay_ =
      std::clamp<Duration>(quickest->round_trip.least() / 4, microseconds(1), microseconds(200));
  slack_ = report_delay_ + 2 * datagram_time_;
  timeout_ = TimeoutOf(*quickest);

  // The backlog hides a long round trip for as long as it takes to send.
  rate = std::min(rate, rate_.BytesIn(Duration(1)));
  const double hidden_ns = static_cast<double>(backlog_bytes) / rate / 2 / kRoundTripsOfGrants;
  chosen_ = prompt_ = {};
  for (const uint32_t index : alive) {
    const Duration round_trip = paths_[index].round_trip.smoothed();
    if (Nanoseconds(round_trip - 3 * round_trip_) <= hidden_ns) chosen_.Insert(index);
    if (round_trip <= round_trip_ * 3 / 2) prompt_.Insert(index);
  }
  if (prompt_ != alive) deadline_ = std::min(deadline_, next_refresh_);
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

Time PathSet::NextPaced(Time now) const {
  Time next = kNever;
  for (const uint32_t index : open()) {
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
