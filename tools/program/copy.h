// `mprud copy`: a file, stream or folder, from a client to a server. Each returns the exit code.

#ifndef MPRUD_TOOLS_PROGRAM_COPY_H_
#define MPRUD_TOOLS_PROGRAM_COPY_H_

#include <string>

#include "tools/program/options.h"

namespace mprud::tool {

int SendCopy(CommonOptions options, const std::string& name);
int ReceiveCopies(CommonOptions options, const std::string& name, const ListenerOptions& listener);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_COPY_H_
