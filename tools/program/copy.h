// `mprud copy`: one file or stream, from a client to a server. Each returns the exit code.

#ifndef MPRUD_TOOLS_PROGRAM_COPY_H_
#define MPRUD_TOOLS_PROGRAM_COPY_H_

#include <string>

#include "tools/program/options.h"

namespace mprud::tool {

int SendFile(const CommonOptions& options, const std::string& name);
int ReceiveFile(const CommonOptions& options, const std::string& name);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_COPY_H_
