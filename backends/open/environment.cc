#include "backends/open/environment.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "backends/host/interfaces.h"
#include "core/wire/format.h"
#include "tools/text/text.h"

namespace mprud::backends {
namespace {

constexpr std::string_view kPrefix = "MPRUD_";
constexpr std::array<std::string_view, 4> kNames = {"DEVICE", "ADDRESS", "PATHS", "COUNTERS"};

// The name without its prefix, and the value.
std::pair<std::string_view, std::string_view> Split(std::string_view variable) {
  variable.remove_prefix(std::min(kPrefix.size(), variable.size()));
  const size_t equals = variable.find('=');
  if (equals == std::string_view::npos) return {variable, {}};
  return {variable.substr(0, equals), Trim(variable.substr(equals + 1))};
}

Result<uint32_t> ParsePaths(std::string_view text) {
  uint32_t paths = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), paths);
  if (error == std::errc() && end == text.end() && paths >= 1 && paths <= wire::kMaxPaths) {
    return paths;
  }
  return Error{Code::kInvalidArgument,
               fmt::format("MPRUD_PATHS is {}; set it to a number from 1 to {}, or unset it",
                           Quote(text), wire::kMaxPaths)};
}

}  // namespace

std::vector<std::string> ListVariables() {
  std::vector<std::string> variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with(kPrefix)) variables.emplace_back(*entry);
  }
  std::ranges::sort(variables);
  return variables;
}

Result<Defaults> ReadDefaults(std::span<const std::string> variables, Defaults given) {
  for (const std::string& variable : variables) {
    const auto [name, value] = Split(variable);
    if (value.empty()) continue;
    if (name == "DEVICE" && given.device.empty()) {
      given.device = value;
    } else if (name == "ADDRESS" && given.addresses.empty()) {
      auto addresses = ParseAddresses("MPRUD_ADDRESS", value);
      if (!addresses.ok()) return addresses.error();
      given.addresses = *std::move(addresses);
    } else if (name == "PATHS" && !given.paths) {
      const Result<uint32_t> paths = ParsePaths(value);
      if (!paths.ok()) return paths.error();
      given.paths = *paths;
    }
  }
  return given;
}

std::vector<std::string> WarnOfUnknown(std::span<const std::string> variables) {
  std::vector<std::string> warnings;
  for (const std::string& variable : variables) {
    const std::string_view name = Split(variable).first;
    if (std::ranges::count(kNames, name) != 0) continue;
    std::string capitals(name);
    for (char& letter : capitals) {
      if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
    }
    const std::optional<std::string_view> meant = Nearest(capitals, kNames);
    warnings.push_back(fmt::format(
        "{}{} is not a known variable, and is ignored; {}", kPrefix, name,
        meant ? fmt::format("did you mean {}{}?", kPrefix, *meant)
              : "the known ones are MPRUD_DEVICE, MPRUD_ADDRESS, MPRUD_PATHS and MPRUD_COUNTERS"));
  }
  return warnings;
}

Result<std::vector<verbs::Gid>> ParseAddresses(std::string_view source, std::string_view text) {
  const auto refuse = [source](const std::string& why) {
    return Error{Code::kInvalidArgument, fmt::format("{} {}", source, why)};
  };
  std::vector<verbs::Gid> addresses;
  for (size_t first = 0; first <= text.size();) {
    const size_t comma = std::min(text.find(',', first), text.size());
    const std::string_view entry = Trim(text.substr(first, comma - first));
    first = comma + 1;
    const std::optional<verbs::Gid> gid = host::ParseGid(entry);
    if (!gid || !host::IsUnicast(*gid)) {
      return refuse(fmt::format(
          "has {}, which is not the IP address of one interface; list this host's own, such as "
          "10.0.0.1,10.0.1.1 (`mprud doctor` shows them)",
          entry.empty() ? "an empty entry" : Quote(entry)));
    }
    if (addresses.size() == wire::kMaxPaths) {
      return refuse(fmt::format("has more than {} addresses; name fewer", wire::kMaxPaths));
    }
    addresses.push_back(*gid);
  }
  return addresses;
}

}  // namespace mprud::backends
