// Finds the rate of a long path from its first burst, which the narrowest link spaces out.
//
// Growing a window to a hundred megabytes would take dozens of round trips. This takes one. Each
// report says when it was written and how much had arrived by then.

#ifndef MPRUD_CORE_CONGESTION_TRAIN_H_
#define MPRUD_CORE_CONGESTION_TRAIN_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "core/base/units.h"

namespace mprud {

class Train {
 public:
  // Returns bytes a nanosecond for each stretch of the burst. The highest is right, since a report
  // can only be late. `stamp` is of the peer's clock, and `arrived` counts bytes.
  std::optional<double> OnReport(uint32_t stamp, uint64_t arrived, double datagram_bytes,
                                 Duration round_trip) {
    if (is_over_ || arrived == std::exchange(latest_arrived_, arrived)) return std::nullopt;
    const Duration pause(stamp - std::exchange(latest_stamp_, stamp));
    if (stretches_ > 0 && 2 * pause > round_trip) is_over_ = true;
    if (first_arrived_ == 0 || 2 * pause > round_trip) {
      first_stamp_ = stamp;
      first_arrived_ = arrived;
    }
    const auto bytes = static_cast<double>(arrived - first_arrived_);
    if (bytes < kLeastDatagrams * datagram_bytes) return std::nullopt;
    is_over_ = ++stretches_ == kMostStretches;
    first_arrived_ = arrived;
    return bytes / std::max(stamp - std::exchange(first_stamp_, stamp), 1U);
  }

  void OnLoss() { is_over_ = true; }

 private:
  static constexpr double kLeastDatagrams = 20;
  static constexpr uint8_t kMostStretches = 16;

  uint64_t first_arrived_ = 0;
  uint64_t latest_arrived_ = 0;
  uint32_t first_stamp_ = 0;
  uint32_t latest_stamp_ = 0;
  uint8_t stretches_ = 0;
  bool is_over_ = false;
};

}  // namespace mprud

#endif  // MPRUD_CORE_CONGESTION_TRAIN_H_
