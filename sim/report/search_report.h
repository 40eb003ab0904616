// What a search found. It depends on the range of seeds alone, not on how the work was shared out.

#ifndef MPRUD_SIM_REPORT_SEARCH_REPORT_H_
#define MPRUD_SIM_REPORT_SEARCH_REPORT_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "core/base/rare_paths.h"
#include "sim/report/report.h"

namespace mprud::sim {

struct SeedFailure {
  uint64_t seed = 0;
  Failure failure;       // Of that scenario.
  std::string scenario;  // The text of its file.
  std::string file;      // Where that was written, if anywhere.
  bool shrunk = false;
};

struct SearchReport {
  uint64_t first_seed = 0;
  uint64_t last_seed = 0;
  uint64_t runs = 0;
  std::vector<SeedFailure> failures;  // By seed.

  // For each of kRarePaths: how often it was taken, and in how many runs.
  RarePathCounts rare;
  std::array<uint64_t, kRarePaths.size()> rare_runs{};
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_REPORT_SEARCH_REPORT_H_
