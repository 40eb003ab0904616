// The faults that began during a run, as a chart marks them. Faults that differ only in their
// target are one mark.

#ifndef MPRUD_SIM_PAGE_FAULT_MARKS_H_
#define MPRUD_SIM_PAGE_FAULT_MARKS_H_

#include <optional>
#include <string>
#include <vector>

#include "core/base/units.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

struct FaultMark {
  Duration at{};
  std::optional<Duration> until;
  std::string label;  // Such as "loss 2%: leaf0-spine*".
};

// In order of time.
std::vector<FaultMark> MarkFaults(const std::vector<FaultSpec>& faults, Duration end);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_PAGE_FAULT_MARKS_H_
