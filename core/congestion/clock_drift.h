// Corrects one-way delays for the drift between two hosts' clocks.
//
// Queues are measured as growth in one-way delay, and two clocks that differ by 200 ppm would fake
// 200 us of queue each second. Drift that lengthens the delay one way shortens it as much the other
// way. Reports are small and seldom queue, so the least delay that they see tracks the drift. If
// they do queue, the correction is no faster than a clock can drift, and errs towards slowing down.

#ifndef MPRUD_CORE_CONGESTION_CLOCK_DRIFT_H_
#define MPRUD_CORE_CONGESTION_CLOCK_DRIFT_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include "core/base/units.h"

namespace mprud {

class ClockDrift {
 public:
  // To be added to a delay from here to the peer.
  Duration correction() const { return correction_; }

  // `delay` is a report's arrival here less the peer's stamp on it, modulo 2^32 ns.
  void OnReport(uint32_t path, uint32_t delay, Time now) {
    if (path != path_ || epoch_start_ == kNever) {
      // Another path has another length, so measuring starts again from the present correction.
      path_ = path;
      reference_.reset();
      BeginEpoch(delay, now);
    }
    if (static_cast<int32_t>(delay - least_) < 0) least_ = delay;
    if (now - epoch_start_ < kEpoch) return;

    const uint32_t level = least_ - static_cast<uint32_t>(correction_.count());
    if (!reference_) reference_ = level;
    const Duration most = (now - epoch_start_) / kSlowestPart;
    const Duration error(static_cast<int32_t>(level - *reference_));

    // No clock falls so far behind. The route has changed its length.
    epochs_astray_ = std::chrono::abs(error) > kMostAstray * most ? epochs_astray_ + 1 : 0;
    if (epochs_astray_ == 0) correction_ += std::clamp(error, -most, most);
    if (epochs_astray_ >= kEpochsToSettle) reference_ = level;
    BeginEpoch(delay, now);
  }

 private:
  static constexpr Duration kEpoch = std::chrono::milliseconds(5);
  static constexpr int kMostAstray = 3;
  static constexpr uint32_t kEpochsToSettle = 2;
  static constexpr int kSlowestPart = 4000;  // 250 ppm; two Ethernet clocks may differ by 200.

  void BeginEpoch(uint32_t delay, Time now) {
    epoch_start_ = now;
    least_ = delay;
  }

  Duration correction_{};
  Time epoch_start_ = kNever;
  std::optional<uint32_t> reference_;
  uint32_t least_ = 0;
  uint32_t epochs_astray_ = 0;
  uint32_t path_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_CONGESTION_CLOCK_DRIFT_H_
