// Reads scenario files. What comes back is fully checked: every host exists, every fault hits
// something, and every number is in range. Nothing ambiguous is guessed at.
//
// An error has the code kInvalidArgument and reads "FILE:LINE: cause", or
// "FILE: --set KEY=VALUE: cause" when an override is to blame. FILE may be one that the scenario
// names.

#ifndef MPRUD_SIM_SCENARIO_READER_H_
#define MPRUD_SIM_SCENARIO_READER_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

// A scenario that only gives an application its network may leave the workload out.
enum class WorkloadIs : uint8_t { kRequired, kOptional };

// Each override is the KEY=VALUE of one --set. They apply in order, before anything is checked.
Result<Scenario> ReadScenarioFile(const std::string& path,
                                  std::span<const std::string> overrides = {},
                                  WorkloadIs workload = WorkloadIs::kRequired);

// The same for a file's bytes. `file_name` is for messages, and for the paths in it to count from.
Result<Scenario> ReadScenarioText(std::string_view bytes, std::string_view file_name,
                                  std::span<const std::string> overrides = {},
                                  WorkloadIs workload = WorkloadIs::kRequired);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_READER_H_
