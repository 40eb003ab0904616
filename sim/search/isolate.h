// Runs jobs in worker processes, one at a time in each, since ns-3 has one simulator for a process.
// A job that crashes or hangs is only a result, and a new worker takes up the rest. Workers last,
// because a small simulation takes less time than a new process takes to touch its memory.

#ifndef MPRUD_SIM_SEARCH_ISOLATE_H_
#define MPRUD_SIM_SEARCH_ISOLATE_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "core/base/result.h"

namespace mprud::sim {

struct JobResult {
  enum class End : uint8_t { kReturned, kCrashed, kHung };

  End end = End::kReturned;
  std::string text;  // What the job returned, or how its process ended.
};

using IsolatedJob = std::function<std::string(uint64_t)>;
using OnResult = std::function<void(uint64_t, JobResult)>;

struct Isolation {
  uint32_t workers = 1;

  // For each job. It is of processor time, so that a busy machine fails none.
  std::optional<std::chrono::seconds> time_limit;
};

// A worker that exits with this has run out of memory.
inline constexpr int kWorkerOutOfMemory = 99;

// The cores that this process may use.
uint32_t CountCores();

// Runs job(first) to job(last), both included, and hands over each result as it comes. The caller
// must have no other thread. Fails if the system refuses a process.
Status RunIsolated(uint64_t first, uint64_t last, const Isolation& isolation,
                   const IsolatedJob& job, const OnResult& on_result);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SEARCH_ISOLATE_H_
