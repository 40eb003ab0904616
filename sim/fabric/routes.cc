#include "sim/fabric/routes.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>

namespace mprud::sim {

// The switches alone, counted from the first one.
class Routes::Graph {
 public:
  struct Exit {
    uint32_t link;
    uint32_t to;
    uint32_t rank;  // Among the cables that join the same two switches.
  };

  explicit Graph(const Topology& topology)
      : finder(topology), exits(topology.nodes.size() - topology.hosts) {
    std::map<std::pair<uint32_t, uint32_t>, uint32_t> cables;
    for (uint32_t i = 0; i < topology.links.size(); ++i) {
      const Link& link = topology.links[i];
      if (std::min(link.from, link.to) < topology.hosts) continue;
      exits[link.from - topology.hosts].push_back(
          {.link = i, .to = link.to - topology.hosts, .rank = cables[{link.from, link.to}]++});
    }
    for (std::vector<Exit>& of_switch : exits) std::ranges::stable_sort(of_switch, {}, &Exit::rank);
  }

  RouteFinder finder;
  std::vector<std::vector<Exit>> exits;
  std::vector<uint32_t> with_hosts;
};

Routes::Routes(const Topology& topology)
    : hosts_(topology.hosts), attachments_(hosts_), tables_(topology.nodes.size() - hosts_) {
  Graph graph(topology);
  for (uint32_t i = 0; i < topology.links.size(); ++i) {
    const Link& link = topology.links[i];
    if (link.to >= hosts_) continue;
    attachments_[link.to] = {.node = link.from, .link = i};
    graph.with_hosts.push_back(link.from - hosts_);
  }
  std::vector<Choice> latest(tables_.size());
  for (const uint32_t target : graph.with_hosts) {
    if (tables_[target].empty()) AddTable(graph, target, latest);
  }
}

// `latest` holds each switch's choice for the previous target. A leaf has the same one for all
// other leaves, and sharing it keeps large fabrics small.
void Routes::AddTable(const Graph& graph, uint32_t target, std::vector<Choice>& latest) {
  const std::vector<Reach> by_node = graph.finder.From(hosts_ + target);
  const std::span<const Reach> reach = std::span(by_node).subspan(hosts_);
  for (const uint32_t from : graph.with_hosts) {
    most_routes_ = std::max(most_routes_, std::min(reach[from].routes, kMaxAddresses));
  }
  std::vector<uint32_t> nearer;
  for (size_t from = 0; from < graph.exits.size(); ++from) {
    nearer.clear();
    uint16_t switches = 0;
    for (const Graph::Exit& exit : graph.exits[from]) {
      if (reach[exit.to].hops >= reach[from].hops || nearer.size() == UINT16_MAX) continue;
      nearer.push_back(exit.link);
      if (exit.rank == 0) ++switches;
    }
    Choice& choice = latest[from];
    if (!std::ranges::equal(nearer, std::span(links_).subspan(choice.first, choice.count))) {
      choice = {static_cast<uint32_t>(links_.size()), static_cast<uint16_t>(nearer.size()),
                switches};
      links_.insert(links_.end(), nearer.begin(), nearer.end());
    }
  }
  tables_[target] = latest;
}

NextHops Routes::Next(uint32_t node, uint32_t destination_ipv4) const {
  const uint32_t host = (destination_ipv4 >> 8) - (HostIpv4(0, 0) >> 8);
  if (host >= hosts_) return {};
  const Attachment& attachment = attachments_[host];
  if (attachment.node == node) return {.links = {&attachment.link, 1}};
  const Choice choice = tables_[attachment.node - hosts_][node - hosts_];
  return {std::span(links_).subspan(choice.first, choice.count), choice.switches};
}

}  // namespace mprud::sim
