#include "sim/page/link_loads.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

namespace mprud::sim {

std::vector<double> LinkLoads(const Outcome& outcome, const Topology& topology) {
  const Duration time = outcome.end - outcome.fabric.series_start;
  std::vector<double> loads(topology.links.size());
  if (time <= Duration::zero()) return loads;
  for (size_t link = 0; link < outcome.fabric.links.size(); ++link) {
    loads[link] = 100 * static_cast<double>(outcome.fabric.links[link].payload_bytes) /
                  topology.links[link].rate.BytesIn(time);
  }
  return loads;
}

std::vector<uint32_t> BusiestLinks(std::span<const std::vector<double>> runs, size_t count) {
  std::vector<double> highest(runs.front().size());
  std::vector<uint32_t> links;
  for (uint32_t link = 0; link < highest.size(); ++link) {
    for (const std::vector<double>& loads : runs) {
      highest[link] = std::max(highest[link], loads[link]);
    }
    if (highest[link] > 0) links.push_back(link);
  }
  std::ranges::stable_sort(links, std::greater(), [&](uint32_t link) { return highest[link]; });
  links.resize(std::min(links.size(), count));
  return links;
}

std::vector<double> RankLoads(const std::vector<double>& loads, const Topology& topology,
                              bool between_switches, size_t count) {
  std::vector<double> ranked;
  for (size_t link = 0; link < loads.size(); ++link) {
    const Link& ends = topology.links[link];
    if ((std::min(ends.from, ends.to) >= topology.hosts) == between_switches) {
      ranked.push_back(loads[link]);
    }
  }
  std::ranges::sort(ranked, std::greater());
  if (ranked.size() <= count) return ranked;
  std::vector<double> kept(count);
  for (size_t i = 0; i < count; ++i) kept[i] = ranked[i * (ranked.size() - 1) / (count - 1)];
  return kept;
}

std::string CableSuffix(const Topology& topology, uint32_t link) {
  const std::vector<Link>& links = topology.links;
  const auto parallel = [&](const Link& other) {
    return other.from == links[link].from && other.to == links[link].to;
  };
  if (std::ranges::count_if(links, parallel) == 1) return {};
  const auto earlier = std::count_if(links.begin(), links.begin() + link, parallel);
  return fmt::format(" (cable {})", earlier + 1);
}

}  // namespace mprud::sim
