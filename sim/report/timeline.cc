#include "sim/report/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "sim/report/wording.h"
#include "sim/scenario/names.h"

namespace mprud::sim {
namespace {

// The links or hosts to which the same thing happened at the same time.
using Groups = std::map<std::pair<Duration, std::string_view>, std::vector<std::string>>;

void AddOutages(const FabricFigures& fabric, const Topology& topology, Groups& groups) {
  for (uint32_t link = 0; link < fabric.links.size(); ++link) {
    const std::vector<DownInterval>& opposite = fabric.links[link ^ 1].down;
    for (const DownInterval& outage : fabric.links[link].down) {
      const bool both_ways = std::ranges::find(opposite, outage) != opposite.end();
      if (both_ways && link % 2 == 1) continue;
      const std::string name = LinkName(topology, link) + (both_ways ? "" : " (one way)");
      groups[{outage.from, "link down"}].push_back(name);
      if (outage.until) groups[{*outage.until, "link repaired"}].push_back(name);
    }
    const LinkFigures& figures = fabric.links[link];
    if (figures.down_truncated && (link % 2 == 0 || figures.down != opposite)) {
      const Duration last = figures.down.back().until.value_or(figures.down.back().from);
      groups[{last, "more outages follow, which are not listed"}].push_back(
          LinkName(topology, link));
    }
  }
}

void AddHostFaults(const Scenario& scenario, const Topology& topology, Groups& groups) {
  for (const FaultSpec& fault : scenario.faults) {
    if (HitsNics(fault.kind)) continue;
    const bool pause = fault.kind == FaultKind::kPause;
    for (const uint32_t host : HostsHit(topology, fault)) {
      const std::string& name = topology.nodes[host];
      groups[{fault.at, pause ? "process paused" : "process lost"}].push_back(name);
      if (fault.until) {
        groups[{*fault.until, pause ? "process resumed" : "process restarted"}].push_back(name);
      }
    }
  }
}

}  // namespace

std::vector<Moment> BuildTimeline(const Report& report, const Topology& topology) {
  Groups groups;
  AddOutages(report.outcome.fabric, topology, groups);
  AddHostFaults(report.scenario, topology, groups);

  std::vector<Moment> moments;
  for (const auto& [key, names] : groups) {
    if (key.first > report.outcome.end) break;
    moments.push_back({key.first, fmt::format("{}: {}", key.second, ShowNames(names))});
  }
  for (size_t flow = 0; flow < report.outcome.flows.size(); ++flow) {
    for (const PathChange& change : report.outcome.flows[flow].sender.path_changes) {
      moments.push_back({change.at,
                         fmt::format("transport: flow {} {} path {}", flow,
                                     change.up ? "returns to" : "leaves", change.path),
                         /*fault=*/false});
    }
  }
  std::ranges::stable_sort(moments, {}, &Moment::at);
  return moments;
}

}  // namespace mprud::sim
