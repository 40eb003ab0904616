// The text of the line that a terminal shows while a command works.

#ifndef MPRUD_TOOLS_PROGRAM_LIVE_LINE_H_
#define MPRUD_TOOLS_PROGRAM_LIVE_LINE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/units.h"
#include "tools/program/counters.h"

namespace mprud::tool {

// Such as "12.3 MB" or "4.56 Gb/s": three digits, in powers of ten.
std::string Rounded(double value, std::string_view unit);

// A bar if the total is known, then the rate since `before`, then each path's rate and state. Only
// a path's sender knows its rate.
std::string FormatLiveLine(const Snapshot& before, const Snapshot& now, Duration elapsed,
                           std::optional<uint64_t> total_bytes);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_LIVE_LINE_H_
