#include "sim/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "sim/scenario/names.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

std::string ShowTime(Duration time) {
  const auto nanoseconds = static_cast<double>(time.count());
  if (std::chrono::abs(time) >= std::chrono::seconds(1)) {
    return ShowNumber(nanoseconds / 1e9, 6) + " s";
  }
  if (std::chrono::abs(time) >= std::chrono::milliseconds(1)) {
    return ShowNumber(nanoseconds / 1e6, 3) + " ms";
  }
  return ShowNumber(nanoseconds / 1e3, 3) + " us";
}

std::string ShowBytes(uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return ShowNumber(amount, 2) + " " + kUnits[unit];
}

std::string ShowNumber(std::optional<double> number, int decimals) {
  if (!number) return "null";
  std::string text = fmt::format("{:.{}f}", *number, decimals);
  if (decimals > 0) text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

std::string ShowFlow(const FabricSpec& fabric, size_t number, const FlowOutcome& flow) {
  if (flow.from == flow.to) {
    return fmt::format("flow {} ({} in the switches)", number, HostName(fabric, flow.from));
  }
  return fmt::format("flow {} ({} to {})", number, HostName(fabric, flow.from),
                     HostName(fabric, flow.to));
}

std::string ShowFabric(const FabricSpec& fabric) {
  return fmt::format("{} routing, {}{}", NameOf(fabric.routing), fabric.pfc ? "PFC" : "no PFC",
                     fabric.queue_pair_cache ? ", with a model of the queue-pair cache" : "");
}

std::string ShowSetting(const Scenario& scenario) {
  return ShowFabric(scenario.fabric) + (scenario.hosts.is_free() ? "" : ", hosts that cost time") +
         (scenario.has_payload ? "" : ", no payload");
}

std::string ShowTransport(const TransportSpec& transport) {
  if (transport.kind != TransportKind::kMprud) return std::string(NameOf(transport.kind));
  return fmt::format("{}, {} paths, {} placement", NameOf(transport.kind), transport.paths,
                     NameOf(transport.placement));
}

std::string ShowNames(const std::vector<std::string>& names) {
  constexpr size_t kMaxNames = 4;
  std::string text = names.front();
  for (size_t i = 1; i < std::min(names.size(), kMaxNames); ++i) text += ", " + names[i];
  if (names.size() > kMaxNames) text += fmt::format(" and {} more", names.size() - kMaxNames);
  return text;
}

}  // namespace mprud::sim
