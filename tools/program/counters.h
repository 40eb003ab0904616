// A connection's counters at one moment, and the one list of their names that JSON and
// Prometheus both go by.

#ifndef MPRUD_TOOLS_PROGRAM_COUNTERS_H_
#define MPRUD_TOOLS_PROGRAM_COUNTERS_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/limits.h"
#include "frontends/include/mprud/mprud.h"
#include "tools/program/session.h"

namespace mprud::tool {

// By the library's names.
struct Counters : std::map<std::string_view, uint64_t> {
  using map::map;

  uint64_t Of(std::string_view name) const { return contains(name) ? at(name) : 0; }
};

Counters ReadCounters(mprud_endpoint* endpoint, mprud_connection connection);
LimitTimes ReadLimits(mprud_endpoint* endpoint, mprud_connection connection);
LimitTimes LimitsIn(const Counters& counters);

struct Snapshot {
  std::string device;
  std::string peer;
  Counters connection;
  std::vector<mprud_path> paths;
  std::vector<PathEnds> ends;  // One for each path.
};

struct Reading {
  enum class Kind : uint8_t { kCount, kGauge };

  std::string_view name;
  std::string_view help;
  std::variant<uint64_t, bool, Duration> value;  // Each format adds its own unit of time.
  Kind kind = Kind::kCount;
};

std::vector<Reading> ReadingsOf(const Counters& counters);
std::vector<Reading> ReadingsOf(const mprud_path& counters);

enum class RunState : uint8_t { kRunning, kPassed, kFailed };

// Prometheus's text format. Before there is a connection, `snapshot` is null.
std::string FormatPrometheus(std::string_view command, RunState state, const Snapshot* snapshot);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_COUNTERS_H_
