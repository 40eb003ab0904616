#include "sim/report/links.h"

#include <algorithm>
#include <map>
#include <utility>

namespace mprud::sim {
namespace {

void Add(const LinkFigures& cable, LinkFigures& sum) {
  sum.packets += cable.packets;
  sum.payload_bytes += cable.payload_bytes;
  sum.drops += cable.drops;
  sum.buffer_drops += cable.buffer_drops;
  sum.nic_drops += cable.nic_drops;
  sum.ecn_marks += cable.ecn_marks;
  sum.pauses += cable.pauses;
  sum.cache_misses += cable.cache_misses;
  sum.peak_queue_bytes = std::max(sum.peak_queue_bytes, cable.peak_queue_bytes);
  sum.paused = std::max(sum.paused, cable.paused);
  sum.failover = std::max(sum.failover, cable.failover);
  sum.reuse = std::max(sum.reuse, cable.reuse);
  sum.payload_series.resize(std::max(sum.payload_series.size(), cable.payload_series.size()));
  for (size_t step = 0; step < cable.payload_series.size(); ++step) {
    sum.payload_series[step] += cable.payload_series[step];
  }
}

}  // namespace

std::vector<NamedLink> NameLinks(const FabricFigures& fabric, const Topology& topology) {
  std::vector<NamedLink> links;
  std::map<std::pair<uint32_t, uint32_t>, size_t> places;
  for (uint32_t link = 0; link < fabric.links.size(); ++link) {
    const auto [place, fresh] =
        places.try_emplace({topology.links[link].from, topology.links[link].to}, links.size());
    if (fresh) {
      links.push_back({LinkName(topology, link), fabric.links[link]});
    } else {
      Add(fabric.links[link], links[place->second].figures);
    }
  }
  return links;
}

}  // namespace mprud::sim
