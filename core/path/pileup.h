// Whether probes have piled up in a queue on the way, so that more would only lengthen it.
//
// A late answer brings on probes. On a link that is far slower than the ports, those and their
// reports make the next answer later still. The sign is that even the newest answer is to an old
// probe. So none is sent while such answers trickle in. A peer that was stopped answers old probes
// too, but all at once, and that earns no pause.

#ifndef MPRUD_CORE_PATH_PILEUP_H_
#define MPRUD_CORE_PATH_PILEUP_H_

#include <algorithm>

#include "core/base/units.h"

namespace mprud {

class Pileup {
 public:
  // No probe should leave before then.
  Time pause_end() const { return pause_end_; }

  // The probe sent at `sent` has come back, and no later data has. No pause exceeds `longest`.
  void OnEcho(Time sent, Duration timeout, Duration longest, Time now) {
    // Copies of a report queue too, but one that merely took a slow path says nothing.
    if (sent < newest_ || (sent == newest_ && pause_end_ == kAtOnce)) return;
    newest_ = sent;
    if (now - sent <= kLateTimeouts * timeout) {
      pause_end_ = kAtOnce;
      return;
    }
    if (sent > pause_end_) since_ = now;
    pause_end_ = now + std::min((now - std::max(sent, since_)) / kPausePart, longest);
  }

 private:
  static constexpr int kLateTimeouts = 4;
  static constexpr int kPausePart = 4;

  Time newest_ = kAtOnce;  // When the newest probe to be answered was sent.
  Time since_;             // When the late answers began.
  Time pause_end_ = kAtOnce;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_PILEUP_H_
