#include "core/congestion/load.h"

#include <optional>
#include <utility>

#include "core/congestion/tuning.h"

namespace mprud {
namespace {

// In datagram times. A full datagram falls one behind a probe at each switch.
constexpr int kMostForwarding = 8;
constexpr int kMarkedQueue = 24;
constexpr double kWeightOfMarks = 4;
constexpr double kJammed = 8;  // Tolerances.

// A burst finds a thin path empty, so only its last datagram shows how thin it is.
constexpr double kWeightOfSpread = 0.5;

constexpr double kMostOverPort = 1.5;
constexpr int kGrown = 4;

// One of many paths is read from a datagram or two, whose delay is mostly chance. So its weight
// forgets quickly, or the load would gather on a few paths and jam them.
constexpr double kLeastPullAmongMany = 0.15;

// In datagram times. So much comes of the order in which a burst leaves.
constexpr double kNoiseAmongMany = 16;

constexpr double kAlike = 0.05;  // Of a share.

// After so many, a delay that full datagrams have always had is put down to slow links.
constexpr uint32_t kCalmRounds = 16;

constexpr int kMostQueuedRoundTrips = 64;  // Any more was a process that stood still.
constexpr double kMostDistance = 4;
constexpr double kSlowedRate = 0.9;
constexpr double kStarvedRate = 0.8;

}  // namespace

Load::Load(uint32_t paths, const ControllerSetting& setting, ControllerFactory controller)
    : setting_(setting), window_(setting, controller(setting)), weights_(paths), paths_(paths) {}

uint32_t Load::Emptiest(IndexSet among, uint32_t looks) const {
  // Paths that hardly differ take turns, or a small window would keep to a few of them.
  const double margin =
      kAlike * std::min(window_.bytes() / setting_.paths, setting_.datagram_bytes);
  uint32_t emptiest = among.After(latest_path_);
  double most = Shortfall(emptiest) + margin;
  const IndexSet wrapped = among & IndexSet::Below(emptiest);
  for (const IndexSet part : {among - wrapped, wrapped}) {
    for (const uint32_t path : part) {
      if (looks-- == 0) return emptiest;
      const double shortfall = Shortfall(path);
      if (shortfall <= most) continue;
      most = shortfall + margin;
      emptiest = path;
    }
  }
  return emptiest;
}

bool Load::IsHeldByNetwork() const {
  return !is_crowded_ && rate_ < kSlowedRate * PortRate() &&
         weights_.usual_price_ns() > Nanoseconds(Tolerance(least_round_trip_)) / 2;
}

void Load::OnDelay(uint32_t path, uint32_t delay, Duration in_burst, bool is_full_size,
                   bool is_marked) {
  PathLoad& load = paths_[path];
  load.gauge.Add(delay, is_full_size, in_burst);
  ++load.round.samples;
  load.round.marks += is_marked ? 1 : 0;
  if (is_full_size) least_full_.Add(delay);
}

void Load::OnProbeDelay(uint32_t path, uint32_t delay) {
  paths_[path].gauge.AddProbe(delay);
  least_probe_.Add(delay);
}

Duration Load::Forwarding(const PathLoad& path) const {
  if (path.calm_rounds >= kCalmRounds) return Duration::max();
  const Duration least = std::max(least_full_.Above(least_probe_), Duration{});
  return calm_rounds_ >= kCalmRounds ? least
                                     : std::min(least, kMostForwarding * setting_.datagram_time);
}

// A path's own least delay may hold a standing queue, so it counts only if that cannot explain it.
void Load::CountCalm(uint32_t path, Duration queue, bool is_marked) {
  const bool is_calm = !is_marked && !is_crowded_;
  // So long a queue would hardly go unmarked.
  const uint32_t step = queue > 2 * least_round_trip_ ? kCalmRounds / 2 : 1;
  const auto count = [step](uint32_t& rounds, bool goes_on) {
    if (rounds < kCalmRounds) rounds = goes_on ? rounds + step : 0;
  };
  count(calm_rounds_, is_calm);
  count(paths_[path].calm_rounds, is_calm && queue > usual_queue() + Tolerance(least_round_trip_));
  unmarked_rounds_ = is_marked ? 0 : std::min(unmarked_rounds_ + 1, kCalmRounds);
}

void Load::EndRound(uint32_t path, const RoundTrip& round_trip, Time now) {
  PathLoad& load = paths_[path];
  // A probe may have met a queue too, so paths count as equally long unless it was much later.
  // Nothing marks a queue in our own port, so among its other senders that proves nothing.
  const bool is_longer = load.round.marks == 0 && senders_here_ <= 1 &&
                         load.gauge.probes().Above(least_probe_) > least_round_trip_ / 2;
  const Duration spread = load.gauge.spread();
  std::optional<Duration> queue = load.gauge.Read(is_longer ? load.gauge.probes() : least_probe_,
                                                  Forwarding(load), round_trip.least() / 2);
  if (!queue) return;
  queue = std::min(*queue, kMostQueuedRoundTrips * round_trip.smoothed());
  const Round round = std::exchange(load.round, {.start = now});
  heard_.Insert(path);
  CountCalm(path, *queue, round.marks > 0);
  if (TryDistance(path, *queue, round.marks > 0) || round.bytes == 0) return;

  const auto bytes = static_cast<double>(round.bytes);
  const auto lost_bytes = static_cast<double>(round.lost_bytes);
  const double marked = static_cast<double>(round.marks) / round.samples;
  const Weights::Reading reading{
      .price_ns = Nanoseconds(*queue) + kWeightOfSpread * Nanoseconds(spread) +
                  marked * kWeightOfMarks * Nanoseconds(setting_.datagram_time),
      .tolerance_ns = Nanoseconds(Tolerance(least_round_trip_)) + 1,
      .round_trip_ns = Nanoseconds(round_trip.smoothed()),
      .part = bytes / window_.bytes(),
      .lost = lost_bytes / bytes,
      .pull = setting_.paths > kManyPaths ? std::max(Pull(), kLeastPullAmongMany) : Pull(),
      .noise_ns =
          setting_.paths > kManyPaths ? kNoiseAmongMany * Nanoseconds(setting_.datagram_time) : 0};
  hot_.Erase(path);
  jammed_.Erase(path);
  if (reading.price_ns > weights_.usual_price_ns() + kJammed * reading.tolerance_ns) {
    jammed_.Insert(path);
  }
  if (reading.price_ns > weights_.usual_price_ns() + reading.tolerance_ns) hot_.Insert(path);
  weights_.OnReading(path, reading);
  window_.OnFeedback({.now = now,
                      .bytes = bytes,
                      .lost_bytes = lost_bytes,
                      .marked = marked,
                      .queue = *queue,
                      .round_trip = round_trip.smoothed(),
                      .least_round_trip = least_round_trip_,
                      .rate = window_.bytes() / Nanoseconds(round_trip_),
                      .senders = senders_here_,
                      .senders_here = senders_here_},
                     now - 2 * round_trip.smoothed());
}

// Returns whether the reading belongs to a trial, and so says nothing of congestion.
bool Load::TryDistance(uint32_t path, Duration queue, bool is_marked) {
  DistanceTrial& trial = paths_[path].trial;
  const bool is_starved = IsStarved(path, queue);
  if (trial.is_running()) {
    // Other senders make the delay restless.
    const auto added = static_cast<int64_t>(trial.extra_bytes() / setting_.datagram_bytes);
    const Duration noise =
        std::max(added * setting_.datagram_time / 2, is_starved ? queue / 6 : Duration{});
    if (trial.Continue(queue, noise)) {
      if (is_starved) proved_ = queue;
      Lengthen(path, queue);
    }
    SumExtraBytes();
    return true;
  }
  // Paths tend to grow together.
  if (!is_marked && !lengthened_.Contains(path) &&
      std::chrono::abs(queue - proved_) < proved_ / 4) {
    Lengthen(path, queue);
    return true;
  }
  const bool has_slowed = rate_ < kSlowedRate * usual_rate_ && !is_marked &&
                          window_.senders() == 1 && queue > Tolerance(least_round_trip_);
  // Enough for a real queue to show, and little enough to do a crowded one no harm.
  trial.Consider(has_slowed || is_starved, queue,
                 std::max(share(path) / 4, 2 * setting_.datagram_bytes));
  if (trial.is_running()) SumExtraBytes();
  return false;
}

// Well below a fair rate, behind a delay that a switch would have marked if it were a queue. Where
// switches never mark, that is a mistake, so each path makes it only once.
bool Load::IsStarved(uint32_t path, Duration queue) const {
  return setting_.batch_bytes == 0 && unmarked_rounds_ >= kCalmRounds / 2 &&
         !lengthened_.Contains(path) && rate_ < kStarvedRate * FairRate() &&
         queue > std::max(Tolerance(least_round_trip_), kMarkedQueue * setting_.datagram_time);
}

void Load::Lengthen(uint32_t path, Duration distance) {
  // Part of it is the queue that the other senders keep.
  if (is_crowded_) distance -= std::min(distance / 4, Tolerance(least_round_trip_));
  paths_[path].gauge.Lengthen(distance);
  paths_[path].calm_rounds = kCalmRounds;
  lengthened_.Insert(path);
  weights_.Set(path, std::max(1.0, weight(path)));
  window_.OnMoreRoom();
}

bool Load::FollowTrain(uint32_t stamp, Duration round_trip) {
  const std::optional<double> rate =
      train_.OnReport(stamp, left_flight_, setting_.datagram_bytes, round_trip);

  // A burst that seems quicker than the port has lain unread, and its round trip means nothing.
  if (!rate || *rate > kMostOverPort * PortRate()) return false;
  window_.OnCapacity(std::min(*rate, PortRate()) * Nanoseconds(round_trip));
  if (round_trip > kGrown * first_round_trip_) ForgetProbes();
  return true;
}

// They timed a shorter route, and all of the new one would seem a queue.
void Load::ForgetProbes() {
  first_round_trip_ = Duration::max() / kGrown;
  least_probe_ = {};
  for (PathLoad& path : paths_) path.gauge.ForgetProbes();
}

void Load::SumExtraBytes() {
  extra_bytes_ = 0;
  for (const PathLoad& path : paths_) extra_bytes_ += path.trial.extra_bytes();
}

// As if each path had an even part of the connection's quota.
double Load::Pull() const {
  const double quota = std::max(kQuotaDatagrams * setting_.datagram_bytes,
                                Batch(setting_.batch_bytes, setting_.datagram_bytes, rate_));
  return kGain * std::min(0.5, quota / window_.bytes());
}

void Load::OnReturn(uint32_t path, double distance) {
  paths_[path].round.bytes = paths_[path].round.lost_bytes = 0;
  // It gets half its former rate, for which a longer path needs more of the window.
  weights_.Set(path, std::min(weight(path), 1.0) * std::min(distance, kMostDistance) / 2);
  window_.OnMoreRoom();
}

void Load::OnCrawl(uint32_t path) {
  weights_.Set(path, weight(path) * std::min(1.0, setting_.datagram_bytes / share(path)));
}

void Load::Review(IndexSet chosen, Duration round_trip, Duration least_round_trip, bool is_far) {
  is_far_ = is_far;
  window_.SpreadOver(is_far ? round_trip : Duration::zero());
  round_trip_ = round_trip;
  least_round_trip_ = least_round_trip;
  if (left_flight_ == 0) first_round_trip_ = least_round_trip;
  IndexSet idle;
  for (const uint32_t path : chosen - std::exchange(heard_, {})) {
    if (in_flight(path) == 0) idle.Insert(path);
  }
  hot_ = hot_ - idle;
  if (extra_bytes_ > 0) {
    for (const uint32_t path : IndexSet::Below(setting_.paths) - chosen) paths_[path].trial = {};
    SumExtraBytes();
  }
  weights_.Spread(chosen, idle, 2 * Pull());
  rate_ = std::min(window_.bytes() / Nanoseconds(round_trip), PortRate());
  if (rate_ > kSlowedRate * FairRate()) {
    lengthened_ = {};
    proved_ = {};
  }
  usual_rate_ += (rate_ - usual_rate_) / (rate_ > usual_rate_ ? 8 : 256);
}

}  // namespace mprud
