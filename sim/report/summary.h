// A report for people. Its length is bounded however large the scenario; the JSON has the rest.

#ifndef MPRUD_SIM_REPORT_SUMMARY_H_
#define MPRUD_SIM_REPORT_SUMMARY_H_

#include <string>

#include "sim/report/report.h"
#include "sim/report/search_report.h"

namespace mprud::sim {

std::string Summarize(const Report& report);
std::string Summarize(const SearchReport& report);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_REPORT_SUMMARY_H_
