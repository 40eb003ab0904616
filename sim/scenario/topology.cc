#include "sim/scenario/topology.h"

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <numeric>
#include <set>
#include <utility>
#include <variant>

#include "core/wire/format.h"
#include "sim/scenario/names.h"

namespace mprud::sim {
namespace {

constexpr uint32_t kMaxRoutes = 65'536;

// A hash may put several paths on one route, so spare ones help where there are few routes.

std::vector<bool> NodesMatching(const Topology& topology, std::string_view pattern) {
  std::vector<bool> matches;
  matches.reserve(topology.nodes.size());
  for (const std::string& name : topology.nodes) matches.push_back(NameMatches(pattern, name));
  // To the file, a host that forwards and its switch are one node.
  size_t own = topology.nodes.size() - topology.forwarders.size();
  for (const uint32_t host : topology.forwarders) {
    if (matches[host]) matches[own] = true;
    ++own;
  }
  return matches;
}

}  // namespace

void AddCable(Topology& topology, Link link) {
  topology.links.push_back(link);
  std::swap(link.from, link.to);
  topology.links.push_back(link);
}

std::vector<uint32_t> FindParts(const Topology& topology) {
  std::vector<uint32_t> parts(topology.nodes.size());
  std::iota(parts.begin(), parts.end(), 0);
  const auto find = [&parts](uint32_t node) {
    while (parts[node] != node) node = parts[node] = parts[parts[node]];
    return node;
  };
  for (const Link& link : topology.links) {
    if (std::min(link.from, link.to) < topology.hosts) continue;
    const uint32_t one = find(link.from);
    const uint32_t other = find(link.to);
    parts[std::max(one, other)] = std::min(one, other);
  }
  for (uint32_t node = 0; node < parts.size(); ++node) parts[node] = find(node);
  return parts;
}

std::vector<HostLinks> LinksOfHosts(const Topology& topology) {
  std::vector<HostLinks> hosts(topology.hosts);
  for (uint32_t number = 0; number < topology.links.size(); ++number) {
    const Link& link = topology.links[number];
    if (link.from >= topology.hosts) continue;
    (link.is_inside ? hosts[link.from].inside : hosts[link.from].nics).push_back(number);
  }
  const std::vector<uint32_t> parts = FindParts(topology);
  const auto part_of = [&](uint32_t link) { return parts[topology.links[link].to]; };
  for (HostLinks& host : hosts) {
    std::ranges::stable_sort(host.nics, {}, part_of);
    std::ranges::stable_sort(host.inside, {}, part_of);
    if (!host.inside.empty()) host.server = part_of(host.inside.front());
  }
  return hosts;
}

RouteFinder::RouteFinder(const Topology& topology)
    : hosts_(topology.hosts), neighbours_(topology.nodes.size()) {
  for (const Link& link : topology.links) {
    if (!link.is_inside) neighbours_[link.from].push_back(link.to);
  }
}

std::vector<Reach> RouteFinder::From(uint32_t origin) const {
  std::vector<Reach> reach(neighbours_.size());
  reach[origin].routes = 1;
  std::vector<uint32_t> reached = {origin};
  for (size_t i = 0; i < reached.size(); ++i) {
    if (i > 0 && reached[i] < hosts_) continue;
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

uint32_t CountRoutes(const FabricSpec& fabric) {
  const Topology topology = BuildTopology(fabric);
  const RouteFinder finder(topology);
  std::set<uint32_t> with_hosts;
  for (const Link& link : topology.links) {
    if (link.from < topology.hosts && !link.is_inside) with_hosts.insert(link.to);
  }
  uint32_t most = 1;
  for (const uint32_t origin : with_hosts) {
    const std::vector<Reach> reach = finder.From(origin);
    for (const uint32_t other : with_hosts) most = std::max(most, reach[other].routes);
    // A built-in shape looks the same from each of its leaves.
    if (most >= wire::kMaxPaths || !std::holds_alternative<Topology>(fabric.file)) break;
  }
  return most;
}

uint32_t PathsToCover(const FabricSpec& fabric) {
  constexpr uint32_t kLeastHashed = 4;
  const bool is_leaf_spine = fabric.kind == FabricKind::kLeafSpine;
  const uint32_t routes = is_leaf_spine ? fabric.spines : CountRoutes(fabric);
  uint32_t nics = 1;
  for (const HostLinks& host : LinksOfHosts(BuildTopology(fabric))) {
    nics = std::max(nics, static_cast<uint32_t>(host.nics.size()));
  }
  // A hash leaves a third of the routes unused by as many paths, and a fiftieth by four times that.
  // It does not matter where one link can carry all of a leaf's hosts.
  const bool needs_all =
      !is_leaf_spine ||
      fabric.link_rate.bits_per_second / fabric.hosts_per_leaf < fabric.host_rate.bits_per_second;
  const uint32_t each = needs_all && fabric.routing == Routing::kEcmp ? 4 * routes : routes;
  const uint32_t least = fabric.routing == Routing::kPinned ? 1 : kLeastHashed;
  return nics * std::min(std::max(each, least), wire::kMaxPaths / nics);
}

uint32_t DefaultPaths(const FabricSpec& fabric) {
  return fabric.routing == Routing::kPinned ? PathsToCover(fabric) : wire::kDefaultPaths;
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
    if (!candidate.is_inside && (forward || (backward && !fault.one_way))) hit.push_back(i);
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
