// Runs jobs in processes of their own, several at a time. ns-3 has one simulator for a process;
// and so no job can affect another, and one that crashes or hangs is only a result.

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

struct Isolation {
  uint32_t workers = 1;

  // Of processor time, so that a busy machine fails no job. One that merely waits gets ten times
  // it.
  std::optional<std::chrono::seconds> time_limit;
};

// The cores that this process may use.
uint32_t CountCores();

// Runs job(first) to job(last), both included, and hands over each result as it comes. The caller
// must have no other thread. Fails if the system refuses a process.
Status RunIsolated(uint64_t first, uint64_t last, const Isolation& isolation,
                   const std::function<std::string(uint64_t)>& job,
                   const std::function<void(uint64_t, JobResult)>& on_result);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SEARCH_ISOLATE_H_
