// How a command ends: its exit code, its error, and with --json its one object.

#ifndef MPRUD_TOOLS_PROGRAM_REPORT_H_
#define MPRUD_TOOLS_PROGRAM_REPORT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/base/result.h"
#include "frontends/watch/explain.h"
#include "tools/program/counters.h"
#include "tools/program/figures.h"
#include "tools/program/monitor.h"

namespace mprud::tool {

struct Outcome {
  using Fact = std::pair<std::string, std::variant<uint64_t, bool, std::string>>;

  Status status;                   // kInvalidArgument stands for bad input or usage.
  std::vector<Fact> facts;         // The command's own keys.
  std::optional<Figures> figures;  // Nothing if the sides never met.
  bool checked = false;            // Whether figures->bytes_wrong means anything.
  uint64_t bytes_in_holes = 0;     // Delivered beside the figures, since they did not cross.
  std::vector<std::pair<uint64_t, Figures>> sizes;  // For `perf -a`.
  watch::ProgramCauses causes;
};

std::string FormatJson(std::string_view command, const Outcome& outcome, const Snapshot* snapshot);

// Each returns the exit code.
int Conclude(const Outcome& outcome, Monitor& monitor, bool json);
int RefuseUsage(std::string_view command, std::string_view message, bool json);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_REPORT_H_
