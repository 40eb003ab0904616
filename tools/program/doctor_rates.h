// What each path carries by itself, each way: a short transfer over a connection with no other.

#ifndef MPRUD_TOOLS_PROGRAM_DOCTOR_RATES_H_
#define MPRUD_TOOLS_PROGRAM_DOCTOR_RATES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/result.h"
#include "tools/setup/channel.h"
#include "tools/setup/exchange.h"

namespace mprud::tool {

struct WayRate {
  uint64_t bits_per_second = 0;
  bool is_of_hosts = false;  // A processor set it, so the path may carry more.
};

struct PathRate {
  WayRate out;
  WayRate in;
};

// Both sides call it. A path that is dead, or loses much, has none.
Result<std::vector<std::optional<PathRate>>> MeasureRates(setup::Channel& channel,
                                                          const setup::Link& link, uint64_t nonce);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_DOCTOR_RATES_H_
