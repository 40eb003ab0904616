// Refuses a workload that would not fit this machine, before the kernel kills it halfway.

#ifndef MPRUD_SIM_RUN_MEMORY_BUDGET_H_
#define MPRUD_SIM_RUN_MEMORY_BUDGET_H_

#include <cstdint>
#include <memory>

#include "core/base/result.h"
#include "sim/check/poisoned_memory.h"

namespace mprud::sim {

class Cast;

// What this machine can spare for a run.
uint64_t UsableBytes();

// The buffers of the flows that are under way. A flow claims its own before it touches them.
class BufferBudget {
 public:
  explicit BufferBudget(uint64_t usable_bytes) : usable_bytes_(usable_bytes) {}

  // Whether they fit. If not, status() says so from then on.
  bool Claim(uint32_t flow, uint64_t bytes);
  void Release(uint64_t bytes) { claimed_bytes_ -= bytes; }

  uint64_t usable_bytes() const { return usable_bytes_; }
  const Status& status() const { return status_; }

 private:
  uint64_t usable_bytes_;
  uint64_t claimed_bytes_ = 0;
  Status status_;
};

// The memory for the buffers of all flows that are not hollow. Only flows under
// way take memory, so it fails only if those that start together do not fit.
Result<std::unique_ptr<PoisonedMemory>> BudgetBuffers(const Cast& cast, uint64_t usable_bytes);

// Fails if the process has grown to all that the machine can spare.
Status CheckMemoryInUse();

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_MEMORY_BUDGET_H_
