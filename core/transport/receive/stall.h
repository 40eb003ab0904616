// When a connection that keeps others waiting has stood still for too long.
//
// A client that dies in mid-write would hold its range until the peer timeout, which is minutes. So
// after some milliseconds with no arrival its connection yields its claims. What it had begun must
// then be sent again, so each time in a row it gets twice as long, and a peer that is only slow
// finishes in the end.

#ifndef MPRUD_CORE_TRANSPORT_RECEIVE_STALL_H_
#define MPRUD_CORE_TRANSPORT_RECEIVE_STALL_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "core/base/units.h"

namespace mprud {

class Stall {
 public:
  static constexpr Duration kLeastPatience = std::chrono::milliseconds(2);

  struct Status {
    uint64_t progress;   // Changes with every arrival,
    uint64_t completed;  // and with every operation of the peer's that ends.
    Duration timeout;    // Of an answer.
    Duration jitter;     // Of the device.
  };

  // When it will have stood still for too long. Called in every turn while it is in the way.
  Time Watch(const Status& status, Time now) {
    if (std::exchange(completed_, status.completed) != status.completed) yields_ = 0;
    if (std::exchange(progress_, status.progress) != status.progress || since_ == kNever) {
      since_ = now;
    }
    const Duration first = kLeastPatience + kTimeouts * status.timeout + 2 * status.jitter;
    return since_ + first * (1 << yields_);
  }

  void Reset() { since_ = kNever; }

  void OnYield() {
    Reset();
    yields_ = std::min(yields_ + 1, kMostDoublings);
  }

 private:
  static constexpr int kTimeouts = 4;
  static constexpr uint32_t kMostDoublings = 16;

  Time since_ = kNever;
  uint64_t progress_ = 0;
  uint64_t completed_ = 0;
  uint32_t yields_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_RECEIVE_STALL_H_
