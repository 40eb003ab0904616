// From parsed flags to a finished command: what no single flag can check, the defaults of the
// environment, and the choice of what to run.

#ifndef MPRUD_TOOLS_PROGRAM_COMMAND_H_
#define MPRUD_TOOLS_PROGRAM_COMMAND_H_

#include <string>

#include "tools/program/flags.h"

namespace mprud::tool {

// `command` is "perf bw", "perf lat", "copy" or "doctor". Returns the exit code.
int RunCommand(const std::string& command, Arguments arguments);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_COMMAND_H_
