// MPRUD_LOG: lines for people, on standard error.

#ifndef MPRUD_FRONTENDS_WATCH_LOG_H_
#define MPRUD_FRONTENDS_WATCH_LOG_H_

#include <cstdint>
#include <string_view>

#include "core/base/result.h"

namespace mprud::watch {

enum class Level : uint8_t { kOff, kError, kWarning, kInfo, kDebug };

// An error names the variable.
Result<Level> ReadLogLevel();

// In one write, so that the lines of many processes do not mix.
void WriteLogLine(Level level, std::string_view when, std::string_view who, std::string_view text);

// Empty if it is not set.
std::string_view ValueOfVariable(const char* name);

}  // namespace mprud::watch

#endif  // MPRUD_FRONTENDS_WATCH_LOG_H_
