// A connection's counters at one moment, and the one list of their names that JSON and
// Prometheus both go by.

#ifndef MPRUD_TOOLS_PROGRAM_COUNTERS_H_
#define MPRUD_TOOLS_PROGRAM_COUNTERS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/counters.h"
#include "tools/program/session.h"

namespace mprud::tool {

struct Snapshot {
  std::string device;
  std::string peer;
  ConnectionCounters connection;
  std::vector<PathCounters> paths;
  std::vector<PathEnds> ends;  // One for each path.
};

struct Reading {
  enum class Kind : uint8_t { kCount, kGauge };

  std::string_view name;
  std::string_view help;
  std::variant<uint64_t, bool, Duration> value;  // Each format adds its own unit of time.
  Kind kind = Kind::kCount;
};

std::vector<Reading> ReadingsOf(const ConnectionCounters& counters);
std::vector<Reading> ReadingsOf(const PathCounters& counters);

enum class RunState : uint8_t { kRunning, kPassed, kFailed };

// Prometheus's text format. Before there is a connection, `snapshot` is null.
std::string FormatPrometheus(std::string_view command, RunState state, const Snapshot* snapshot);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_COUNTERS_H_
