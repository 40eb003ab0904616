// Spreads the window of a long path over its round trip.
//
// Reports free the window in lumps. Sent as they come, those would queue at the narrowest link
// while it is idle for the rest of the round trip, and the controller would take that for
// congestion.

#ifndef MPRUD_CORE_CONGESTION_PACER_H_
#define MPRUD_CORE_CONGESTION_PACER_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "core/base/units.h"

namespace mprud {

class Pacer {
 public:
  explicit Pacer(double datagram_bytes) : datagram_bytes_(datagram_bytes) {}

  // A zero `round_trip` turns it off.
  void Set(double window_bytes, Duration round_trip) {
    round_trip_ = round_trip;
    if (!is_on()) return;
    rate_ = kHaste * window_bytes / Nanoseconds(round_trip);
    lead_ = std::max(kLeastLead, TimeOf(2 * datagram_bytes_));
  }
  bool is_on() const { return round_trip_ > Duration::zero(); }

  // Bytes that may leave now.
  double Room(uint64_t in_flight, Time now) const {
    return Nanoseconds(now + lead_ - Start(in_flight, now)) * rate_;
  }

  void OnSent(uint32_t bytes, uint64_t in_flight_before, Time now) {
    due_ = Start(in_flight_before, now) + TimeOf(bytes);
    sent_at_ = now;
  }

  // After all that may leave has left. Returns when more may.
  Time EndTurn(bool window_has_room, Time now) {
    is_waiting_ = window_has_room && due_ > now + lead_ / 2;
    return is_waiting_ ? due_ - lead_ / 2 : kNever;
  }

 private:
  static constexpr Duration kLeastLead = std::chrono::microseconds(2);
  static constexpr double kHaste = 1.1;      // So that the window is what holds the rate down.
  static constexpr double kFirstBurst = 64;  // Datagrams.

  Duration TimeOf(double bytes) const { return Duration(static_cast<int64_t>(bytes / rate_) + 1); }

  // A short message leaves at once, and a caller that comes back late may catch up.
  Time Start(uint64_t in_flight, Time now) const {
    if (now == sent_at_) return due_;
    Duration credit = is_waiting_ ? round_trip_ / 4 : Duration::zero();
    if (in_flight <= static_cast<uint64_t>(datagram_bytes_)) {
      credit = TimeOf(kFirstBurst * datagram_bytes_);
    }
    return std::max(due_, now - credit);
  }

  double datagram_bytes_;
  Duration round_trip_{};
  double rate_ = 1;  // Bytes a nanosecond.
  Duration lead_{};  // By which a datagram may be early.
  Time due_{};       // Of the next datagram.
  Time sent_at_ = kNever;
  bool is_waiting_ = false;
};

}  // namespace mprud

#endif  // MPRUD_CORE_CONGESTION_PACER_H_
