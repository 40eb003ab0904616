// One scenario, run with each transport on the same links, faults and seed.

#ifndef MPRUD_SIM_REPORT_COMPARISON_H_
#define MPRUD_SIM_REPORT_COMPARISON_H_

#include <span>
#include <string>
#include <vector>

#include "sim/report/report.h"

namespace mprud::sim {

struct Comparison {
  std::vector<Report> reports;  // In the order of TransportKind, so MPRUD's is the first.

  // What befalls a baseline is a result, not a verdict.
  bool passed() const { return reports.front().passed(); }
};

struct FigureRow {
  std::string label;
  std::vector<std::string> cells;  // One for each report.
};

// The headline figures of one or more runs of a scenario.
std::vector<FigureRow> Tabulate(std::span<const Report> reports);

// What a reader must know so as not to misread those figures.
std::vector<std::string> NotesOn(std::span<const Report> reports);

// A table for people, with a column for each transport.
std::string Summarize(const Comparison& comparison);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_REPORT_COMPARISON_H_
