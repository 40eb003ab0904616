// Refuses a workload that would not fit this machine, before the kernel kills it halfway.

#ifndef MPRUD_SIM_RUN_MEMORY_BUDGET_H_
#define MPRUD_SIM_RUN_MEMORY_BUDGET_H_

#include <memory>
#include <span>

#include "core/base/result.h"
#include "sim/check/poisoned_memory.h"
#include "sim/scenario/scenario.h"
#include "tools/measure/content.h"

namespace mprud::sim {

// The memory for all flows' buffers. Only flows under way take memory, so it fails only if those
// that start together do not fit. `contents` has one entry for each flow of `workload`.
Result<std::unique_ptr<PoisonedMemory>> BudgetBuffers(std::span<const FlowSpec> workload,
                                                      std::span<Content* const> contents);

// Fails if the process has grown to all that the machine can spare.
Status CheckMemoryInUse();

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_MEMORY_BUDGET_H_
