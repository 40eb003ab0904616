// Whether one path carries datagrams from here to the peer. The way back is not its concern.
//
// A dead path and a stopped peer look alike, and only the first calls for sending again. So a path
// whose datagrams are overdue is at first only suspect: it gets a probe, and no more data. It is
// declared down once the peer has confirmed something that was sent later on another path. A path
// that is down is probed until one of those probes is confirmed.

#ifndef MPRUD_CORE_PATH_HEALTH_H_
#define MPRUD_CORE_PATH_HEALTH_H_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/base/units.h"

namespace mprud {

// Counts the occasions in a row on which a path lost data, and delivered nothing as long.
class LossStreak {
 public:
  // Returns whether the streak is too long for chance.
  bool OnLoss(uint32_t bytes, Time now) {
    longest_bytes_ = std::max(longest_bytes_, bytes);
    if (std::exchange(last_, now) != now) ++length_;
    return length_ >= kTooLong;
  }
  void OnArrival(uint32_t bytes) {
    if (bytes >= longest_bytes_ / 2) length_ = longest_bytes_ = 0;
  }

 private:
  static constexpr uint32_t kTooLong = 6;

  Time last_ = kNever;
  uint32_t length_ = 0;
  uint32_t longest_bytes_ = 0;
};

class Health {
 public:
  enum class State : uint8_t { kUp, kSuspect, kDown };

  struct Actions {
    bool probe = false;
    bool is_outrun = false;  // The peer has heard what was sent well after this path's data.
    bool relabel = false;    // Try another flow label, before probing.
  };

  State state() const { return state_; }

  void OnSent(Time now, Duration timeout) {
    if (state_ == State::kUp && deadline_ == kNever) deadline_ = now + timeout;
  }

  // Data has arrived over this path.
  void OnArrival(bool more_in_flight, Time now, Duration timeout) {
    strikes_ = 0;
    if (state_ == State::kDown) return;  // It was sent before that.
    if (state_ == State::kUp) return Clear(more_in_flight, now, timeout);
    // This may be late news from before the path died: it buys time, but only an echo clears it.
    if (deadline_ != kNever) deadline_ = now + timeout;
  }

  // The probe sent at `sent` has arrived.
  void OnEcho(Time sent, bool more_in_flight, Time now, Duration timeout);

  // Something sent at `sent` has arrived over any path.
  void OnPeerHeard(Time sent, Time now);

  // There is other cause to think that it has died.
  void Doubt(Time now) {
    if (state_ == State::kUp) deadline_ = now;
  }

  // The local port has failed, or has come back.
  void Fail(Time now);
  void ProbeAtOnce();

  // It carries probes but not data, so it is down for a while whatever they say.
  void Shun(Time now, Duration timeout);

  // The path takes a new route, of which earlier probes say nothing.
  void OnRelabelled(Time now);

  Time deadline() const { return deadline_; }
  // While it is down, its probes back off to `sparse` at least.
  Actions OnDeadline(Time now, Duration timeout, Duration sparse = {});

 private:
  void Clear(bool more_in_flight, Time now, Duration timeout) {
    state_ = State::kUp;
    deadline_ = more_in_flight ? now + timeout : kNever;
  }

  State state_ = State::kUp;
  Time deadline_ = kNever;
  Time since_;            // When it became suspect or went down.
  uint32_t probes_ = 0;   // Since then.
  uint32_t strikes_ = 0;  // Times it went down with no data arriving in between.
  bool others_heard_ = false;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_HEALTH_H_
