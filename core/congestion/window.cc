#include "core/congestion/window.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/congestion/tuning.h"
#include "core/wire/format.h"

namespace mprud {
namespace {

// In datagrams.
constexpr double kLeast = 1.0 / 64;
constexpr double kLeastFirst = 16;
constexpr double kMostFirst = 512;

constexpr int kLongestQueue = 32;

constexpr uint32_t kMostCutPauses = 24;
constexpr double kFirstRoundTrips = 2;

constexpr double kDamp = 2;

// A burst spreads out less than others' traffic would make it, if it lasted.
constexpr double kPartOfCapacity = 0.85;

// Times its share of a receiver, for one of several senders on a port. With many paths those take
// the port in rotation, which holds back more than the window does.
constexpr int kOverShare = 2;
constexpr int kOverShareOfMany = 3;

constexpr double kCrowdMemory = 16;  // Round trips.

}  // namespace

Window::Window(const ControllerSetting& setting, std::unique_ptr<Controller> controller)
    : setting_(setting),
      controller_(std::move(controller)),
      bytes_(kLeastFirst * setting.datagram_bytes),
      pacer_(setting.datagram_bytes),
      link_bytes_(bytes_) {}

void Window::Start(uint32_t datagrams_in_round_trip) {
  const double datagrams = kFirstRoundTrips * datagrams_in_round_trip;
  link_bytes_ = std::clamp(datagrams, kLeastFirst, kMostFirst) * setting_.datagram_bytes;
  Set(link_bytes_ / crowd_);
}

void Window::OnCapacity(double bytes) {
  link_bytes_ = std::max(link_bytes_, bytes);
  if (kPartOfCapacity * bytes / crowd_ <= bytes_) return;
  was_measured_ = true;
  Set(kPartOfCapacity * bytes / crowd_);
}

void Window::OnSenders(uint32_t senders, uint32_t here) {
  const bool shares_port = here > kFewSenders;
  // Those here may be waiting for their receivers, or have little to send.
  const auto most_here =
      static_cast<uint32_t>(link_bytes_ / (kLeastUnpaced * setting_.datagram_bytes));
  senders = std::max({senders, shares_port ? std::min(here, most_here) : 0, 1U});
  if (senders == senders_) return;
  if (senders > crowd_) {
    crowd_ = senders;
    const int over_share = setting_.paths > kManyPaths ? kOverShareOfMany : kOverShare;
    Set(std::min(bytes_, link_bytes_ * (shares_port ? over_share : 1) / senders));
  } else if (senders < senders_ && bytes_ < setting_.datagram_bytes && senders_ >= crowd_ * 0.9) {
    Set(bytes_ * senders_ / senders);
    crowd_ = senders;
  }
  // The last of a crowd would otherwise end at the crowd's pace, and everybody waits for them.
  if (senders < senders_) Set(std::max(bytes_, std::min(bytes_ * senders_, link_bytes_) / senders));
  if (3 * senders <= 2 * senders_) controller_->OnMoreRoom();
  senders_ = senders;
}

void Window::OnFeedback(Feedback feedback, Time since) {
  feedback.bytes = std::min(feedback.bytes, bytes_);
  feedback.lost_bytes = std::min(feedback.lost_bytes, feedback.bytes);
  feedback.senders = std::max(feedback.senders, senders_);
  feedback.was_full = full_at_ >= since;
  feedback.was_measured = std::exchange(was_measured_, false);
  crowd_ = std::max<double>(senders_, crowd_ * (1 - feedback.bytes / bytes_ / kCrowdMemory));
  // Below one datagram, a change acts for many round trips before the next feedback.
  const double damping = std::clamp(bytes_ / setting_.datagram_bytes / kDamp, 1.0 / 16, 1.0);
  Set(bytes_ + damping * (controller_->Adjust(bytes_, feedback) - bytes_));
  if (senders_ == 1 && feedback.was_full) link_bytes_ = std::max(link_bytes_, bytes_);
  least_round_trip_ = feedback.least_round_trip;
}

void Window::Pace(uint64_t in_flight, Duration round_trip, Time now) {
  if (static_cast<double>(in_flight) >= bytes_) return;
  const double whole = std::floor(bytes_ / setting_.datagram_bytes);
  const double fraction = std::max(bytes_ / setting_.datagram_bytes - whole, kLeast);
  // A stalled peer or a first burst must not be multiplied into a long silence.
  const Duration longest = 2 * least_round_trip_ + kLongestQueue * setting_.datagram_time;
  pace_ns_ += (Nanoseconds(std::min(round_trip, longest)) - pace_ns_) / (pace_ns_ > 0 ? 16 : 1);
  // Short datagrams overshoot by little, and owe as little.
  const double owed =
      std::min(1 - fraction, std::exchange(overshoot_, 0) / setting_.datagram_bytes);
  const Duration pause(static_cast<int64_t>(pace_ns_ / (whole + 1) * owed / fraction));
  // No news comes during a pause, and the other senders may have finished meanwhile. So it lasts
  // no longer than they need for a datagram each, unless that has proved too short again and again.
  const Duration most = (longest + senders_ * setting_.datagram_time) * (1 << cut_pauses_ / 4);
  if (pause > most) cut_pauses_ = std::min(cut_pauses_ + 1, kMostCutPauses);
  if (pause < most / 2 && cut_pauses_ > 0) --cut_pauses_;
  paced_until_ = now + std::min(pause, most);
}

void Window::Set(double bytes) {
  // Written so that a controller's NaN gives the least.
  bytes_ = std::min(std::max(kLeast * setting_.datagram_bytes, bytes),
                    wire::ChunkSet::kSpan * setting_.datagram_bytes);
  pacer_.Set(bytes_,
             bytes_ < kLeastFirst * setting_.datagram_bytes ? Duration::zero() : spread_over_);
}

}  // namespace mprud
