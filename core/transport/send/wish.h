// What a sender asks of its receiver: how many slots on each lane, how often to report, and on
// which path.
//
// Only the sender knows its window and which paths work, and only the receiver can post slots. So
// probes carry a numbered wish, until a report confirms that number.

#ifndef MPRUD_CORE_TRANSPORT_SEND_WISH_H_
#define MPRUD_CORE_TRANSPORT_SEND_WISH_H_

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "core/base/sequence.h"
#include "core/base/units.h"
#include "core/wire/format.h"

namespace mprud {

class Wish {
 public:
  Wish(uint32_t first_sequence, uint32_t lanes)
      : number_(WishNumber::First(first_sequence)), confirmed_(number_), slots_(lanes) {}

  uint32_t lanes() const { return static_cast<uint32_t>(slots_.size()); }
  WishNumber number() const { return number_; }
  bool is_confirmed() const { return confirmed_ >= number_; }
  void OnConfirmed(uint32_t number) { confirmed_ = std::max(confirmed_, number_.Nearest(number)); }

  // Something else that probes carry must get through.
  void Renew() { ++number_; }

  // Windows change all the time, so only a marked change makes a new wish. Returns whether it did.
  bool Update(std::span<const uint16_t> slots, uint32_t window, Duration report_delay) {
    const auto is_close = [](int64_t now, int64_t then) {
      return (now == 0) == (then == 0) && 4 * now <= 5 * then + 4 && 5 * now + 5 >= 3 * then;
    };
    // Reports that come sooner than need be do little harm.
    if (std::ranges::equal(slots, slots_, is_close) && is_close(window, window_) &&
        report_delay >= report_delay_ / 2 && report_delay <= 4 * report_delay_) {
      return false;
    }
    std::ranges::copy(slots, slots_.begin());
    window_ = window;
    report_delay_ = report_delay;
    Renew();
    return true;
  }

  // Fills in this part's fields, and returns the bytes that follow them.
  wire::Bytes Describe(wire::Probe& probe) const {
    probe.wish = number_.wire();
    probe.report_delay_ns = static_cast<uint32_t>(report_delay_.count());
    probe.report_every = static_cast<uint8_t>(std::clamp(
        std::max(window_ / kReportsInWindow, std::min(window_ / 2, kWorthReport)), 1U, 64U));
    probe.window = static_cast<uint16_t>(std::min<uint32_t>(window_, UINT16_MAX));
    return is_confirmed() ? wire::Bytes{} : std::as_bytes(std::span(slots_));
  }

 private:
  static constexpr uint32_t kReportsInWindow = 6;
  static constexpr uint32_t kWorthReport = 8;  // Datagrams. A small window waits for half of it.

  WishNumber number_;
  WishNumber confirmed_;
  uint32_t window_ = 0;  // In chunks.
  Duration report_delay_{};
  std::vector<uint16_t> slots_;  // By lane.
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_SEND_WISH_H_
