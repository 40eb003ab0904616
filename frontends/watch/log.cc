#include "frontends/watch/log.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "core/text/text.h"

namespace mprud::watch {
namespace {

constexpr auto kLevelNames =
    std::to_array<std::string_view>({"off", "error", "warning", "info", "debug"});

}  // namespace

std::string_view ValueOfVariable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? Trim(value) : "";
}

Result<Level> ReadLogLevel() {
  const std::string_view value = ValueOfVariable("MPRUD_LOG");
  const std::string folded = Fold(value);
  if (folded.empty()) return Level::kOff;
  if (folded == "warn") return Level::kWarning;
  const auto* name = std::ranges::find(kLevelNames, folded);
  if (name != kLevelNames.end()) return static_cast<Level>(name - kLevelNames.begin());
  return Error{Code::kInvalidArgument, fmt::format("MPRUD_LOG: {} is no level; {}", Quote(value),
                                                   Suggest(value, kLevelNames))};
}

void WriteLogLine(Level level, std::string_view when, std::string_view who, std::string_view text) {
  const std::string line = fmt::format("mprud: {} {} {}: {}\n", when, ShowText(who),
                                       kLevelNames[static_cast<size_t>(level)], ShowText(text));
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace mprud::watch
