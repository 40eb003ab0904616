// Whether a stream's reports would come sooner by another path.
//
// Among many paths each report is also sent on a spare one, in turn. Only one path's reports are
// certain to come, so a slow link under it would hold up everything whenever the spare is slow too.

#ifndef MPRUD_CORE_PATH_REPLY_CHOICE_H_
#define MPRUD_CORE_PATH_REPLY_CHOICE_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "core/base/units.h"

namespace mprud {

// Delays are one-way, in nanoseconds modulo 2^32.
class ReplyChoice {
 public:
  void OnSpare(uint32_t path, uint32_t delay) {
    spare_ = static_cast<uint8_t>(path);
    spare_delay_ = delay;
  }

  // Returns a better path, once the usual one has mostly been later by more than `margin`.
  std::optional<uint32_t> OnUsual(uint32_t delay, Duration margin) {
    const std::optional<uint32_t> spare = std::exchange(spare_, std::nullopt);
    if (!spare) return std::nullopt;
    const bool is_late = Duration(static_cast<int32_t>(delay - spare_delay_)) > margin;
    lost_ = static_cast<uint8_t>(is_late ? lost_ + 1 : std::max(lost_ - 1, 0));
    if (lost_ < kRacesToLose) return std::nullopt;
    lost_ = 0;
    return spare;
  }

 private:
  static constexpr int kRacesToLose = 8;

  uint32_t spare_delay_ = 0;
  std::optional<uint8_t> spare_;
  uint8_t lost_ = 0;  // Less those that it has won since.
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_REPLY_CHOICE_H_
