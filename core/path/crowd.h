// How far apart each of many connections must keep its probes.
//
// A connection probes when an answer is late. With thousands of busy connections the probes
// themselves make answers late, and bring on more. So the interval grows with the number of
// connections, and all probes together stay a small part of what the link and the processors can
// do.

#ifndef MPRUD_CORE_PATH_CROWD_H_
#define MPRUD_CORE_PATH_CROWD_H_

#include <algorithm>
#include <cstdint>

#include "core/base/units.h"

namespace mprud {

class Crowd {
 public:
  // `sparse` is the interval at which rounds take a small part of the link, and `jitter` the
  // device's.
  Crowd(Duration sparse, Duration jitter) : sparse_(sparse), jitter_(jitter) {}

  static constexpr uint32_t kHarmless = 4;

  // These probe to repair, which should not take long.
  Duration AmongSenders(uint32_t count) const {
    return Beyond(kHarmlessSenders, count) * sparse_ / 4 + InSoftware(count);
  }

  // These only make sure that they have missed nothing.
  Duration AmongWaiters(uint32_t count) const {
    return Beyond(kHarmless, count) * 4 * sparse_ + 2 * InSoftware(count);
  }

  // A processor is the limit long before a link is.
  Duration InSoftware(uint32_t count) const {
    return Beyond(kHarmless, count) * jitter_ / kRoundsInJitter;
  }

 private:
  static constexpr uint32_t kHarmlessSenders = 128;
  static constexpr int kRoundsInJitter = 8;

  static int64_t Beyond(uint32_t few, uint32_t count) { return std::max(count, few) - few; }

  Duration sparse_;
  Duration jitter_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_CROWD_H_
