// The variables that lead libfabric, MPI, NCCL, verbs and uDAPL to the adapters.

#ifndef MPRUD_TOOLS_PROGRAM_RUN_VARIABLES_H_
#define MPRUD_TOOLS_PROGRAM_RUN_VARIABLES_H_

#include <filesystem>
#include <string>
#include <vector>

#include "core/base/result.h"

namespace mprud::tool {

// Sets them in this process, for the installation in `prefix`, and has Open MPI pass them and the
// MPRUD_* variables on to other hosts. Other launchers pass on the whole environment.
Status SetAdapterVariables(const std::filesystem::path& prefix,
                           const std::vector<std::string>& command, bool verbs);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_RUN_VARIABLES_H_
