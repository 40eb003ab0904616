// Simulated time, as a NIC reads it. It never goes backwards.

#ifndef MPRUD_SIM_NIC_CLOCK_H_
#define MPRUD_SIM_NIC_CLOCK_H_

#include "core/base/units.h"

namespace mprud::sim {

class Clock {
 public:
  virtual ~Clock() = default;

  virtual Time now() const = 0;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_CLOCK_H_
