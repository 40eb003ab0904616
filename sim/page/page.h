// A run, a comparison or a sweep as one HTML page, which needs no other file and no network. Its
// size is bounded however large the scenario, and no name from a scenario can become markup.

#ifndef MPRUD_SIM_PAGE_PAGE_H_
#define MPRUD_SIM_PAGE_PAGE_H_

#include <string>

#include "sim/report/comparison.h"
#include "sim/report/report.h"
#include "sim/report/sweep_report.h"

namespace mprud::sim {

std::string ToHtml(const Report& report);
std::string ToHtml(const Comparison& comparison);
std::string ToHtml(const SweepReport& sweep);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_PAGE_PAGE_H_
