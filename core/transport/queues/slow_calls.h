// How long the device takes over a new Q_Key or address handle, and when the next is worth it.
//
// Such a call stops the whole endpoint, for 10 us on one NIC and 300 us on another. The core has no
// clock, so it asks for another turn at once after a call, and takes the time until then for the
// call's length. A call that can wait is made only for a need that has lasted several times as
// long, and such calls take a small part of all time.

#ifndef MPRUD_CORE_TRANSPORT_QUEUES_SLOW_CALLS_H_
#define MPRUD_CORE_TRANSPORT_QUEUES_SLOW_CALLS_H_

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/base/units.h"

namespace mprud {

class SlowCalls {
 public:
  Duration length() const { return length_; }
  Duration least_spacing() const { return kLeastSpacing * length_; }

  // Whether a turn is due at once.
  bool is_timing() const { return count_ > 0; }

  // Whether a call may be made now. Ask again for as long as it is needed.
  bool Ask(Time now) {
    if (now - kSpacing * length_ > std::exchange(asked_at_, now)) needed_since_ = now;
    return now - kLeastNeed * length_ >= needed_since_ && now - kSpacing * length_ >= called_at_;
  }

  // For a call that a peer's probe asks for, and will ask for again. Those are spaced among
  // themselves: our own rounds may keep step with the peer's, and would always come first.
  bool TakeForPeer(Time now) {
    if (now - kSpacing * length_ < taken_for_peer_at_) return false;
    taken_for_peer_at_ = now;
    return true;
  }

  // For one that is urgent. Without a pause the endpoint would seem silent, and cause more of them.
  bool LeavesTime(Time now) const { return now >= paid_until_; }

  void OnCall(Time now) {
    called_at_ = now;
    paid_until_ = std::max(paid_until_, now) + least_spacing();
    ++count_;
  }

  // A caller that is slow to come back makes a sample too long, and none is ever too short.
  void OnTurn(Time now) {
    if (count_ == 0) [[likely]] {
      return;
    }
    const Duration sample = (now - called_at_) / std::exchange(count_, 0);
    length_ = std::clamp(sample, kShortest, std::min(2 * length_, kLongest));
  }

 private:
  static constexpr int kLeastNeed = 8;
  static constexpr int kSpacing = 25;
  static constexpr int kLeastSpacing = 4;
  static constexpr Duration kShortest = std::chrono::microseconds(5);
  static constexpr Duration kLongest = std::chrono::milliseconds(1);

  Duration length_ = std::chrono::microseconds(100);  // Until one has been timed.
  Time called_at_ = kAtOnce;
  Time taken_for_peer_at_ = kAtOnce;
  Time paid_until_ = kAtOnce;
  Time asked_at_ = kAtOnce;
  Time needed_since_ = kAtOnce;
  int count_ = 0;  // Calls since the last turn began.
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_QUEUES_SLOW_CALLS_H_
