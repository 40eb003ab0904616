#include "sim/fabric/routes.h"

#include <algorithm>
#include <map>
#include <utility>

namespace mprud::sim {
namespace {

constexpr uint32_t kOutOfReach = UINT32_MAX;

}  // namespace

Routes::Routes(const Topology& topology)
    : hosts_(topology.hosts),
      exits_(topology.nodes.size() - hosts_),
      avoiders_(topology.links.size()),
      tables_(exits_.size()),
      latest_(exits_.size()) {
  first_attachments_.push_back(0);
  for (const HostLinks& host : LinksOfHosts(topology)) {
    for (const std::vector<uint32_t>* links : {&host.nics, &host.inside}) {
      for (const uint32_t link : *links) {
        attachments_.push_back({topology.links[link].to, Reverse(link)});
      }
    }
    first_attachments_.push_back(static_cast<uint32_t>(attachments_.size()));
  }
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> cables;
  for (uint32_t i = 0; i < topology.links.size(); ++i) {
    const Link& link = topology.links[i];
    if (std::min(link.from, link.to) < hosts_) continue;
    exits_[link.from - hosts_].push_back(
        {.link = i, .to = link.to - hosts_, .rank = cables[{link.from, link.to}]++});
  }
  for (std::vector<Exit>& of_switch : exits_) std::ranges::stable_sort(of_switch, {}, &Exit::rank);
}

void Routes::SetAvoided(std::span<const uint32_t> links, bool avoided) {
  for (const uint32_t link : links) avoided ? ++avoiders_[link] : --avoiders_[link];
  for (std::vector<Choice>& table : tables_) table.clear();
  std::ranges::fill(latest_, Choice());
  links_.clear();
}

std::vector<uint32_t> Routes::CountHopsTo(uint32_t target) const {
  std::vector<uint32_t> hops(exits_.size(), kOutOfReach);
  hops[target] = 0;
  std::vector<uint32_t> reached = {target};
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const Exit& exit : exits_[reached[i]]) {
      if (hops[exit.to] != kOutOfReach || avoiders_[Reverse(exit.link)] > 0) continue;
      hops[exit.to] = hops[reached[i]] + 1;
      reached.push_back(exit.to);
    }
  }
  return hops;
}

void Routes::AddTable(uint32_t target) {
  const std::vector<uint32_t> hops = CountHopsTo(target);
  std::vector<uint32_t> nearer;
  for (size_t from = 0; from < exits_.size(); ++from) {
    nearer.clear();
    uint16_t switches = 0;
    for (const Exit& exit : exits_[from]) {
      if (hops[exit.to] >= hops[from] || avoiders_[exit.link] > 0 || nearer.size() == UINT16_MAX) {
        continue;
      }
      nearer.push_back(exit.link);
      if (exit.rank == 0) ++switches;
    }
    Choice& choice = latest_[from];
    if (!std::ranges::equal(nearer, std::span(links_).subspan(choice.first, choice.count))) {
      choice = {static_cast<uint32_t>(links_.size()), static_cast<uint16_t>(nearer.size()),
                switches};
      links_.insert(links_.end(), nearer.begin(), nearer.end());
    }
  }
  tables_[target] = latest_;
}

NextHops Routes::Next(uint32_t node, uint32_t destination_ipv4) {
  const uint32_t host = (destination_ipv4 >> 8) - (HostIpv4(0, 0) >> 8);
  if (host >= hosts_) return {};
  const uint32_t ports = first_attachments_[host + 1] - first_attachments_[host];
  const uint32_t index = AddressIndex(destination_ipv4);
  const Attachment& attachment = attachments_[first_attachments_[host] + index % ports];
  if (attachment.node == node) return {.links = {&attachment.link, 1}};
  const uint32_t target = attachment.node - hosts_;
  if (tables_[target].empty()) AddTable(target);
  const Choice choice = tables_[target][node - hosts_];
  return {std::span(links_).subspan(choice.first, choice.count), choice.switches, index / ports};
}

}  // namespace mprud::sim
