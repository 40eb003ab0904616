#include "frontends/c/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "core/text/text.h"

namespace mprud::library {

Result<uint64_t> ParseBytes(std::string_view text) {
  const std::string folded = Fold(text);
  if (folded.ends_with('k') || folded.ends_with('m') || folded.ends_with('g')) {
    if (Result<uint64_t> bytes = ParseSize(folded + "iB"); bytes.ok()) return bytes;
  }
  return ParseSize(text);
}

Result<uint64_t> ParseWithin(std::string_view text, uint64_t least, uint64_t most,
                             Result<uint64_t> (*parse)(std::string_view)) {
  Result<uint64_t> value = parse(text);
  if (!value.ok() || (*value >= least && *value <= most)) return value;
  return Error{Code::kInvalidArgument,
               fmt::format("{} is out of range; write {} to {}", Quote(text), least, most)};
}

Result<Duration> ParseInterval(std::string_view text, Result<Duration> (*parse)(std::string_view)) {
  Result<Duration> time = parse(text);
  if (!time.ok() || (*time >= std::chrono::milliseconds(1) && *time <= kLongestTime)) return time;
  return Error{Code::kInvalidArgument,
               fmt::format("{} is out of range; write from 1ms to a year", Quote(text))};
}

Result<bool> ParseSwitch(std::string_view text) {
  const std::string word = Fold(text);
  if (word == "on" || word == "yes" || word == "true" || word == "1") return true;
  if (word == "off" || word == "no" || word == "false" || word == "0") return false;
  return Error{Code::kInvalidArgument, fmt::format("{} is neither on nor off", Quote(text))};
}

Result<os::PriorityDscp> ParsePriorityDscp(std::string_view text) {
  constexpr uint64_t kMaxDscp = 63;
  os::PriorityDscp table{};
  if (std::ranges::count(text, ',') + 1 != std::ssize(table)) {
    return Error{Code::kInvalidArgument,
                 fmt::format("{} is not a DSCP for each of the priorities 1 to 7; write such as {}",
                             Quote(text), fmt::join(os::kUsualDscp, ","))};
  }
  for (uint8_t& dscp : table) {
    const size_t comma = text.find(',');
    const Result<uint64_t> value = ParseWithin(Trim(text.substr(0, comma)), 0, kMaxDscp);
    if (!value.ok()) return value.error();
    dscp = static_cast<uint8_t>(*value);
    text.remove_prefix(comma + 1);
  }
  return table;
}

}  // namespace mprud::library
