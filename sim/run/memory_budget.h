// Refuses a workload whose buffers would not fit this machine, before the kernel kills it halfway.

#ifndef MPRUD_SIM_RUN_MEMORY_BUDGET_H_
#define MPRUD_SIM_RUN_MEMORY_BUDGET_H_

#include <span>

#include "core/base/result.h"
#include "sim/scenario/scenario.h"
#include "tools/measure/content.h"

namespace mprud::sim {

// `contents` has one entry for each flow of `workload`.
Status CheckMemoryBudget(std::span<const FlowSpec> workload, std::span<Content* const> contents);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_MEMORY_BUDGET_H_
