// The streams that send from one port at one priority, and when each may add to what waits there.
//
// If each posted its whole window, the port would serve them in long bursts. Receivers would be
// flooded and idle by turns, and near peers would finish long before far ones. So a stream posts a
// small portion, and the next once the port should have sent that. All then advance evenly, and the
// port's queue stays too short to pass for congestion.
//
// Small portions cost the processor more. So they grow whenever it is too late to keep the port
// busy, and shrink while it is in time.

#ifndef MPRUD_CORE_TRANSPORT_SEND_ROTA_H_
#define MPRUD_CORE_TRANSPORT_SEND_ROTA_H_

#include <algorithm>
#include <cstdint>

#include "core/base/units.h"
#include "core/congestion/tuning.h"

namespace mprud {

class Rota {
 public:
  static constexpr double kLeastPortion = 2;  // Chunks.
  static constexpr double kMostPortion = 256;

  bool is_on() const { return members_ > kFewSenders; }
  uint32_t portion() const { return static_cast<uint32_t>(portion_); }

  void Join() { ++members_; }
  void Leave() {
    if (--members_ <= kFewSenders) portion_ = kLeastPortion;
  }

  // A port may be faster than it says. All that it has not finished would take at most so long.
  void OnBacklog(Duration most, Time now) { free_at_ = std::min(free_at_, now + most); }

  // A member that has had to wait is being served. Returns whether that is too late.
  bool OnServed(Duration datagram_time, Time now) {
    const bool is_late = free_at_ <= now;
    if (is_late) {
      portion_ = std::min(2 * portion_, kMostPortion);
    } else if (4 * (free_at_ - now) >= 3 * Lead(datagram_time)) {
      portion_ = std::max(portion_ * (1 - kShrinking / members_), kLeastPortion);
    }
    return is_late;
  }

  // A member has posted what takes `length` to send. Returns when it may post more chunks.
  Time OnSent(Duration length, Duration datagram_time, Time now) {
    free_at_ = std::max(free_at_, now) + length;
    // Segments know no portions, and those of others must not squeeze it out.
    const Duration round = std::max(length, datagram_time * portion()) * members_;
    return std::min(free_at_ - Lead(datagram_time), now + kMostRounds * round);
  }

 private:
  static constexpr int kMostRounds = 3;
  static constexpr double kShrinking = 0.25;  // In a round.

  // So that a member who is the only one with anything to send keeps the port busy too.
  Duration Lead(Duration datagram_time) const { return datagram_time * portion() / 2; }

  uint32_t members_ = 0;
  double portion_ = kLeastPortion;
  Time free_at_ = kAtOnce;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_SEND_ROTA_H_
