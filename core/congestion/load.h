// What a stream has in flight on each path, and how much more each may take.
//
// Congestion may lie on one path or on all of them. So there is one window for the stream, and a
// weight for each path that gives its share. Once a round trip, each path's gauge reads its queue,
// and that reading moves both. When the window is short, the path furthest below its share goes
// first.

#ifndef MPRUD_CORE_CONGESTION_LOAD_H_
#define MPRUD_CORE_CONGESTION_LOAD_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/base/index_set.h"
#include "core/base/prefetch.h"
#include "core/base/units.h"
#include "core/congestion/controller.h"
#include "core/congestion/distance_trial.h"
#include "core/congestion/queue_gauge.h"
#include "core/congestion/round_trip.h"
#include "core/congestion/train.h"
#include "core/congestion/weights.h"
#include "core/congestion/window.h"

namespace mprud {

class Load {
 public:
  Load(uint32_t paths, const ControllerSetting& setting, ControllerFactory controller);

  const Window& window() const { return window_; }
  uint64_t in_flight(uint32_t path) const { return paths_[path].in_flight; }
  uint64_t in_flight() const { return in_flight_; }
  uint64_t left_flight() const { return left_flight_; }  // Bytes, in all.
  Duration usual_queue() const { return Duration(static_cast<int64_t>(weights_.usual_price_ns())); }
  double share(uint32_t path) const { return window_.bytes() * weights_.part(path); }
  double weight(uint32_t path) const { return weights_.weight(path); }

  // What the window allows, in bytes a nanosecond, as of the last Review().
  double rate() const { return rate_; }

  // In bytes, for the connection and for one path. The last datagram may overshoot either.
  double Room(Time now) const { return window_.Room(in_flight_, now) + extra_bytes_; }
  double Shortfall(uint32_t path) const {
    return share(path) + paths_[path].trial.extra_bytes() - static_cast<double>(in_flight(path));
  }
  double Room(uint32_t path, Time now) const { return std::min(Room(now), Shortfall(path)); }

  // `among` is not empty. Only so many of them are looked at, in turn.
  uint32_t Emptiest(IndexSet among, uint32_t looks = IndexSet::kCapacity) const;

  IndexSet jammed() const { return jammed_ & hot_; }  // By two round trips.
  bool is_crowded() const { return is_crowded_; }
  Duration least_round_trip() const { return least_round_trip_; }
  bool is_far() const { return is_far_; }

  // Those that may take what other paths cannot use just now.
  IndexSet cool() const { return IndexSet::Below(IndexSet::kCapacity) - hot_; }

  // Whether the network, and not the local port or the receiver's, is what holds the rate down.
  bool IsHeldByNetwork() const;

  void OnSent(uint32_t path, uint32_t bytes, Time now) {
    paths_[path].in_flight += bytes;
    in_flight_ += bytes;
    latest_path_ = path;
    window_.OnSent(bytes, in_flight_, now);
  }

  Time EndTurn(Time now) { return window_.EndTurn(in_flight_, now); }

  // The bytes have arrived, or been overtaken or given up.
  void OnLeftFlight(uint32_t path, uint64_t bytes) {
    paths_[path].in_flight -= bytes;
    paths_[path].round.bytes += bytes;
    in_flight_ -= bytes;
    left_flight_ += bytes;
  }
  void OnLoss(uint32_t path, uint32_t bytes) {
    paths_[path].round.lost_bytes += bytes;
    train_.OnLoss();
  }

  // On a long path, after the arrivals of a report that has this stamp. Returns whether the window
  // has leapt.
  bool FollowTrain(uint32_t stamp, Duration round_trip);

  // Delays are one-way, in nanoseconds modulo 2^32.
  void OnDelay(uint32_t path, uint32_t delay, Duration in_burst, bool is_full_size, bool is_marked);
  void OnProbeDelay(uint32_t path, uint32_t delay);

  // The latest datagram known to have arrived over the path was sent at `sent`.
  void OnArrival(uint32_t path, Time sent, const RoundTrip& round_trip, Time now) {
    if (sent >= paths_[path].round.start) EndRound(path, round_trip, now);
    window_.OnArrival(in_flight_, now - sent, now);
  }

  // Connections that send to the same receiver, and from this endpoint; this one included.
  void OnSenders(uint32_t there, uint32_t here) {
    window_.OnSenders(there, here);
    senders_here_ = here;
    is_crowded_ = there > 1 || here > 1;
  }

  void Start(uint32_t datagrams_in_round_trip) { window_.Start(datagrams_in_round_trip); }
  void LimitFirstFlight(uint32_t datagrams) { window_.LimitFirstFlight(datagrams); }

  // A path is back, with a round trip that is `distance` times the quickest's.
  void OnReturn(uint32_t path, double distance);
  void OnCrawl(uint32_t path);

  // The window goes to `chosen`, whose round trips average `round_trip`, by rate.
  void Review(IndexSet chosen, Duration round_trip, Duration least_round_trip, bool is_far);

  void Prefetch(uint32_t path) const {
    PrefetchObject(&paths_[path]);
    weights_.Prefetch(path);
    window_.Prefetch();
  }

 private:
  struct Round {
    Time start = kAtOnce;
    uint64_t bytes = 0;
    uint64_t lost_bytes = 0;
    uint32_t samples = 0;
    uint32_t marks = 0;
  };

  struct PathLoad {
    uint64_t in_flight = 0;
    Round round;
    QueueGauge gauge;
    DistanceTrial trial;
    uint32_t calm_rounds = 0;  // In a row, hot but with no mark and no other sender in sight.
  };

  void EndRound(uint32_t path, const RoundTrip& round_trip, Time now);
  Duration Forwarding(const PathLoad& path) const;
  void CountCalm(uint32_t path, Duration queue, bool is_marked);
  bool TryDistance(uint32_t path, Duration queue, bool is_marked);
  bool IsStarved(uint32_t path, Duration queue) const;
  void Lengthen(uint32_t path, Duration distance);
  void ForgetProbes();
  void SumExtraBytes();
  double Pull() const;
  double PortRate() const { return setting_.datagram_bytes / Nanoseconds(setting_.datagram_time); }
  double FairRate() const { return PortRate() / std::max(window_.senders(), senders_here_); }

  ControllerSetting setting_;
  Window window_;
  Weights weights_;
  std::vector<PathLoad> paths_;
  uint64_t in_flight_ = 0;
  uint64_t left_flight_ = 0;
  Train train_;
  Duration first_round_trip_{};  // By probes alone.
  bool is_far_ = false;
  double extra_bytes_ = 0;  // Of all trials.
  LeastDelay least_full_;   // On any path.
  LeastDelay least_probe_;
  IndexSet hot_;
  IndexSet jammed_;
  IndexSet lengthened_;       // Since the connection last had a fair rate.
  Duration proved_{};         // By the latest trial in that time.
  uint32_t calm_rounds_ = 0;  // Of any path, likewise but for being hot.
  uint32_t unmarked_rounds_ = 0;
  IndexSet heard_;  // Since the last Review().
  Duration round_trip_ = std::chrono::microseconds(100);
  Duration least_round_trip_ = round_trip_;
  double rate_ = 1;
  double usual_rate_ = 0;
  uint32_t senders_here_ = 1;
  uint32_t latest_path_ = 0;
  bool is_crowded_ = false;
};

}  // namespace mprud

#endif  // MPRUD_CORE_CONGESTION_LOAD_H_
