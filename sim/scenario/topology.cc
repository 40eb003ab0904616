#include "sim/scenario/topology.h"

#include <algorithm>
#include <cstddef>

#include "sim/scenario/names.h"

namespace mprud::sim {
namespace {

constexpr uint32_t kMaxDefaultPaths = 64;

// A hash may put several paths on one spine, so spare ones help where there are few spines.
constexpr uint32_t kMinHashedPaths = 4;

// Returns the number of the first.
uint32_t AddNodes(Topology& topology, std::string_view prefix, uint32_t count) {
  const auto first = static_cast<uint32_t>(topology.nodes.size());
  for (uint32_t i = 0; i < count; ++i) {
    topology.nodes.push_back(std::string(prefix).append(std::to_string(i)));
  }
  return first;
}

void AddCable(Topology& topology, uint32_t lower, uint32_t upper, Rate rate, Duration delay) {
  topology.links.push_back({lower, upper, rate, delay});
  topology.links.push_back({upper, lower, rate, delay});
}

std::vector<bool> NodesMatching(const Topology& topology, std::string_view pattern) {
  std::vector<bool> matches;
  matches.reserve(topology.nodes.size());
  for (const std::string& name : topology.nodes) matches.push_back(NameMatches(pattern, name));
  return matches;
}

}  // namespace

Topology BuildTopology(const FabricSpec& fabric) {
  Topology topology;
  topology.hosts = fabric.leaves * fabric.hosts_per_leaf;
  AddNodes(topology, "h", topology.hosts);
  const uint32_t first_leaf = AddNodes(topology, "leaf", fabric.leaves);
  const uint32_t first_spine = AddNodes(topology, "spine", fabric.spines);
  for (uint32_t host = 0; host < topology.hosts; ++host) {
    AddCable(topology, host, first_leaf + host / fabric.hosts_per_leaf, fabric.host_rate,
             fabric.link_delay);
  }
  for (uint32_t leaf = 0; leaf < fabric.leaves; ++leaf) {
    for (uint32_t spine = 0; spine < fabric.spines; ++spine) {
      AddCable(topology, first_leaf + leaf, first_spine + spine, fabric.link_rate,
               fabric.link_delay);
    }
  }
  return topology;
}

uint32_t DefaultPaths(const FabricSpec& fabric) {
  const uint32_t least = fabric.routing == Routing::kPinned ? 1 : kMinHashedPaths;
  return std::clamp(fabric.spines, least, kMaxDefaultPaths);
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
