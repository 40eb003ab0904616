// A connection's account of its time, and its paths, in words.

#ifndef MPRUD_FRONTENDS_WATCH_EXPLAIN_H_
#define MPRUD_FRONTENDS_WATCH_EXPLAIN_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/counters.h"
#include "core/base/limits.h"

namespace mprud::watch {

// What it means that the program at either end is the limit. One that knows its work can say more.
struct ProgramCauses {
  std::string_view sender =
      "it posted too little to keep the paths busy, did not poll, or was not run";
  std::string_view receiver = "it had no receive posted, did not poll, or was not run";
};

// The traffic on which an account rests.
struct Sent {
  uint64_t messages = 0;
  uint64_t bytes = 0;
};

// With the bytes of messages that are still under way.
Sent SentBy(const ConnectionCounters& counters, std::span<const PathCounters> paths);

// The longest limit, or nothing if too little was sent to tell.
std::optional<Limit> MainLimit(const LimitTimes& times, Sent sent);

// One sentence, which names the main limit, and the next if that matters too.
std::string ExplainLimits(const LimitTimes& times, Sent sent,
                          std::span<const PathCounters> paths = {},
                          const ProgramCauses& programs = {});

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
