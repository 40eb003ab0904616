// Runs a scenario for each combination of the values of some keys, in worker processes.

#ifndef MPRUD_SIM_SWEEP_SWEEP_H_
#define MPRUD_SIM_SWEEP_SWEEP_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "sim/report/sweep_report.h"

namespace mprud::sim {

struct SweepOptions {
  std::string file;
  std::vector<std::string> overrides;  // For every run, before the values that vary.
  // Each is KEY=A,B,... A comma in brackets or quotes parts nothing.
  std::vector<std::string> variations;
  std::vector<std::string> metrics;  // To show. If empty, those that suit the workload.
  bool own_ground = false;
  uint32_t workers = 1;
  std::function<void(uint64_t done, uint64_t all)> on_progress;  // May be empty.
};

// Every combination is read before any runs, and one that is refused fails it as kInvalidArgument.
// What goes wrong in a run is part of the report, which does not depend on the number of workers.
Result<SweepReport> Sweep(const SweepOptions& options);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SWEEP_SWEEP_H_
