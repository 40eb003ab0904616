#include "sim/scenario/format_writers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <variant>
#include <vector>

#include "core/text/quantity.h"
#include "sim/scenario/names.h"
#include "sim/scenario/topology.h"
#include "sim/scenario/triggers.h"

namespace mprud::sim {
namespace {

// `value` over `unit`, a power of ten, with every digit.
std::string FormatIn(uint64_t value, uint64_t unit) {
  std::string fraction = std::to_string(unit + value % unit).substr(1);
  fraction.erase(fraction.find_last_not_of('0') + 1);
  return fmt::format("{}{}{}", value / unit, fraction.empty() ? "" : ".", fraction);
}

std::string WriteTiers(const Tree& tree) {
  const std::vector<Tier>& tiers = tree.tiers;
  const auto radix_down = [&](size_t number) {
    if (number == 0) return tree.hosts / tiers[0].switches;
    return (number == 1 ? tiers[0].switches / tree.pods : tree.pods) * tiers[number].bundle;
  };
  std::string text = fmt::format("Nodes {}\nTiers {}\nPodsize {}\n", tree.hosts, tiers.size(),
                                 tree.hosts / tree.pods);
  for (size_t number = 0; number < tiers.size(); ++number) {
    const Tier& tier = tiers[number];
    text += fmt::format(
        "Tier {}\nDownlink_speed_Gbps {}\nDownlink_Latency_ns {}\nSwitch_Latency_ns {}\n"
        "Bundle {}\nRadix_Down {}\n",
        number, FormatIn(tier.rate.bits_per_second, 1'000'000'000), tier.link_delay.count(),
        tier.switch_delay.count(), tier.bundle, radix_down(number));
    if (number + 1 < tiers.size()) {
      text += fmt::format("Radix_Up {}\n",
                          tiers[number + 1].switches * radix_down(number + 1) / tier.switches);
    }
    if (tier.down_buffer_bytes) text += fmt::format("Queue_Down {}\n", *tier.down_buffer_bytes);
    if (tier.up_buffer_bytes) text += fmt::format("Queue_Up {}\n", *tier.up_buffer_bytes);
  }
  return text;
}

std::string WriteGraph(const Topology& graph) {
  const auto id = [&graph](size_t node) { return graph.nodes[node].substr(1); };
  std::vector<bool> is_inside(graph.nodes.size());
  for (const Link& link : graph.links) {
    if (link.is_inside && link.from >= graph.hosts) is_inside[link.from] = true;
  }
  uint64_t ids = 0;
  std::string switches;
  for (const bool inside : {true, false}) {
    for (size_t node = 0; node < graph.nodes.size(); ++node) {
      ids = std::max(ids, *ParseCount(id(node)) + 1);
      if (node < graph.hosts || is_inside[node] != inside) continue;
      switches.append(switches.empty() ? "" : " ").append(id(node));
    }
  }
  const auto servers = static_cast<size_t>(std::ranges::count(is_inside, true));
  const std::string counts =
      fmt::format("{} {}", graph.nodes.size() - graph.hosts - servers, graph.links.size() / 2);
  std::string text = servers == 0
                         ? fmt::format("{} {}\n", ids, counts)
                         : fmt::format("{} {} {} {} GPU\n", ids,
                                       (graph.hosts + servers - 1) / servers, servers, counts);
  if (!switches.empty()) text += switches + "\n";
  for (size_t i = 0; i < graph.links.size(); i += 2) {
    const Link& link = graph.links[i];
    text += fmt::format("{} {} {} {} {}\n", id(link.from), id(link.to), FormatRate(link.rate),
                        FormatTime(link.delay), link.error_rate);
  }
  return text;
}

// `counts` are those that its flows wait for.
std::string KindOfTrigger(const std::set<uint32_t>& counts) {
  if (counts.size() > 1) return "multishot";
  if (counts.empty() || *counts.begin() == 1) return "oneshot";
  return fmt::format("barrier count {}", *counts.begin());
}

}  // namespace

std::string WriteFabricFile(const FabricFile& file) {
  if (const auto* tree = std::get_if<Tree>(&file)) return WriteTiers(*tree);
  if (const auto* graph = std::get_if<Topology>(&file)) return WriteGraph(*graph);
  return "";
}

std::string WriteTraining(const Training& training, size_t ranks) {
  std::string text =
      fmt::format("HYBRID_TRANSFORMER model_parallel_NPU_group: {} ep: {} all_gpus: {}\n{}\n",
                  training.tensor_ranks, training.expert_ranks, ranks, training.layers.size());
  for (const ModelLayer& layer : training.layers) {
    text += "layer -1";
    for (const Pass& pass : {layer.forward, layer.input_gradient, layer.weight_gradient}) {
      text += fmt::format(" {} ", pass.compute.count());
      text +=
          pass.collective
              ? fmt::format(
                    "{}{} {}", kSimAiCollectiveNames.at(static_cast<size_t>(pass.collective->kind)),
                    kSimAiSuffixes.at(static_cast<size_t>(pass.group)), pass.collective->bytes)
              : "none 0";
    }
    text += fmt::format(" {}\n", layer.update.count());
  }
  return text;
}

std::string WriteMatrix(std::span<const FlowSpec> flows, const FabricSpec& fabric) {
  std::map<uint32_t, std::set<uint32_t>> waits;  // By trigger.
  std::string rows;
  size_t id = 0;
  for (const FlowSpec& flow : flows) {
    for (const uint32_t trigger : TriggersOf(flow)) waits.try_emplace(trigger);
    rows += fmt::format("{}->{} id {} ", HostName(fabric, flow.from).substr(1),
                        HostName(fabric, flow.to).substr(1), ++id);
    if (flow.after) {
      waits[flow.after->trigger].insert(flow.after->count);
      rows += fmt::format("trigger {}", flow.after->trigger + 1);
    } else {
      rows += "start " + FormatIn(flow.start.count(), 1000);
    }
    rows += fmt::format(" size {}", flow.sizes.front());
    if (flow.send_done_trigger) {
      rows += fmt::format(" send_done_trigger {}", *flow.send_done_trigger + 1);
    }
    if (flow.recv_done_trigger) {
      rows += fmt::format(" recv_done_trigger {}", *flow.recv_done_trigger + 1);
    }
    rows += '\n';
  }
  for (const auto& [trigger, counts] : waits) {
    rows += fmt::format("trigger id {} {}\n", trigger + 1, KindOfTrigger(counts));
  }
  return fmt::format("Nodes {}\nConnections {}\nTriggers {}\n{}", BuildTopology(fabric).hosts,
                     flows.size(), waits.size(), rows);
}

}  // namespace mprud::sim
