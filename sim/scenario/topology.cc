#include "sim/scenario/topology.h"

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <set>
#include <utility>
#include <variant>

#include "core/wire/format.h"
#include "sim/scenario/names.h"

namespace mprud::sim {
namespace {

constexpr uint32_t kMaxRoutes = 65'536;

// A hash may put several paths on one route, so spare ones help where there are few routes.
constexpr uint32_t kMinHashedPaths = 4;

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
  if (fabric.kind != FabricKind::kFatTree) {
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

// The most shortest routes between any two hosts, or at least as many as there can be paths.
uint32_t CountRoutes(const FabricSpec& fabric) {
  const Topology topology = BuildTopology(fabric);
  const RouteFinder finder(topology);
  std::set<uint32_t> with_hosts;
  for (const Link& link : topology.links) {
    if (link.from < topology.hosts) with_hosts.insert(link.to);
  }
  uint32_t most = 1;
  for (const uint32_t origin : with_hosts) {
    const std::vector<Reach> reach = finder.From(origin);
    for (const uint32_t other : with_hosts) most = std::max(most, reach[other].routes);
    // A tree looks the same from each of its leaves.
    if (most >= wire::kMaxPaths || !std::holds_alternative<Topology>(fabric.file)) break;
  }
  return most;
}

std::vector<bool> NodesMatching(const Topology& topology, std::string_view pattern) {
  std::vector<bool> matches;
  matches.reserve(topology.nodes.size());
  for (const std::string& name : topology.nodes) matches.push_back(NameMatches(pattern, name));
  return matches;
}

}  // namespace

Topology BuildTopology(const FabricSpec& fabric) {
  if (const auto* graph = std::get_if<Topology>(&fabric.file)) return *graph;
  return BuildTree(TreeOf(fabric));
}

void AddCable(Topology& topology, Link link) {
  topology.links.push_back(link);
  std::swap(link.from, link.to);
  topology.links.push_back(link);
}

RouteFinder::RouteFinder(const Topology& topology) : neighbours_(topology.nodes.size()) {
  for (const Link& link : topology.links) neighbours_[link.from].push_back(link.to);
}

std::vector<Reach> RouteFinder::From(uint32_t origin) const {
  std::vector<Reach> reach(neighbours_.size());
  reach[origin].routes = 1;
  std::vector<uint32_t> reached = {origin};
  for (size_t i = 0; i < reached.size(); ++i) {
    const Reach here = reach[reached[i]];
    for (const uint32_t neighbour : neighbours_[reached[i]]) {
      Reach& next = reach[neighbour];
      if (next.routes == 0) {
        next.hops = here.hops + 1;
        reached.push_back(neighbour);
      }
      if (next.hops > here.hops) next.routes = std::min(kMaxRoutes, next.routes + here.routes);
    }
  }
  return reach;
}

std::string HostName(const FabricSpec& fabric, uint32_t host) {
  if (const auto* graph = std::get_if<Topology>(&fabric.file)) return graph->nodes[host];
  return std::string("h").append(std::to_string(host));
}

uint32_t DefaultPaths(const FabricSpec& fabric) {
  const bool pinned = fabric.routing == Routing::kPinned;
  const bool is_leaf_spine = fabric.kind == FabricKind::kLeafSpine;
  const uint32_t routes = is_leaf_spine ? fabric.spines : CountRoutes(fabric);
  if (pinned) return std::clamp(routes, 1U, wire::kMaxPaths);

  // A hash leaves a third of the routes unused by as many paths, and a fiftieth by four times that.
  // It does not matter where one link can carry all of a leaf's hosts.
  const bool needs_all =
      !is_leaf_spine ||
      fabric.link_rate.bits_per_second / fabric.hosts_per_leaf < fabric.host_rate.bits_per_second;
  const bool is_hashed = fabric.routing == Routing::kEcmp;
  return std::clamp(needs_all && is_hashed ? 4 * routes : routes, kMinHashedPaths, wire::kMaxPaths);
}

bool NameMatches(std::string_view pattern, std::string_view name) {
  size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  name.remove_prefix(star);
  pattern.remove_prefix(star + 1);

  // Taking each piece between stars at its first place leaves the most room for the rest.
  while ((star = pattern.find('*')) != std::string_view::npos) {
    const size_t place = name.find(pattern.substr(0, star));
    if (place == std::string_view::npos) return false;
    name.remove_prefix(place + star);
    pattern.remove_prefix(star + 1);
  }
  return name.ends_with(pattern);
}

std::string LinkName(const Topology& topology, uint32_t link) {
  return topology.nodes[topology.links[link].from] + "-" + topology.nodes[topology.links[link].to];
}

std::vector<uint32_t> LinksHit(const Topology& topology, const FaultSpec& fault) {
  if (HitsHosts(fault.kind)) return {};

  // A fault on a node is one on the links from that node to any other.
  const std::string link = fault.node.empty() ? fault.link : fault.node + "-*";
  const size_t dash = link.find('-');
  if (dash == std::string::npos) return {};
  const std::vector<bool> first = NodesMatching(topology, link.substr(0, dash));
  const std::vector<bool> second = NodesMatching(topology, link.substr(dash + 1));

  std::vector<uint32_t> hit;
  for (uint32_t i = 0; i < topology.links.size(); ++i) {
    const Link& candidate = topology.links[i];
    const bool forward = first[candidate.from] && second[candidate.to];
    const bool backward = first[candidate.to] && second[candidate.from];
    if (forward || (backward && !fault.one_way)) hit.push_back(i);
  }
  return hit;
}

std::vector<uint32_t> HostsHit(const Topology& topology, const FaultSpec& fault) {
  if (!HitsHosts(fault.kind)) return {};
  std::vector<uint32_t> hit;
  for (uint32_t host = 0; host < topology.hosts; ++host) {
    if (NameMatches(fault.node, topology.nodes[host])) hit.push_back(host);
  }
  return hit;
}

}  // namespace mprud::sim
