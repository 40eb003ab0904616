// Makes flows from patterns and from Poisson arrivals. The same seed gives the same flows.

#ifndef MPRUD_SIM_SCENARIO_TRAFFIC_H_
#define MPRUD_SIM_SCENARIO_TRAFFIC_H_

#include <cstdint>
#include <vector>

#include "core/base/random.h"
#include "core/base/units.h"
#include "sim/scenario/graph.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

enum class TrafficPattern : uint8_t { kPermutation, kAllToAll, kRing, kIncast };

uint64_t CountFlows(TrafficPattern pattern, uint64_t hosts);

// Copies of `model` between the pattern's pairs of hosts. An incast goes to `model.to`.
std::vector<FlowSpec> ExpandPattern(TrafficPattern pattern, const FlowSpec& model, uint32_t hosts,
                                    Random& random);

// A point of a cumulative distribution, which is linear in between.
struct SizePoint {
  double bytes = 0;
  double share = 0;
};

struct Arrivals {
  std::vector<SizePoint> sizes;  // Neither column falls, and the last share is 1.
  double load = 0;               // Of each host's NICs.
  Duration duration{};
};

double MeanBytes(const std::vector<SizePoint>& sizes);
double ExpectedFlows(const Arrivals& arrivals, const Topology& topology);

// Copies of `model` with one message each, in the order of their starts, from `model.start` on.
std::vector<FlowSpec> ExpandArrivals(const Arrivals& arrivals, const FlowSpec& model,
                                     const Topology& topology, Random& random);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_TRAFFIC_H_
