// Results for programs. Each function returns one JSON object and a newline, valid whatever bytes
// the names hold, and with nothing in it that depends on the machine or the moment.

#ifndef MPRUD_SIM_REPORT_JSON_H_
#define MPRUD_SIM_REPORT_JSON_H_

#include <string>
#include <string_view>

#include "sim/report/comparison.h"
#include "sim/report/report.h"
#include "sim/report/search_report.h"
#include "sim/report/sweep_report.h"

namespace mprud::sim {

std::string ToJson(const Report& report);
std::string ToJson(const Comparison& comparison);
std::string ToJson(const SearchReport& report);
std::string ToJson(const SweepReport& sweep);

// For a command that was refused before it ran.
std::string ErrorToJson(std::string_view message);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_REPORT_JSON_H_
