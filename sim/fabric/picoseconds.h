// Time inside the fabric, counted from its creation. A byte lasts 20 ps at 400 Gb/s, so the
// hosts' nanoseconds would be too coarse.

#ifndef MPRUD_SIM_FABRIC_PICOSECONDS_H_
#define MPRUD_SIM_FABRIC_PICOSECONDS_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ratio>

#include "core/base/units.h"

namespace mprud::sim {

using Picoseconds = std::chrono::duration<int64_t, std::pico>;

// A time that never comes: 24 days. A sum of four such times still fits.
inline constexpr Picoseconds kForever = std::chrono::hours(24 * 24);

constexpr Picoseconds ToPicoseconds(Duration time) {
  return std::clamp(time, Duration::zero(), std::chrono::floor<Duration>(kForever));
}

constexpr Duration ToDuration(Picoseconds time) { return std::chrono::floor<Duration>(time); }

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_PICOSECONDS_H_
