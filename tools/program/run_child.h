// A command that behaves towards its caller as if no process stood between them.

#ifndef MPRUD_TOOLS_PROGRAM_RUN_CHILD_H_
#define MPRUD_TOOLS_PROGRAM_RUN_CHILD_H_

#include <string>
#include <vector>

namespace mprud::tool {

struct Ending {
  int error = 0;   // The errno, if it could not be started.
  int status = 0;  // Otherwise, as from waitpid().
};

// Waits for it, and meanwhile passes on the signals that processes send to this one. Those signals
// stay blocked afterwards.
Ending RunChild(std::vector<std::string> command);

// Returns the exit code that a shell would give. If a signal ended the child, it ends this process.
int EndLike(const Ending& ending);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_RUN_CHILD_H_
