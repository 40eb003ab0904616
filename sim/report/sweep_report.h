// The runs of a sweep, and their table for people and for spreadsheets.

#ifndef MPRUD_SIM_REPORT_SWEEP_REPORT_H_
#define MPRUD_SIM_REPORT_SWEEP_REPORT_H_

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "sim/report/metrics.h"

namespace mprud::sim {

struct SweepRun {
  std::vector<std::string> values;  // One for each key, as they were typed.
  std::vector<Metric> metrics;      // Those of kMetricNames. All are null if it could not run.
  std::vector<std::string> failures;
};

struct SweepReport {
  bool passed() const {
    return std::ranges::all_of(runs, [](const SweepRun& run) { return run.failures.empty(); });
  }

  std::string name;
  std::vector<std::string> warnings;
  std::vector<std::string> keys;
  std::vector<std::string_view> shown;  // The metrics of the table. The page plots the first.
  std::string transport;                // Of the first run.
  std::vector<SweepRun> runs;           // The last key changes fastest.
};

std::string Summarize(const SweepReport& sweep);

// With every metric. No cell is one that a spreadsheet would take for a formula.
std::string ToCsv(const SweepReport& sweep);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_REPORT_SWEEP_REPORT_H_
