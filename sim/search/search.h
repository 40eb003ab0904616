// Tries the random scenario of each seed in a range, and shrinks those that fail.

#ifndef MPRUD_SIM_SEARCH_SEARCH_H_
#define MPRUD_SIM_SEARCH_SEARCH_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "core/base/rare_paths.h"
#include "core/base/result.h"
#include "sim/report/report.h"
#include "sim/report/search_report.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

struct SearchProgress {
  uint64_t runs = 0;
  uint64_t failures = 0;
  uint64_t shrunk = 0;
};

struct Verdict {
  std::optional<Failure> failure;  // The first thing wrong.
  RarePathCounts rare;
};

Verdict TryScenario(const Scenario& scenario);

struct SearchOptions {
  uint64_t first_seed = 0;
  uint64_t last_seed = 0;  // Included.
  uint32_t workers = 1;
  bool shrink = true;

  // Gets a file for each failure, and is made if need be. May be empty.
  std::string folder;

  // A trial that takes more processor time has hung.
  std::chrono::seconds time_limit{30};

  // Called in the workers' processes.
  std::function<Verdict(const Scenario&)> trial = TryScenario;

  std::function<void(const SearchProgress&)> on_progress;  // May be empty.
};

// Fails with kInvalidArgument, before any run, if the folder cannot be written.
Result<SearchReport> Search(const SearchOptions& options);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SEARCH_SEARCH_H_
