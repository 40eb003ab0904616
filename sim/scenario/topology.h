// The graph that a FabricSpec describes, and the names by which faults point into it.

#ifndef MPRUD_SIM_SCENARIO_TOPOLOGY_H_
#define MPRUD_SIM_SCENARIO_TOPOLOGY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/scenario/graph.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

Topology BuildTopology(const FabricSpec& fabric);

// Adds `link`, and its like in the other direction.
void AddCable(Topology& topology, Link link);

// By node: the lowest of the switches that it is joined to, by links between switches alone.
std::vector<uint32_t> FindParts(const Topology& topology);

// The links that leave a host, each kind in the order of the parts that they lead to.
struct HostLinks {
  std::vector<uint32_t> nics;
  std::vector<uint32_t> inside;
  std::optional<uint32_t> server;  // The same for hosts that their inside links join.
};
std::vector<HostLinks> LinksOfHosts(const Topology& topology);

// The shortest routes from one node to another, through switches of the fabric alone.
struct Reach {
  uint32_t hops = 0;
  uint32_t routes = 0;  // None if it is out of reach. The count stops at 65,536.
};

// For many searches of one topology.
class RouteFinder {
 public:
  explicit RouteFinder(const Topology& topology);

  // By node. Cables run both ways, so these are also the routes to `origin`.
  std::vector<Reach> From(uint32_t origin) const;

 private:
  uint32_t hosts_;
  std::vector<std::vector<uint32_t>> neighbours_;
};

inline std::vector<Reach> ReachFrom(const Topology& topology, uint32_t origin) {
  return RouteFinder(topology).From(origin);
}

// As in the topology, without building it.
std::string HostName(const FabricSpec& fabric, uint32_t host);

// The most shortest routes between the switches of any two NICs, or at least as many as there can
// be paths.
uint32_t CountRoutes(const FabricSpec& fabric);

// The fewest paths that use about all routes which matter.
uint32_t PathsToCover(const FabricSpec& fabric);

// The paths of a connection when a scenario names no number.
uint32_t DefaultPaths(const FabricSpec& fabric);

// Whether `pattern`, in which `*` stands for any text, covers the whole of `name`.
bool NameMatches(std::string_view pattern, std::string_view name);

// Such as "leaf0-spine1". Cables that join the same two switches share a name.
std::string LinkName(const Topology& topology, uint32_t link);

// The links that a fault hits, ascending and each once. A fault on a node hits all of that node's
// links, or with `one_way` those that leave it. Empty for pause and restart. No fault
// hits a link inside a server.
std::vector<uint32_t> LinksHit(const Topology& topology, const FaultSpec& fault);

// The hosts that a pause or restart hits, ascending. Empty for the other kinds.
std::vector<uint32_t> HostsHit(const Topology& topology, const FaultSpec& fault);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_TOPOLOGY_H_
