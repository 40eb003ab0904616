// Whether a command needs the verbs library. That hides the host's own RDMA devices, from MPRUD's
// other adapters too, so it is not preloaded into everything.

#ifndef MPRUD_TOOLS_PROGRAM_RUN_VERBS_H_
#define MPRUD_TOOLS_PROGRAM_RUN_VERBS_H_

#include <string>
#include <vector>

namespace mprud::tool {

// True if any word names a program that uses libibverbs, librdmacm, uDAPL or UCX, and has no other
// way to MPRUD. So it sees through `timeout`, `taskset` or `sh -c`, but not into a script.
bool NamesVerbsProgram(const std::vector<std::string>& command);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_RUN_VERBS_H_
