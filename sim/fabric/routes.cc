#include "sim/fabric/routes.h"

#include <algorithm>
#include <cstddef>
#include <limits>

namespace mprud::sim {
namespace {

constexpr uint32_t kUnreached = std::numeric_limits<uint32_t>::max();

// Hops from each switch to `target`. Cables run both ways, so the search can go outwards.
std::vector<uint32_t> Distances(const Topology& topology,
                                const std::vector<std::vector<uint32_t>>& exits, uint32_t target) {
  std::vector<uint32_t> distances(exits.size(), kUnreached);
  distances[target] = 0;
  std::vector<uint32_t> reached = {target};
  for (size_t i = 0; i < reached.size(); ++i) {
    const uint32_t from = reached[i];
    for (const uint32_t link : exits[from]) {
      const uint32_t to = topology.links[link].to - topology.hosts;
      if (distances[to] != kUnreached) continue;
      distances[to] = distances[from] + 1;
      reached.push_back(to);
    }
  }
  return distances;
}

}  // namespace

Routes::Routes(const Topology& topology)
    : hosts_(topology.hosts), attachments_(hosts_), tables_(topology.nodes.size() - hosts_) {
  std::vector<std::vector<uint32_t>> exits(tables_.size());  // To other switches.
  for (uint32_t i = 0; i < topology.links.size(); ++i) {
    const Link& link = topology.links[i];
    if (link.to < hosts_) {
      attachments_[link.to] = {.node = link.from, .link = i};
    } else if (link.from >= hosts_) {
      exits[link.from - hosts_].push_back(i);
    }
  }
  std::vector<Choice> latest(tables_.size());
  for (const Attachment& attachment : attachments_) {
    const uint32_t target = attachment.node - hosts_;
    if (tables_[target].empty()) AddTable(topology, exits, target, latest);
  }
}

// `latest` holds each switch's choice for the previous target. A leaf has the same one for all
// other leaves, and sharing it keeps large fabrics small.
void Routes::AddTable(const Topology& topology, const std::vector<std::vector<uint32_t>>& exits,
                      uint32_t target, std::vector<Choice>& latest) {
  const std::vector<uint32_t> distances = Distances(topology, exits, target);
  std::vector<uint32_t> nearer;
  for (size_t from = 0; from < exits.size(); ++from) {
    nearer.clear();
    for (const uint32_t link : exits[from]) {
      if (distances[topology.links[link].to - hosts_] < distances[from]) nearer.push_back(link);
    }
    Choice& choice = latest[from];
    if (!std::ranges::equal(nearer, std::span(links_).subspan(choice.first, choice.count))) {
      choice = {static_cast<uint32_t>(links_.size()), static_cast<uint32_t>(nearer.size())};
      links_.insert(links_.end(), nearer.begin(), nearer.end());
    }
  }
  tables_[target] = latest;
}

std::span<const uint32_t> Routes::NextLinks(uint32_t node, uint32_t destination_ipv4) const {
  const uint32_t host = (destination_ipv4 >> 8) - (HostIpv4(0, 0) >> 8);
  if (host >= hosts_) return {};
  const Attachment& attachment = attachments_[host];
  if (attachment.node == node) return {&attachment.link, 1};
  const Choice choice = tables_[attachment.node - hosts_][node - hosts_];
  return std::span(links_).subspan(choice.first, choice.count);
}

}  // namespace mprud::sim
