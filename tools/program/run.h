// `mprud run`: starts a command with all that it needs to use MPRUD, and tells if it did not.

#ifndef MPRUD_TOOLS_PROGRAM_RUN_H_
#define MPRUD_TOOLS_PROGRAM_RUN_H_

#include <optional>
#include <string>
#include <vector>

namespace mprud::tool {

struct RunOptions {
  std::vector<std::string> command;
  std::optional<bool> verbs;  // Whether to preload the verbs library. By default it is found out.
};

// Returns the command's exit code, or ends by the signal that ended the command.
int RunOverMprud(const RunOptions& options);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_RUN_H_
