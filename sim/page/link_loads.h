// How full the links were. A link's load is the payload that it carried, as a percentage of what
// its own rate allows from the run's first payload to its end. Each cable and direction is a link.

#ifndef MPRUD_SIM_PAGE_LINK_LOADS_H_
#define MPRUD_SIM_PAGE_LINK_LOADS_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "sim/run/outcome.h"
#include "sim/scenario/graph.h"

namespace mprud::sim {

// By link.
std::vector<double> LinkLoads(const Outcome& outcome, const Topology& topology);

// At most `count` links that carried payload, by their highest load in any of the runs.
std::vector<uint32_t> BusiestLinks(std::span<const std::vector<double>> runs, size_t count);

// The loads of the links between switches, or of those of hosts, from the highest down. Of more
// than `count` it keeps the two ends and evenly spaced ones between.
std::vector<double> RankLoads(const std::vector<double>& loads, const Topology& topology,
                              bool between_switches, size_t count);

// Such as " (cable 2)" where several cables join the link's two ends, and otherwise empty.
std::string CableSuffix(const Topology& topology, uint32_t link);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_PAGE_LINK_LOADS_H_
