// Steers the window towards a small standing queue: a tolerance in time, plus a quota in bytes.
//
// Connections behind one bottleneck see one delay, so each keeps its quota there, and their rates
// are equal whatever their round trips. A receiver's senders share a quota among them, so the
// queue does not grow with an incast. ECN marks count as more delay. Loss with no queue is not
// congestion; loss with one lowers the target, which suits a shallow buffer, and so do marks on
// everything.

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/congestion/controller.h"
#include "core/congestion/tuning.h"

namespace mprud {
namespace {

// In datagrams, of at least this size: small ones must not make the queue too short to measure.
constexpr double kLeastUnitBytes = 4096;
constexpr double kQuotaOfReceiver = 32;

constexpr double kPriceOfMarks = 16;

constexpr double kMostWant = 9;
constexpr double kNearPort = 0.8;
constexpr double kUntroubled = 0.002;  // The part that is marked or lost.
constexpr double kStartGrowth = 0.5;

constexpr double kAllMarked = 0.99;  // The queue is past the end of the marking range.
constexpr double kHeadroomLoss = 0.15;
constexpr double kHeadroomRecovery = 0.02;
constexpr double kLeastHeadroom = 1.0 / 16;

// Datagrams sprayed over many paths meet at random at every hop, and need about so many queued in
// all to keep those links busy.
constexpr double kSprayedQueue = 20;
constexpr double kMostToleranceNs = 10'000;
constexpr double kMostToleranceOfFewNs = 3'000;

// An excess is worked off as if the round trip were at most so many times the queue. Otherwise a
// far flow would hardly give way to a near one.
constexpr double kLongestToYield = 8;

// Growth that has just met a queue overshoots the target about so many times in a round trip.
constexpr double kGentlestOvershoot = 4;

// Loss counts as overflow only above either of these, since links also lose datagrams at random.
constexpr double kMarkedOfOverflow = 0.1;
constexpr double kLostOfOverflow = 0.025;
constexpr double kLossMemory = 256;  // Datagrams, at least.

class QueueController final : public Controller {
 public:
  explicit QueueController(const ControllerSetting& setting)
      : setting_(setting), unit_(std::max(1.0, kLeastUnitBytes / setting.datagram_bytes)) {}

  double Adjust(double window, const Feedback& feedback) override;
  void OnMoreRoom() override { starting_ = true; }

 private:
  double Quota(const Feedback& feedback) const;
  double ToleranceNs(const Feedback& feedback) const;

  ControllerSetting setting_;
  double unit_;  // In datagrams.
  double growth_ = kGrowth;
  double marked_ = 0;
  double lost_ = 0;
  double headroom_ = 1;  // The part of the target that loss has left.
  bool starting_ = true;
};

double QueueController::Quota(const Feedback& feedback) const {
  const double datagrams = std::min(kQuotaDatagrams, kQuotaOfReceiver / feedback.senders);
  return std::max(
      datagrams * unit_ * setting_.datagram_bytes,
      Batch(setting_.batch_bytes, setting_.datagram_bytes, feedback.rate) / feedback.senders);
}

// It must not depend on the round trip, since the most tolerant connection takes a shared link. A
// receiver's senders share it, unless they wait as much for their own ports. A connection that has
// lost its rate puts up with more.
double QueueController::ToleranceNs(const Feedback& feedback) const {
  const double line_rate = setting_.datagram_bytes / Nanoseconds(setting_.datagram_time);

  // At the port's own rate, alone or with others, the queue is likely to be in the port, where it
  // harms nobody.
  const bool is_at_port = feedback.senders_here > kFewSenders ||
                          (feedback.senders == 1 && feedback.rate > kNearPort * line_rate &&
                           marked_ + lost_ < kUntroubled);
  const double want =
      is_at_port ? kMostWant
                 : std::clamp(line_rate / feedback.senders / feedback.rate, 1.0, kMostWant);
  const double in_hardware =
      std::min(kSprayedQueue * unit_ * Nanoseconds(setting_.datagram_time),
               setting_.paths > kManyPaths ? kMostToleranceNs : kMostToleranceOfFewNs);
  const double alone =
      setting_.batch_bytes > 0 ? Nanoseconds(Tolerance(feedback.least_round_trip)) : in_hardware;
  return alone * std::sqrt(want) * std::max(feedback.senders_here, 1U) / feedback.senders;
}

double QueueController::Adjust(double window, const Feedback& feedback) {
  const double part = feedback.bytes / window;
  const double queue_ns = Nanoseconds(feedback.queue);
  const double tolerance_ns = ToleranceNs(feedback);
  const double quota = Quota(feedback);
  marked_ +=
      std::min(part, feedback.bytes / (8 * setting_.datagram_bytes)) * (feedback.marked - marked_);
  const double price_ns =
      queue_ns + marked_ * kPriceOfMarks * unit_ * Nanoseconds(setting_.datagram_time);

  lost_ += std::min(part / 4, feedback.bytes / (kLossMemory * setting_.datagram_bytes)) *
           (feedback.lost_bytes / feedback.bytes - lost_);
  const bool overflowed = feedback.lost_bytes > 0 &&
                          (marked_ > kMarkedOfOverflow || lost_ > kLostOfOverflow) &&
                          (price_ns > Nanoseconds(Tolerance(feedback.least_round_trip)) / 2 ||
                           price_ns * feedback.rate > 4 * setting_.datagram_bytes);
  headroom_ *=
      overflowed || marked_ > kAllMarked ? 1 - kHeadroomLoss * part : 1 + kHeadroomRecovery * part;
  headroom_ = std::clamp(headroom_, kLeastHeadroom, 1.0);
  const double target_ns = headroom_ * (tolerance_ns + quota / feedback.rate);
  if (overflowed || feedback.was_measured || price_ns > std::max(tolerance_ns, target_ns / 2)) {
    starting_ = false;
  }

  // On a long path, a step that overshoots by a few times the target is a small part of the window.
  const double gentlest = kGentlestOvershoot * (tolerance_ns + quota / feedback.rate) /
                          Nanoseconds(feedback.least_round_trip);
  growth_ = std::min(price_ns > target_ns ? gentlest : growth_ * (1 + part), kGrowth);

  if (price_ns > target_ns) {
    const double excess = kGain * (price_ns - target_ns) /
                          std::min(Nanoseconds(feedback.round_trip), kLongestToYield * price_ns);
    return window - std::min(excess * feedback.bytes + (overflowed ? feedback.lost_bytes : 0),
                             feedback.bytes / 2);
  }
  if (!feedback.was_full) return window;
  if (starting_) return window + kStartGrowth * feedback.bytes;
  const double step = std::min(quota, window) + growth_ * window;
  return window + part * kGain * step * (1 - price_ns / target_ns);
}

}  // namespace

std::unique_ptr<Controller> MakeQueueController(const ControllerSetting& setting) {
  return std::make_unique<QueueController>(setting);
}

}  // namespace mprud
