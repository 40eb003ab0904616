#include "sim/scenario/writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "core/text/quantity.h"
#include "sim/scenario/format_writers.h"
#include "sim/scenario/names.h"
#include "sim/scenario/topology.h"
#include "sim/scenario/triggers.h"

namespace mprud::sim {
namespace {

// A map on one line: {key: value, key: value}.
class InlineMap {
 public:
  void Add(std::string_view key, std::string_view value) {
    entries_.push_back(fmt::format("{}: {}", key, value));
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
  std::string text() const { return fmt::format("{{{}}}", Join(", ")); }

  std::string Join(std::string_view separator) const {
    std::string text;
    for (const std::string& entry : entries_) {
      text.append(text.empty() ? "" : separator).append(entry);
    }
    return text;
  }

 private:
  std::vector<std::string> entries_;
};

std::string FormatCount(uint64_t count) { return std::to_string(count); }
std::string FormatNumber(double number) { return fmt::format("{}", number); }

template <typename Formatter, typename T = uint64_t>
std::string FormatList(const std::vector<T>& values, Formatter format) {
  std::string items;
  for (const T value : values) items.append(items.empty() ? "" : ", ").append(format(value));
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

// The key `file` with its content in place of a path, so that the scenario stands alone.
std::string WriteContent(std::string_view content, std::string_view indent) {
  std::string text = "file: |\n";
  for (const char letter : content) {
    if (text.ends_with('\n')) text.append(indent).append("  ");
    text += letter;
  }
  return text;
}

InlineMap WriteHosts(const HostsSpec& hosts) {
  const HostsSpec defaults;
  InlineMap map;
  map.AddUnlessDefault("per_datagram", hosts.per_datagram, defaults.per_datagram, FormatTime);
  map.AddIfSet("copy_rate", hosts.copy_rate, FormatRate);
  map.AddIfSet("control_call", hosts.control_call, FormatTime);
  map.AddUnlessDefault("cores", hosts.cores, defaults.cores, FormatCount);
  if (hosts.entropy != defaults.entropy) map.Add("entropy", NameOf(hosts.entropy));
  if (hosts.memory != defaults.memory) map.Add("memory", NameOf(hosts.memory));
  map.AddUnlessDefault("gpu_delay", hosts.gpu_delay, defaults.gpu_delay, FormatTime);
  return map;
}

InlineMap WriteFabric(const FabricSpec& fabric) {
  const FabricSpec defaults;
  InlineMap map;
  if (fabric.kind != defaults.kind) map.Add("kind", NameOf(fabric.kind));
  for (const ShapeKey& key : kShapeCounts) {
    if (!Shapes(key.name, fabric.kind)) continue;
    map.AddUnlessDefault(key.name, fabric.*key.count, defaults.*key.count, FormatCount);
  }
  if (Shapes("k", fabric.kind)) map.Add("k", FormatCount(fabric.k));
  if (Shapes("dimensions", fabric.kind)) {
    map.Add("dimensions", fabric.kind == FabricKind::kHypercube
                              ? FormatCount(fabric.dimensions.size())
                              : FormatList(fabric.dimensions, FormatCount));
  }
  map.AddUnlessDefault("planes", fabric.planes, defaults.planes, FormatCount);
  map.AddUnlessDefault("inside_rate", fabric.inside_rate, defaults.inside_rate, FormatRate);
  map.AddIfSet("reroute", fabric.reroute, FormatTime);
  map.AddUnlessDefault("host_rate", fabric.host_rate, defaults.host_rate, FormatRate);
  map.AddUnlessDefault("link_rate", fabric.link_rate, defaults.link_rate, FormatRate);
  map.AddUnlessDefault("link_delay", fabric.link_delay, defaults.link_delay, FormatTime);
  map.AddUnlessDefault("buffer", fabric.buffer_bytes, defaults.buffer_bytes, FormatSize);
  if (fabric.ecn_min_bytes != defaults.ecn_min_bytes ||
      fabric.ecn_max_bytes != defaults.ecn_max_bytes) {
    map.Add("ecn", FormatList({fabric.ecn_min_bytes, fabric.ecn_max_bytes}, FormatSize));
  }
  if (fabric.pfc) map.Add("pfc", "true");
  map.AddUnlessDefault("mtu", fabric.mtu, defaults.mtu, FormatCount);
  if (fabric.routing != defaults.routing) map.Add("routing", NameOf(fabric.routing));
  map.AddUnlessDefault("scatter_entries", fabric.scatter_entries, defaults.scatter_entries,
                       FormatCount);
  map.AddIfSet("queue_pair_cache", fabric.queue_pair_cache, [](const QueuePairCache& cache) {
    return fmt::format("{{entries: {}, miss: {}}}", cache.entries, FormatTime(cache.miss));
  });
  return map;
}

InlineMap WriteTransport(const TransportSpec& transport, const FabricSpec& fabric) {
  const TransportSpec defaults;
  InlineMap map;
  if (transport.kind != defaults.kind) map.Add("kind", NameOf(transport.kind));
  map.AddUnlessDefault("paths", transport.paths, DefaultPaths(fabric), FormatCount);
  if (transport.placement != defaults.placement) map.Add("placement", NameOf(transport.placement));
  map.AddUnlessDefault("peer_timeout", transport.peer_timeout, defaults.peer_timeout, FormatTime);
  if (!transport.controller.empty()) map.Add("controller", transport.controller);
  for (const PoolKey& pool : kPoolKeys) map.AddIfSet(pool.name, transport.*pool.size, FormatCount);
  map.AddIfSet("answers_first", transport.answers_first,
               [](bool on) { return on ? "true" : "false"; });
  if (transport.has_key) map.Add("encrypt", "true");
  map.AddIfSet("first_sequence", transport.first_sequence, FormatCount);
  map.AddIfSet("idle_after", transport.idle_after, FormatTime);
  return map;
}

void AddManner(const FlowSpec& flow, InlineMap& map) {
  const auto name = [](Op op) { return std::string(NameOf(op)); };
  const std::vector<Op>& ops = flow.ops.turns;
  if (flow.ops != Ops()) map.Add("op", ops.size() == 1 ? name(ops[0]) : FormatList(ops, name));
  if (flow.overlap) map.Add("overlap", "true");
  if (flow.priority != 0) map.Add("priority", FormatCount(flow.priority));
  if (flow.shared_receives > 0) map.Add("shared_receives", FormatCount(flow.shared_receives));
  const Terms& terms = flow.terms;
  if (!terms.zero_copy_writes) map.Add("zero_copy_writes", "false");
  if (terms.receives != Receives::kExact) {
    map.Add("receives", std::string(kReceivesNames.at(static_cast<size_t>(terms.receives))));
  }
  if (terms.stops_at_failure) map.Add("stop_at_failure", "true");
  std::vector<Op> denied = {Op::kWrite, Op::kRead};
  std::erase_if(denied, [&terms](Op op) { return !terms.Denies(op); });
  if (!denied.empty()) map.Add("deny", FormatList(denied, name));
  if (!terms.invalid.empty()) map.Add("invalid", FormatList(terms.invalid, FormatCount));
}

std::string WriteFlow(const FlowSpec& flow, const FabricSpec& fabric) {
  const FlowSpec defaults;
  InlineMap map;
  map.Add("from", HostName(fabric, flow.from));
  map.Add("to", HostName(fabric, flow.to));
  map.Add("size",
          flow.sizes.size() == 1 ? FormatSize(flow.sizes[0]) : FormatList(flow.sizes, FormatSize));
  map.AddUnlessDefault("count", flow.count, defaults.count, FormatCount);
  map.AddUnlessDefault("depth", flow.depth, defaults.depth, FormatCount);
  map.AddUnlessDefault("start", flow.start, defaults.start, FormatTime);
  map.AddIfSet("receive_delay", flow.receive_delay, FormatTime);
  AddManner(flow, map);
  return map.text();
}

// They come from one entry, so the first stands for all.
std::string WriteTriggered(std::span<const FlowSpec> flows, const FabricSpec& fabric) {
  InlineMap map;
  AddManner(flows.front(), map);
  return (map.empty() ? "" : map.Join("\n    ") + "\n    ") +
         WriteContent(WriteMatrix(flows, fabric), "    ");
}

// Only a matrix has triggers, so each stretch of flows that shares some becomes one.
std::string WriteWorkload(std::span<const FlowSpec> flows, const FabricSpec& fabric) {
  std::map<uint32_t, size_t> ends;  // By trigger: just past the last flow that names it.
  for (size_t i = 0; i < flows.size(); ++i) {
    for (const uint32_t trigger : TriggersOf(flows[i])) ends[trigger] = i + 1;
  }
  std::string text;
  for (size_t first = 0, end = 1; first < flows.size(); first = end++) {
    for (size_t i = first; i < end; ++i) {
      for (const uint32_t trigger : TriggersOf(flows[i])) end = std::max(end, ends[trigger]);
    }
    text += "  - ";
    text += TriggersOf(flows[first]).empty()
                ? WriteFlow(flows[first], fabric) + "\n"
                : WriteTriggered(flows.subspan(first, end - first), fabric);
  }
  return text;
}

std::string WriteJob(const JobSpec& job, const FabricSpec& fabric) {
  const JobSpec defaults;
  InlineMap map;
  if (const auto* collective = std::get_if<Collective>(&job.work)) {
    map.Add("collective", NameOf(collective->kind));
    if (collective->algorithm != Algorithm::kRing) {
      map.Add("algorithm", NameOf(collective->algorithm));
    }
    map.Add("size", FormatSize(collective->bytes));
  }
  map.Add("hosts", FormatList(job.hosts, [&](uint32_t host) { return HostName(fabric, host); }));
  if (!job.is_near) map.Add("order", "listed");
  map.AddUnlessDefault("count", job.count, defaults.count, FormatCount);
  map.AddUnlessDefault("slice", job.slice_bytes, defaults.slice_bytes, FormatSize);
  map.AddUnlessDefault("start", job.start, defaults.start, FormatTime);
  map.AddUnlessDefault("priority", job.priority, defaults.priority, FormatCount);
  const auto* training = std::get_if<Training>(&job.work);
  if (training == nullptr) return map.text() + "\n";
  return map.Join("\n    ") + "\n    " +
         WriteContent(WriteTraining(*training, job.hosts.size()), "    ");
}

std::string WriteFault(const FaultSpec& fault) {
  InlineMap map;
  map.Add("kind", NameOf(fault.kind));
  if (!fault.link.empty()) map.Add("link", FormatText(fault.link));
  if (!fault.node.empty()) map.Add("node", FormatText(fault.node));
  if (fault.one_way && !HitsHosts(fault.kind)) map.Add("one_way", "true");
  const FaultKeys keys = KeysOf(fault.kind);
  if (keys.period) map.Add("period", FormatTime(fault.period));
  map.AddUnlessDefault("duty", fault.duty, FaultSpec().duty, FormatProbability);
  map.AddIfSet("reroute", fault.reroute, FormatTime);
  if (keys.probability) map.Add("probability", FormatProbability(fault.probability));
  if (keys.delay) map.Add("delay", FormatTime(fault.delay));
  if (keys.rate) map.Add("rate", FormatRate(fault.rate));
  if (keys.packets) map.Add("packets", FormatList(fault.packets, FormatCount));
  if (keys.mtu) map.Add("mtu", FormatCount(fault.mtu));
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
  if (!scenario.has_payload) text += "payload: none\n";
  if (const InlineMap map = WriteHosts(scenario.hosts); !map.empty()) {
    text += fmt::format("hosts: {}\n", map.text());
  }
  if (const InlineMap map = WriteFabric(scenario.fabric);
      scenario.fabric.kind == FabricKind::kFile) {
    text += fmt::format("fabric:\n  {}\n  {}", map.Join("\n  "),
                        WriteContent(WriteFabricFile(scenario.fabric.file), "  "));
  } else {
    text += fmt::format("fabric: {}\n", map.text());
  }
  if (const InlineMap map = WriteTransport(scenario.transport, scenario.fabric); !map.empty()) {
    text += fmt::format("transport: {}\n", map.text());
  }
  text += "workload:\n" + WriteWorkload(scenario.workload, scenario.fabric);
  for (const JobSpec& job : scenario.jobs) text += "  - " + WriteJob(job, scenario.fabric);
  if (!scenario.faults.empty()) text += "faults:\n";
  for (const FaultSpec& fault : scenario.faults) text += fmt::format("  - {}\n", WriteFault(fault));
  if (!scenario.expect.empty()) text += "expect:\n";
  for (const Expectation& expectation : scenario.expect) {
    text += fmt::format("  {}: {}\n", expectation.metric, WriteBounds(expectation));
  }
  return text;
}

}  // namespace mprud::sim
