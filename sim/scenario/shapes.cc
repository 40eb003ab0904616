// Builds the graph of each kind of fabric.

#include <algorithm>
#include <cassert>
#include <chrono>
#include <cstdint>
#include <map>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "sim/scenario/bounds.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

// Of the links inside a server. An assumption, of the order that NVLink has.
constexpr Duration kInsideDelay = std::chrono::nanoseconds(250);

// Returns the number of the first.
uint32_t AddNodes(Topology& topology, std::string_view prefix, uint32_t count) {
  const auto first = static_cast<uint32_t>(topology.nodes.size());
  for (uint32_t i = 0; i < count; ++i) {
    topology.nodes.push_back(std::string(prefix).append(std::to_string(i)));
  }
  return first;
}

void AddBundle(Topology& topology, uint32_t lower, const Tier& below, uint32_t upper,
               const Tier& above) {
  for (uint32_t i = 0; i < above.bundle; ++i) {
    topology.links.push_back({.from = lower,
                              .to = upper,
                              .rate = above.rate,
                              .delay = above.link_delay + above.switch_delay,
                              .buffer_bytes = below.up_buffer_bytes});
    topology.links.push_back({.from = upper,
                              .to = lower,
                              .rate = above.rate,
                              .delay = above.link_delay + below.switch_delay,
                              .buffer_bytes = above.down_buffer_bytes});
  }
}

Topology BuildTree(const Tree& tree) {
  const std::vector<Tier>& tiers = tree.tiers;
  const bool has_aggs = tiers.size() == 3;
  Topology topology{.hosts = tree.hosts, .spines = tiers.back().switches};
  AddNodes(topology, "h", tree.hosts);
  const uint32_t first_leaf = AddNodes(topology, "leaf", tiers[0].switches);
  const uint32_t first_above = AddNodes(topology, has_aggs ? "agg" : "spine", tiers[1].switches);
  const uint32_t hosts_per_leaf = tree.hosts / tiers[0].switches;
  const uint32_t leaves_per_pod = tiers[0].switches / tree.pods;
  const uint32_t above_per_pod = tiers[1].switches / tree.pods;
  assert(leaves_per_pod > 0);

  for (uint32_t host = 0; host < tree.hosts; ++host) {
    AddBundle(topology, host, {}, first_leaf + host / hosts_per_leaf, tiers[0]);
  }
  for (uint32_t leaf = 0; leaf < tiers[0].switches; ++leaf) {
    const uint32_t first_in_pod = first_above + leaf / leaves_per_pod * above_per_pod;
    for (uint32_t i = 0; i < above_per_pod; ++i) {
      AddBundle(topology, first_leaf + leaf, tiers[0], first_in_pod + i, tiers[1]);
    }
  }
  if (!has_aggs) return topology;
  assert(above_per_pod > 0);
  const uint32_t first_spine = AddNodes(topology, "spine", topology.spines);
  for (uint32_t agg = 0; agg < tiers[1].switches; ++agg) {
    for (uint32_t spine = agg % above_per_pod; spine < topology.spines; spine += above_per_pod) {
      AddBundle(topology, first_above + agg, tiers[1], first_spine + spine, tiers[2]);
    }
  }
  return topology;
}

Tree TreeOf(const FabricSpec& fabric) {
  if (const auto* tree = std::get_if<Tree>(&fabric.file)) return *tree;
  const auto tier = [&fabric](uint32_t switches, Rate rate) {
    return Tier{.switches = switches, .rate = rate, .link_delay = fabric.link_delay};
  };
  if (fabric.kind == FabricKind::kLeafSpine) {
    return {
        .hosts = fabric.leaves * fabric.hosts_per_leaf,
        .tiers = {tier(fabric.leaves, fabric.host_rate), tier(fabric.spines, fabric.link_rate)}};
  }
  const uint32_t half = fabric.k / 2;
  return {.hosts = fabric.k * half * half,
          .pods = fabric.k,
          .tiers = {tier(fabric.k * half, fabric.host_rate),
                    tier(fabric.k * half, fabric.link_rate), tier(half * half, fabric.link_rate)}};
}

// Hosts fill the leaves in order.
Topology HostsOnLeaves(const FabricSpec& fabric, uint32_t leaves) {
  Topology topology{.hosts = leaves * fabric.hosts_per_leaf};
  AddNodes(topology, "h", topology.hosts);
  const uint32_t first_leaf = AddNodes(topology, "leaf", leaves);
  for (uint32_t host = 0; host < topology.hosts; ++host) {
    AddCable(topology, {host, first_leaf + host / fabric.hosts_per_leaf, fabric.host_rate,
                        fabric.link_delay});
  }
  return topology;
}

void JoinSwitches(Topology& topology, const FabricSpec& fabric, uint32_t one, uint32_t other) {
  AddCable(topology, {one, other, fabric.link_rate, fabric.link_delay});
}

Topology BuildRails(const FabricSpec& fabric) {
  Topology topology{.hosts = fabric.servers * fabric.rails, .spines = fabric.spines};
  AddNodes(topology, "h", topology.hosts);
  const uint32_t first_server = AddNodes(topology, "server", fabric.rails > 1 ? fabric.servers : 0);
  const uint32_t first_leaf = AddNodes(topology, "leaf", fabric.rails);
  const uint32_t first_spine = AddNodes(topology, "spine", fabric.spines);
  for (uint32_t host = 0; host < topology.hosts; ++host) {
    AddCable(topology,
             {host, first_leaf + host % fabric.rails, fabric.host_rate, fabric.link_delay});
  }
  for (uint32_t leaf = first_leaf; leaf < first_spine; ++leaf) {
    for (uint32_t spine = 0; spine < fabric.spines; ++spine) {
      JoinSwitches(topology, fabric, leaf, first_spine + spine);
    }
  }
  for (uint32_t host = 0; host < topology.hosts && fabric.rails > 1; ++host) {
    AddCable(topology, {.from = host,
                        .to = first_server + host / fabric.rails,
                        .rate = fabric.inside_rate,
                        .delay = kInsideDelay,
                        .is_inside = true});
  }
  return topology;
}

// Along each dimension, the switches form a ring or are all joined to each other.
Topology BuildDirect(const FabricSpec& fabric) {
  uint32_t leaves = 1;
  for (const uint32_t length : fabric.dimensions) leaves *= length;
  Topology topology = HostsOnLeaves(fabric, leaves);
  uint32_t stride = 1;
  for (const uint32_t length : fabric.dimensions) {
    for (uint32_t leaf = 0; leaf < leaves; ++leaf) {
      const uint32_t place = leaf / stride % length;
      for (uint32_t step = 1; place + step < length; ++step) {
        if (fabric.kind == FabricKind::kTorus && step != 1 && step != length - 1) continue;
        JoinSwitches(topology, fabric, topology.hosts + leaf,
                     topology.hosts + leaf + step * stride);
      }
    }
    stride *= length;
  }
  return topology;
}

// Each group is a leaf-spine, whose spine i is joined to spine i of every other group.
Topology BuildDragonflyPlus(const FabricSpec& fabric) {
  Topology topology = HostsOnLeaves(fabric, fabric.groups * fabric.leaves);
  topology.spines = fabric.groups * fabric.spines;
  const uint32_t first_spine = AddNodes(topology, "spine", topology.spines);
  for (uint32_t leaf = 0; leaf < fabric.groups * fabric.leaves; ++leaf) {
    for (uint32_t spine = 0; spine < fabric.spines; ++spine) {
      JoinSwitches(topology, fabric, topology.hosts + leaf,
                   first_spine + leaf / fabric.leaves * fabric.spines + spine);
    }
  }
  for (uint32_t spine = 0; spine < topology.spines; ++spine) {
    for (uint32_t other = spine + fabric.spines; other < topology.spines; other += fabric.spines) {
      JoinSwitches(topology, fabric, first_spine + spine, first_spine + other);
    }
  }
  return topology;
}

Topology BuildPlane(const FabricSpec& fabric) {
  if (fabric.kind == FabricKind::kRails) return BuildRails(fabric);
  if (fabric.kind == FabricKind::kDragonflyPlus) return BuildDragonflyPlus(fabric);
  return fabric.dimensions.empty() ? BuildTree(TreeOf(fabric)) : BuildDirect(fabric);
}

// The spines of all planes stay the last nodes, and a server keeps its one switch.
Topology WithPlanes(const Topology& one, uint32_t planes) {
  const auto nodes = static_cast<uint32_t>(one.nodes.size());
  std::vector<bool> is_shared(nodes);
  for (const Link& link : one.links) {
    if (link.from < one.hosts || link.is_inside) is_shared[link.from] = true;
  }
  Topology all{.hosts = one.hosts, .spines = one.spines * planes};
  std::vector numbers(planes, std::vector<uint32_t>(nodes));
  for (const auto& [first, end] :
       {std::pair(0U, nodes - one.spines), std::pair(nodes - one.spines, nodes)}) {
    for (uint32_t plane = 0; plane < planes; ++plane) {
      const std::string prefix =
          plane == 0 ? "" : std::string("p").append(std::to_string(plane)).append(".");
      for (uint32_t node = first; node < end; ++node) {
        const bool is_new = plane == 0 || !is_shared[node];
        numbers[plane][node] = is_new ? static_cast<uint32_t>(all.nodes.size()) : numbers[0][node];
        if (is_new) all.nodes.push_back(prefix + one.nodes[node]);
      }
    }
  }
  for (uint32_t plane = 0; plane < planes; ++plane) {
    for (Link link : one.links) {
      if (plane > 0 && link.is_inside) continue;
      link.from = numbers[plane][link.from];
      link.to = numbers[plane][link.to];
      all.links.push_back(link);
    }
  }
  return all;
}

// Whether a host can use each of its links as a NIC. Path i joins NIC i of both ends, so those must
// be in the same part of the graph, and likewise the links inside a server.
bool HasMatchingNics(const Topology& graph) {
  const auto joins_hosts = [&](const Link& link) {
    return std::max(link.from, link.to) < graph.hosts;
  };
  if (std::ranges::any_of(graph.links, joins_hosts)) return false;
  const std::vector<uint32_t> parts = FindParts(graph);
  const auto parts_of = [&](const std::vector<uint32_t>& links) {
    std::vector<uint32_t> found;
    found.reserve(links.size());
    for (const uint32_t link : links) found.push_back(parts[graph.links[link].to]);
    if (!found.empty() && found.front() == found.back()) found.resize(1);
    return found;
  };
  const std::vector<HostLinks> hosts = LinksOfHosts(graph);
  std::map<uint32_t, std::vector<uint32_t>> servers;
  return std::ranges::all_of(hosts, [&](const HostLinks& host) {
    const std::vector<uint32_t> inside = parts_of(host.inside);
    return !host.nics.empty() && host.nics.size() <= kMaxNics && host.inside.size() <= kMaxNics &&
           parts_of(host.nics) == parts_of(hosts.front().nics) &&
           (inside.empty() || servers.try_emplace(inside.front(), inside).first->second == inside);
  });
}

// A host that has to forward packets gets a switch of its own, which takes over its links.
Topology WithForwarders(Topology graph) {
  constexpr Rate kFastest = Rate::Gbps(100'000);
  std::vector<uint32_t> cables(graph.hosts);
  std::vector<uint64_t> rates(graph.hosts);
  for (Link& link : graph.links) {
    link.is_inside = false;
    if (link.from >= graph.hosts) continue;
    cables[link.from] += link.to < graph.hosts ? 2 : 1;
    rates[link.from] += link.rate.bits_per_second;
  }
  std::vector<uint32_t> stand_ins(graph.nodes.size());
  std::iota(stand_ins.begin(), stand_ins.end(), 0);
  for (uint32_t host = 0; host < graph.hosts; ++host) {
    if (cables[host] == 1) continue;
    stand_ins[host] = static_cast<uint32_t>(graph.nodes.size());
    graph.nodes.push_back(std::string("s").append(graph.nodes[host], 1));
    graph.forwarders.push_back(host);
  }
  for (Link& link : graph.links) {
    link.from = stand_ins[link.from];
    link.to = stand_ins[link.to];
  }
  for (const uint32_t host : graph.forwarders) {
    AddCable(graph, {host, stand_ins[host], std::min(Rate{rates[host]}, kFastest)});
  }
  return graph;
}

}  // namespace

Topology BuildTopology(const FabricSpec& fabric) {
  if (const auto* graph = std::get_if<Topology>(&fabric.file)) {
    return HasMatchingNics(*graph) ? *graph : WithForwarders(*graph);
  }
  return fabric.planes == 1 ? BuildPlane(fabric) : WithPlanes(BuildPlane(fabric), fabric.planes);
}

}  // namespace mprud::sim
