// The table that `perf` prints, in perftest's columns, so that scripts written for it can read it.

#ifndef MPRUD_TOOLS_PROGRAM_PERF_TABLE_H_
#define MPRUD_TOOLS_PROGRAM_PERF_TABLE_H_

#include <cstdint>
#include <string>

#include "tools/program/figures.h"
#include "tools/program/options.h"

namespace mprud::tool {

inline const char* TableRule() {
  return "---------------------------------------------------------------------------------------"
         "\n";
}

std::string FormatColumns(const PerfPlan& plan);
std::string FormatRow(const PerfPlan& plan, uint64_t size, const Figures& figures);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_PERF_TABLE_H_
