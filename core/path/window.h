// How many bytes one path may have in flight.
//
// Once a round trip the window moves towards a small standing queue: a tolerance in time, plus a
// quota in bytes that the connection's paths share. Paths behind one bottleneck see one delay and
// so split it evenly, and paths with bottlenecks of their own each fill theirs. Loss with no
// queue is not congestion. Loss with one lowers the target, which suits a shallow buffer and
// moves load off a lossy path. Below one datagram, the window is kept by pacing.
//
// A route that grows longer looks like a queue. So when the rate has fallen, the window is put
// back for a moment: if the delay does not answer, it was distance.

#ifndef MPRUD_CORE_PATH_WINDOW_H_
#define MPRUD_CORE_PATH_WINDOW_H_

#include <array>
#include <cstdint>
#include <optional>

#include "core/base/units.h"
#include "core/path/queue_gauge.h"
#include "core/path/round_trip.h"

namespace mprud {

class Window {
 public:
  struct Limits {
    double datagram_bytes;
    double quota_bytes;  // This path's part of the connection's standing queue.
    double least_bytes;
    double most_bytes;
    Duration datagram_time;  // On the local port.
  };

  Window(const Limits& limits, double initial_bytes) : limits_(limits), bytes_(initial_bytes) {}

  double bytes() const { return bytes_; }

  // Bytes that may still be added to `in_flight`. The last datagram may overshoot.
  int64_t Room(uint64_t in_flight, Time now) const {
    return now < paced_until_ ? 0 : static_cast<int64_t>(bytes_) - static_cast<int64_t>(in_flight);
  }
  bool is_paced() const { return bytes_ < limits_.datagram_bytes; }
  Time paced_until() const { return paced_until_; }
  void EndPause() { paced_until_ = kAtOnce; }

  void OnSent(uint32_t bytes, uint64_t in_flight, Time now, const RoundTrip& round_trip) {
    if (static_cast<double>(in_flight) < bytes_ * 0.75) return;
    was_full_ = true;
    if (bytes > bytes_ && is_paced()) {
      paced_until_ = now + Scaled(round_trip.smoothed(), limits_.datagram_bytes / bytes_);
    }
  }

  void OnDelay(uint32_t delay, bool is_full_size) { gauge_.Add(delay, is_full_size); }
  void OnProbeDelay(uint32_t delay) { gauge_.AddProbe(delay); }
  void OnLoss(uint32_t bytes) { lost_bytes_ += bytes; }

  // The latest datagram known to have arrived was sent at `sent`. `has_slowed` is true if the
  // connection as a whole has: a path that has merely lost its share to another needs no trial.
  void OnArrival(Time sent, Time now, const RoundTrip& round_trip, bool has_slowed) {
    if (!has_slowed) slow_rounds_ = 0;
    if (sent >= round_start_) EndRound(now, round_trip);
  }

  // With `has_more_room`, the window grows quickly until it meets a queue.
  void SetQuota(double bytes, bool has_more_room) {
    limits_.quota_bytes = bytes;
    starting_ |= has_more_room;
  }

  // For a path that is new, or back after a failure.
  void Restart(double bytes);

 private:
  static Duration Scaled(Duration time, double factor) {
    return Duration(static_cast<int64_t>(Nanoseconds(time) * factor));
  }

  // The window is raised to see whether the delay follows.
  struct Trial {
    double bytes_before;
    double queue_before_ns;
    int rounds_left;
  };

  void EndRound(Time now, const RoundTrip& round_trip);
  void Steer(double queue_ns, double round_trip_ns, double tolerance_ns);
  void ConsiderTrial(double queue_ns, double round_trip_ns, double tolerance_ns);
  void ContinueTrial(double queue_ns);

  Limits limits_;
  double bytes_;
  Time paced_until_ = kAtOnce;
  Time round_start_ = kAtOnce;
  QueueGauge gauge_;
  std::array<Duration, 3> readings_{};  // Of the last rounds, newest first.
  double lost_bytes_ = 0;               // In this round.
  double loss_rate_ = 0;
  double headroom_ = 1;    // The part of the target that loss has left.
  double usual_rate_ = 0;  // Bytes in a nanosecond.
  int slow_rounds_ = 0;
  std::optional<Trial> trial_;
  bool was_full_ = false;  // In this round. A window that is not used does not grow.
  bool starting_ = true;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_WINDOW_H_
