// The clock that drives an endpoint on a real device.

#ifndef MPRUD_BACKENDS_OS_CLOCK_H_
#define MPRUD_BACKENDS_OS_CLOCK_H_

#include <chrono>

#include "core/base/units.h"

namespace mprud::os {

inline Time Now() { return Time(std::chrono::steady_clock::now().time_since_epoch()); }

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_CLOCK_H_
