#include "frontends/c/environment.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

#include "backends/os/crew.h"
#include "backends/os/interfaces.h"
#include "core/text/placement_names.h"
#include "core/text/text.h"
#include "core/wire/format.h"

namespace mprud::library {
namespace {

constexpr std::string_view kPrefix = "MPRUD_";
constexpr auto kNames = std::to_array<std::string_view>(
    {"DEVICE",    "ADDRESS",    "PATHS",         "MTU",     "PEER_TIMEOUT",     "GID_INDEX",
     "TCLASS",    "SL",         "PRIORITY_DSCP", "ECN",     "RELAXED_ORDERING", "IB_PORT",
     "PLACEMENT", "IDLE_AFTER", "CORES",         "STANDBY", "WARNINGS",         "KEY",
     "KEY_FILE",  "COUNTERS",   "LOG",           "TRACE",   "METRICS",          "KEY_REQUIRED"});

// Those that an endpoint's settings can give.
constexpr Words kSettings(std::ranges::find(kNames, "PATHS"),
                          std::ranges::find(kNames, "COUNTERS"));

std::string Capitals(std::string_view name) {
  std::string capitals(name);
  for (char& letter : capitals) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return capitals;
}

Result<Placement> ParsePlacement(std::string_view text) {
  const auto* name = std::ranges::find(kPlacementNames, Fold(text));
  if (name != kPlacementNames.end()) return static_cast<Placement>(name - kPlacementNames.begin());
  return Error{Code::kInvalidArgument,
               fmt::format("{} is no placement; {}", Quote(text), Suggest(text, kPlacementNames))};
}

// The name without its prefix, and the value.
std::pair<std::string_view, std::string_view> Split(std::string_view variable) {
  variable.remove_prefix(std::min(kPrefix.size(), variable.size()));
  const size_t equals = variable.find('=');
  if (equals == std::string_view::npos) return {variable, {}};
  return {variable.substr(0, equals), Trim(variable.substr(equals + 1))};
}

template <typename Target, typename Value>
Status Fill(std::optional<Target>& target, const Result<Value>& value) {
  if (target) return {};
  if (!value.ok()) return value.error();
  target = static_cast<Target>(*value);
  return {};
}

Status TakeValue(std::string_view name, std::string_view text, Defaults& into) {
  if (name == "PATHS") return Fill(into.paths, ParseWithin(text, 1, kMaxPaths));
  if (name == "MTU") return Fill(into.mtu, ParseWithin(text, kMinMtu, kMaxMtu, ParseBytes));
  if (name == "PEER_TIMEOUT") return Fill(into.peer_timeout, ParseInterval(text));
  if (name == "GID_INDEX") return Fill(into.gid_index, ParseWithin(text, 0, UINT8_MAX));
  if (name == "TCLASS") return Fill(into.traffic_class, ParseWithin(text, 0, UINT8_MAX));
  if (name == "SL") return Fill(into.service_level, ParseWithin(text, 0, os::kMaxServiceLevel));
  if (name == "PRIORITY_DSCP") return Fill(into.priority_dscp, ParsePriorityDscp(text));
  if (name == "ECN") return Fill(into.ecn, ParseSwitch(text));
  if (name == "RELAXED_ORDERING") return Fill(into.relaxed_ordering, ParseSwitch(text));
  if (name == "IB_PORT") return Fill(into.rdma_port, ParseWithin(text, 1, UINT8_MAX));
  if (name == "PLACEMENT") return Fill(into.placement, ParsePlacement(text));
  if (name == "IDLE_AFTER") {
    return Fill(into.idle_after, Fold(text) == "never" ? Duration::max() : ParseInterval(text));
  }
  if (name == "CORES") return Fill(into.cores, ParseWithin(text, 1, os::Crew::kMostCores));
  if (name == "STANDBY") return Fill(into.standby, ParseWithin(text, 0, kMaxPaths - 1));
  if (name == "WARNINGS") return Fill(into.warnings, ParseSwitch(text));
  return {};
}

}  // namespace

void Defaults::ApplyTo(os::DeviceOptions& options) const {
  if (!device.empty()) options.name = device;
  if (!addresses.empty()) options.addresses = addresses;
  if (gid_index) options.gid_index = gid_index;
  options.traffic_class = traffic_class.value_or(options.traffic_class);
  options.service_level = service_level.value_or(options.service_level);
  options.priority_dscp = priority_dscp.value_or(options.priority_dscp);
  options.ecn = ecn.value_or(options.ecn);
  options.relaxed_ordering = relaxed_ordering.value_or(options.relaxed_ordering);
  if (rdma_port) options.rdma_port = rdma_port;
}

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
    } else if (const Status status = TakeValue(name, value, given); !status.ok()) {
      return Error{Code::kInvalidArgument,
                   fmt::format("{}{}: {}", kPrefix, name, status.error().message)};
    }
  }
  return given;
}

Result<Defaults> ReadSettings(std::string_view settings, Defaults given) {
  std::istringstream words{std::string(settings)};
  bool follows_key_file = false;
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    const std::string name = Capitals(word.substr(0, equals));
    const bool is_unknown = std::ranges::count(kSettings, name) == 0;
    if (is_unknown && equals == std::string::npos && follows_key_file) {
      return Error{Code::kInvalidArgument,
                   "a word after the setting key_file is unknown; a value cannot hold a blank, so "
                   "for a path with spaces, use MPRUD_KEY_FILE"};
    }
    follows_key_file = name == "KEY_FILE";
    if (is_unknown && equals == std::string::npos && !given.key.text.empty()) {
      return Error{Code::kInvalidArgument,
                   "a word after the setting key is unknown; for a key with spaces, use key_file"};
    }
    Status status;
    if (is_unknown) {
      status = Error{Code::kInvalidArgument, "it is unknown; " + Fold(Suggest(name, kSettings))};
    } else if (equals == std::string::npos ||
               (name.starts_with("KEY") && equals + 1 == word.size())) {
      status = Error{Code::kInvalidArgument, "it has no value; write name=value, with no spaces"};
    } else if (name.starts_with("KEY")) {
      (name == "KEY" ? given.key.text : given.key.file) = word.substr(equals + 1);
      given.key.is_setting = true;
    } else {
      status = TakeValue(name, word.substr(equals + 1), given);
    }
    if (status.ok()) continue;
    if (is_unknown && Nearest(name, kSettings) == "KEY") word = word.substr(0, equals);
    return Error{Code::kInvalidArgument,
                 fmt::format("the setting {}: {}", Quote(word), status.error().message)};
  }
  return given;
}

std::vector<std::string> WarnOfUnknown(std::span<const std::string> variables) {
  std::vector<std::string> warnings;
  for (const std::string& variable : variables) {
    const std::string_view name = Split(variable).first;
    if (std::ranges::count(kNames, name) != 0) continue;
    const std::optional<std::string_view> meant = Nearest(Capitals(name), kNames);
    warnings.push_back(fmt::format(
        "{}{} is not a known variable, and is ignored; {}", kPrefix, ShowText(name),
        meant ? fmt::format("did you mean {}{}?", kPrefix, *meant)
              : fmt::format("the known ones are {}{}", kPrefix, fmt::join(kNames, ", MPRUD_"))));
  }
  return warnings;
}

std::string ShowVariable(std::string_view variable) {
  const auto [name, value] = Split(variable);
  return name == "KEY" && !value.empty() ? "MPRUD_KEY is set" : std::string(variable);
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
    const std::optional<verbs::Gid> gid = os::ParseGid(entry);
    if (!gid || !os::IsUnicast(*gid)) {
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

}  // namespace mprud::library
