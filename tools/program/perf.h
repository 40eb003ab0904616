// `mprud perf bw` and `mprud perf lat`.

#ifndef MPRUD_TOOLS_PROGRAM_PERF_H_
#define MPRUD_TOOLS_PROGRAM_PERF_H_

#include "tools/program/options.h"

namespace mprud::tool {

// A server heeds only `latency`, `verify` and `gigabits` of its own plan. Returns the exit code.
int RunPerf(const CommonOptions& options, const PerfPlan& plan);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_PERF_H_
