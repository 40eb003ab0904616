// What mprud-bench does once its flags are parsed: settles the workload, runs it, and reports.

#ifndef MPRUD_TOOLS_BENCH_COMMAND_H_
#define MPRUD_TOOLS_BENCH_COMMAND_H_

#include <string>

#include "tools/bench/transfer.h"

namespace mprud::bench {

struct Arguments {
  std::string command;
  Workload workload;               // A count or depth of zero asks for one that suits the size.
  std::string placement = "auto";  // The name of workload.placement.
  bool has_peers = false;          // --peers was given.
  bool times_memcpy = false;
  bool json = false;
};

// Returns the exit code.
int RunCommand(const Arguments& arguments);

}  // namespace mprud::bench

#endif  // MPRUD_TOOLS_BENCH_COMMAND_H_
