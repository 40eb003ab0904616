// The flags of each command, as data: their names, their help, and where their values go.

#ifndef MPRUD_TOOLS_PROGRAM_FLAGS_H_
#define MPRUD_TOOLS_PROGRAM_FLAGS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/base/result.h"
#include "frontends/c/environment.h"
#include "tools/program/options.h"

namespace mprud::tool {

struct Arguments {
  CommonOptions common;
  library::Defaults given;       // The flags that have a variable.
  std::optional<uint64_t> size;  // The default depends on the operation.
  PerfPlan plan;
  std::optional<uint32_t> cpu;
  bool listen = false;
  std::string file;  // What `copy` reads.
  std::optional<std::string> output;
  ListenerOptions listener;
};

struct Flag {
  std::string names;  // "-s,--size", or a word in capitals for one that is known by its position.
  std::string value;  // What the help calls it. Empty for a switch.
  std::string help;
  std::function<Status(const std::string& text)> take;
  std::string excludes;  // An earlier flag.
};

inline Error Invalid(std::string message) { return {Code::kInvalidArgument, std::move(message)}; }

// Each writes into `arguments`.
std::vector<Flag> SharedFlags(Arguments& arguments);
std::vector<Flag> PerfFlags(Arguments& arguments, bool latency);
std::vector<Flag> CopyFlags(Arguments& arguments);
std::vector<Flag> DoctorFlags(Arguments& arguments);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_FLAGS_H_
