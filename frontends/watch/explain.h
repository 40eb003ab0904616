// A connection's account of its time, and its paths, in words.

#ifndef MPRUD_FRONTENDS_WATCH_EXPLAIN_H_
#define MPRUD_FRONTENDS_WATCH_EXPLAIN_H_

#include <span>
#include <string>
#include <vector>

#include "core/base/counters.h"
#include "core/base/limits.h"

namespace mprud::watch {

// One sentence, which names the longest limit, and the next if that matters too.
std::string ExplainLimits(const LimitTimes& times, std::span<const PathCounters> paths = {});

// The same, unless the connection has mostly received, which only its peer can account for.
std::string Explain(const ConnectionCounters& counters, std::span<const PathCounters> paths);

// A line for each, such as "path 0: 25.0% of the bytes, round trip 12.3 us, none lost".
std::vector<std::string> DescribePaths(std::span<const PathCounters> paths);

// As DescribePaths() says it.
std::string Roughly(Duration time);

inline bool MostlyReceives(uint64_t bytes_sent, uint64_t bytes_received) {
  return bytes_sent < bytes_received / 16;
}

}  // namespace mprud::watch

#endif  // MPRUD_FRONTENDS_WATCH_EXPLAIN_H_
