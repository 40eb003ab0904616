// The values of the flags of `mprud`, which MPRUD_* variables take too. An error quotes the text
// and says what to write; the caller adds the name of the flag or variable.

#ifndef MPRUD_FRONTENDS_C_VALUES_H_
#define MPRUD_FRONTENDS_C_VALUES_H_

#include <chrono>
#include <cstdint>
#include <string_view>

#include "backends/os/traffic_classes.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/text/quantity.h"
#include "core/wire/format.h"

namespace mprud::library {

// The bounds of what a user may ask for.
using wire::kMaxMtu;
using wire::kMaxPaths;
using wire::kMinMtu;
inline constexpr Duration kLongestTime = std::chrono::hours(24 * 365);

// As in perftest, 64K is 65536.
Result<uint64_t> ParseBytes(std::string_view text);

Result<uint64_t> ParseWithin(std::string_view text, uint64_t least, uint64_t most,
                             Result<uint64_t> (*parse)(std::string_view) = ParseCount);

// From a millisecond to kLongestTime.
Result<Duration> ParseInterval(std::string_view text,
                               Result<Duration> (*parse)(std::string_view) = ParseTime);

// "on" or "off", and likewise "yes", "true" or "1".
Result<bool> ParseSwitch(std::string_view text);

// "8,16,24,32,40,48,56".
Result<os::PriorityDscp> ParsePriorityDscp(std::string_view text);

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_VALUES_H_
