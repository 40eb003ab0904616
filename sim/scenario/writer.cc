#include "sim/scenario/writer.h"

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "sim/scenario/names.h"
#include "sim/scenario/topology.h"
#include "tools/text/quantity.h"

namespace mprud::sim {
namespace {

// A map on one line: {key: value, key: value}.
class InlineMap {
 public:
  void Add(std::string_view key, std::string_view value) {
    entries_ += fmt::format("{}{}: {}", entries_.empty() ? "" : ", ", key, value);
  }

  template <typename T, typename Formatter>
  void AddUnlessDefault(std::string_view key, T value, T default_value, Formatter format) {
    if (value != default_value) Add(key, format(value));
  }

  template <typename T, typename Formatter>
  void AddIfSet(std::string_view key, const std::optional<T>& value, Formatter format) {
    if (value) Add(key, format(*value));
  }

  bool empty() const { return entries_.empty(); }
  std::string text() const { return fmt::format("{{{}}}", entries_); }

 private:
  std::string entries_;
};

std::string FormatCount(uint64_t count) { return std::to_string(count); }
std::string FormatNumber(double number) { return fmt::format("{}", number); }

template <typename Formatter>
std::string FormatList(const std::vector<uint64_t>& values, Formatter format) {
  std::string items;
  for (const uint64_t value : values) items.append(items.empty() ? "" : ", ").append(format(value));
  return fmt::format("[{}]", items);
}

// Quotes whatever YAML might not read as this very text.
std::string FormatText(std::string_view text) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyz0123456789-_.";
  if (text.find_first_not_of(kPlain) == std::string_view::npos && !text.starts_with('-') &&
      text != "null") {
    return std::string(text);
  }
  std::string quoted = "\"";
  for (const char letter : text) {
    if (static_cast<unsigned char>(letter) < ' ' || letter == '\x7f') {
      quoted += fmt::format("\\x{:02x}", static_cast<int>(letter));
      continue;
    }
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

InlineMap WriteFabric(const FabricSpec& fabric) {
  const FabricSpec defaults;
  InlineMap map;
  map.AddUnlessDefault("leaves", fabric.leaves, defaults.leaves, FormatCount);
  map.AddUnlessDefault("spines", fabric.spines, defaults.spines, FormatCount);
  map.AddUnlessDefault("hosts_per_leaf", fabric.hosts_per_leaf, defaults.hosts_per_leaf,
                       FormatCount);
  map.AddUnlessDefault("host_rate", fabric.host_rate, defaults.host_rate, FormatRate);
  map.AddUnlessDefault("link_rate", fabric.link_rate, defaults.link_rate, FormatRate);
  map.AddUnlessDefault("link_delay", fabric.link_delay, defaults.link_delay, FormatTime);
  map.AddUnlessDefault("buffer", fabric.buffer_bytes, defaults.buffer_bytes, FormatSize);
  if (fabric.ecn_min_bytes != defaults.ecn_min_bytes ||
      fabric.ecn_max_bytes != defaults.ecn_max_bytes) {
    map.Add("ecn", FormatList({fabric.ecn_min_bytes, fabric.ecn_max_bytes}, FormatSize));
  }
  map.AddUnlessDefault("mtu", fabric.mtu, defaults.mtu, FormatCount);
  if (fabric.routing != defaults.routing) map.Add("routing", NameOf(fabric.routing));
  map.AddUnlessDefault("scatter_entries", fabric.scatter_entries, defaults.scatter_entries,
                       FormatCount);
  return map;
}

InlineMap WriteTransport(const TransportSpec& transport, const FabricSpec& fabric) {
  const TransportSpec defaults;
  InlineMap map;
  map.AddUnlessDefault("paths", transport.paths, DefaultPaths(fabric), FormatCount);
  if (transport.placement != defaults.placement) map.Add("placement", NameOf(transport.placement));
  map.AddUnlessDefault("peer_timeout", transport.peer_timeout, defaults.peer_timeout, FormatTime);
  map.AddIfSet("lanes", transport.lanes, FormatCount);
  map.AddIfSet("buffers", transport.buffers, FormatCount);
  map.AddIfSet("first_sequence", transport.first_sequence, FormatCount);
  return map;
}

std::string WriteFlow(const FlowSpec& flow) {
  const FlowSpec defaults;
  InlineMap map;
  map.Add("from", fmt::format("h{}", flow.from));
  map.Add("to", fmt::format("h{}", flow.to));
  map.Add("size",
          flow.sizes.size() == 1 ? FormatSize(flow.sizes[0]) : FormatList(flow.sizes, FormatSize));
  map.AddUnlessDefault("count", flow.count, defaults.count, FormatCount);
  map.AddUnlessDefault("depth", flow.depth, defaults.depth, FormatCount);
  map.AddUnlessDefault("start", flow.start, defaults.start, FormatTime);
  map.AddIfSet("receive_delay", flow.receive_delay, FormatTime);
  return map.text();
}

std::string WriteFault(const FaultSpec& fault) {
  InlineMap map;
  map.Add("kind", NameOf(fault.kind));
  if (!fault.link.empty()) map.Add("link", FormatText(fault.link));
  if (!fault.node.empty()) map.Add("node", FormatText(fault.node));
  if (fault.one_way && !HitsHosts(fault.kind)) map.Add("one_way", "true");
  const FaultKeys keys = KeysOf(fault.kind);
  if (keys.period) map.Add("period", FormatTime(fault.period));
  if (keys.probability) map.Add("probability", FormatProbability(fault.probability));
  if (keys.delay) map.Add("delay", FormatTime(fault.delay));
  if (keys.rate) map.Add("rate", FormatRate(fault.rate));
  if (keys.packets) map.Add("packets", FormatList(fault.packets, FormatCount));
  map.AddUnlessDefault("at", fault.at, Duration::zero(), FormatTime);
  map.AddIfSet("until", fault.until, FormatTime);
  return map.text();
}

std::string WriteBounds(const Expectation& expectation) {
  if (expectation.min == expectation.max) {
    return expectation.min ? FormatNumber(*expectation.min) : "null";
  }
  InlineMap map;
  map.AddIfSet("min", expectation.min, FormatNumber);
  map.AddIfSet("max", expectation.max, FormatNumber);
  return map.text();
}

}  // namespace

std::string WriteScenario(const Scenario& scenario) {
  const Scenario defaults;
  std::string text;
  if (!scenario.name.empty()) text += fmt::format("name: {}\n", FormatText(scenario.name));
  if (scenario.seed != defaults.seed) text += fmt::format("seed: {}\n", scenario.seed);
  if (scenario.limit != defaults.limit) {
    text += fmt::format("limit: {}\n", FormatTime(scenario.limit));
  }
  text += fmt::format("fabric: {}\n", WriteFabric(scenario.fabric).text());
  if (const InlineMap map = WriteTransport(scenario.transport, scenario.fabric); !map.empty()) {
    text += fmt::format("transport: {}\n", map.text());
  }
  text += "workload:\n";
  for (const FlowSpec& flow : scenario.workload) text += fmt::format("  - {}\n", WriteFlow(flow));
  if (!scenario.faults.empty()) text += "faults:\n";
  for (const FaultSpec& fault : scenario.faults) text += fmt::format("  - {}\n", WriteFault(fault));
  if (!scenario.expect.empty()) text += "expect:\n";
  for (const Expectation& expectation : scenario.expect) {
    text += fmt::format("  {}: {}\n", expectation.metric, WriteBounds(expectation));
  }
  return text;
}

}  // namespace mprud::sim
