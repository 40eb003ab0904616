#include "core/path/window.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace mprud {
namespace {

// Half of the error is corrected in a round, because its effect shows only in the next but one.
constexpr double kGain = 0.5;
constexpr double kStartGrowth = 1.5;
constexpr double kGrowth = 0.25;
constexpr Duration kMostTolerance = std::chrono::microseconds(25);

constexpr double kHeadroomAfterLoss = 0.85;
constexpr double kHeadroomRecovery = 1.02;
constexpr double kLeastHeadroom = 1.0 / 16;

constexpr double kHeavyLoss = 0.12;
constexpr int kDatagramsOfDoubt = 12;  // More than a few switches take to store and forward.

constexpr double kFallenRate = 0.85;
constexpr int kSlowRoundsBeforeTrial = 6;
constexpr int kTrialRounds = 3;

}  // namespace

void Window::Restart(double bytes) {
  bytes_ = std::clamp(bytes, limits_.least_bytes, limits_.most_bytes);
  paced_until_ = kAtOnce;
  lost_bytes_ = 0;
  trial_.reset();
  starting_ = true;
}

void Window::EndRound(Time now, const RoundTrip& round_trip) {
  const std::optional<Duration> queue = gauge_.Read(round_trip.least() / 2);
  if (!queue) return;
  // A small window has too few samples in one round to tell a burst from a standing queue.
  std::shift_right(readings_.begin(), readings_.end(), 1);
  readings_.front() = *queue;
  const bool is_small = bytes_ < 2 * limits_.datagram_bytes;
  const double queue_ns = Nanoseconds(is_small ? std::ranges::min(readings_) : *queue);
  const double round_trip_ns = Nanoseconds(round_trip.smoothed());
  const double tolerance_ns = Nanoseconds(std::min(round_trip.least() / 4, kMostTolerance));
  if (trial_) {
    ContinueTrial(queue_ns);
  } else {
    Steer(queue_ns, round_trip_ns, tolerance_ns);
    ConsiderTrial(queue_ns, round_trip_ns, tolerance_ns);
  }
  bytes_ = std::clamp(bytes_, limits_.least_bytes, limits_.most_bytes);
  round_start_ = now;
  lost_bytes_ = 0;
  was_full_ = false;
}

void Window::Steer(double queue_ns, double round_trip_ns, double tolerance_ns) {
  // A path first used behind a full buffer takes that for its distance, and only loss can tell.
  loss_rate_ += (std::min(1.0, lost_bytes_ / bytes_) - loss_rate_) / 8;
  if (lost_bytes_ > 0 && loss_rate_ > kHeavyLoss &&
      gauge_.doubt() > kDatagramsOfDoubt * limits_.datagram_time) {
    bytes_ /= 2;
    starting_ = false;
    return;
  }

  const double rate = bytes_ / round_trip_ns;
  const bool congested =
      lost_bytes_ > 0 && (queue_ns > tolerance_ns / 2 || queue_ns * rate > limits_.datagram_bytes);
  headroom_ = std::clamp(headroom_ * (congested ? kHeadroomAfterLoss : kHeadroomRecovery),
                         kLeastHeadroom, 1.0);
  if (congested || queue_ns > tolerance_ns) starting_ = false;

  const double target_ns = headroom_ * (tolerance_ns + limits_.quota_bytes / rate);
  if (queue_ns > target_ns) {
    const double excess = kGain * (queue_ns - target_ns) * rate + (congested ? lost_bytes_ : 0);
    bytes_ -= std::min(excess, bytes_ / 2);
  } else if (was_full_ && starting_) {
    bytes_ *= is_paced() ? 2 : kStartGrowth;
  } else if (was_full_) {
    bytes_ += kGain * (limits_.quota_bytes + kGrowth * bytes_) * (1 - queue_ns / target_ns);
  }
}

void Window::ConsiderTrial(double queue_ns, double round_trip_ns, double tolerance_ns) {
  if (!was_full_) return;
  const double rate = bytes_ / round_trip_ns;
  if (rate >= kFallenRate * usual_rate_ || queue_ns <= tolerance_ns) {
    usual_rate_ += (rate - usual_rate_) / (rate > usual_rate_ ? 8 : 64);
    slow_rounds_ = 0;
    return;
  }
  if (++slow_rounds_ < kSlowRoundsBeforeTrial) return;
  trial_ = Trial{bytes_, queue_ns, kTrialRounds};
  // Enough for a real queue to show, and little enough to do a crowded one no harm.
  bytes_ += std::clamp(usual_rate_ * round_trip_ns - bytes_, limits_.datagram_bytes,
                       std::max(bytes_ / 4, 2 * limits_.datagram_bytes));
  slow_rounds_ = 0;
  usual_rate_ = (usual_rate_ + rate) / 2;
}

void Window::ContinueTrial(double queue_ns) {
  const double added_datagrams = (bytes_ - trial_->bytes_before) / limits_.datagram_bytes;
  const bool unmoved = std::abs(queue_ns - trial_->queue_before_ns) <
                       added_datagrams * Nanoseconds(limits_.datagram_time) / 2;
  if (!unmoved || !was_full_) {
    bytes_ = trial_->bytes_before;
    trial_.reset();
  } else if (--trial_->rounds_left == 0) {
    gauge_.Lengthen(Duration(static_cast<int64_t>(queue_ns)));
    Restart(bytes_);
  }
}

}  // namespace mprud
