// The fabric's figures by name. Parallel cables share a name, so their figures are added up.

#ifndef MPRUD_SIM_REPORT_LINKS_H_
#define MPRUD_SIM_REPORT_LINKS_H_

#include <string>
#include <vector>

#include "sim/fabric/figures.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

struct NamedLink {
  std::string name;
  LinkFigures figures;  // Peaks and times are the largest; outages are the first cable's.
};

// One for each direction, in the topology's order.
std::vector<NamedLink> NameLinks(const FabricFigures& fabric, const Topology& topology);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_REPORT_LINKS_H_
