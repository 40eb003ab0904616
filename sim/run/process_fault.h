// When a `pause` or a `restart` begins and ends.

#ifndef MPRUD_SIM_RUN_PROCESS_FAULT_H_
#define MPRUD_SIM_RUN_PROCESS_FAULT_H_

#include <functional>

#include "core/base/units.h"
#include "sim/fabric/fabric.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

// A fault from time 0 is applied at once: it must strike before the first turn, which may be
// scheduled already.
inline void ScheduleProcessFault(Fabric& fabric, const FaultSpec& fault,
                                 const std::function<void(bool begins)>& apply) {
  if (fault.at == Duration::zero()) {
    apply(true);
  } else {
    fabric.Schedule(fabric.origin() + fault.at, [apply] { apply(true); });
  }
  if (fault.until) fabric.Schedule(fabric.origin() + *fault.until, [apply] { apply(false); });
}

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_PROCESS_FAULT_H_
