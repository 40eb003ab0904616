// Decides when a loop that spins offers its core to other threads.
//
// A peer that shares the core cannot answer until it is offered. A peer on a core of its own is
// only late now and then, and an offer may then cost a whole time slice. So each wait that ends
// with the core kept earns the next ones some patience, and losing the core takes all of that away.

#ifndef MPRUD_FRONTENDS_C_COURTESY_H_
#define MPRUD_FRONTENDS_C_COURTESY_H_

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/base/units.h"

namespace mprud::library {

class Courtesy {
 public:
  static constexpr Duration kLeastPatience = std::chrono::microseconds(20);
  static constexpr Duration kMostPatience = std::chrono::milliseconds(1);
  static constexpr Duration kEarned = std::chrono::microseconds(4);

  // A turn that comes so long after an offer shows that another thread has taken it.
  static constexpr Duration kAbsence = std::chrono::microseconds(10);

  void OnTurn(Time now, bool had_events) {
    if (std::exchange(has_offered_, false) && now - turned_at_ >= kAbsence) {
      patience_ = kLeastPatience;
      has_lost_core_ = true;
    }
    if (had_events) {
      const bool has_waited = turned_at_ != busy_at_;
      if (has_waited && !has_lost_core_) patience_ = std::min(patience_ + kEarned, kMostPatience);
      has_lost_core_ = false;
      busy_at_ = now;
    }
    turned_at_ = now;
  }

  // The last turn has moved data, though that made no event.
  void OnWork() { busy_at_ = turned_at_; }

  // Between turns.
  bool Offers() { return has_offered_ = idle() >= patience_; }

  // Whether it is too soon even to look for such work. Most waits are over by then.
  bool is_early() const { return idle() <= std::min(patience_ - kLeastPatience, kLeastPatience); }

  Time turned_at() const { return turned_at_; }

 private:
  Duration idle() const { return turned_at_ - busy_at_; }

  Time turned_at_;
  Time busy_at_;
  Duration patience_ = kLeastPatience;
  bool has_offered_ = false;
  bool has_lost_core_ = false;  // In this wait.
};

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_COURTESY_H_
