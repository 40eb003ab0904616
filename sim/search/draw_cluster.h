// What a random scenario has of an AI cluster: its fabrics, hosts that cost time, collectives,
// atomics and shared receives.

#ifndef MPRUD_SIM_SEARCH_DRAW_CLUSTER_H_
#define MPRUD_SIM_SEARCH_DRAW_CLUSTER_H_

#include "sim/scenario/scenario.h"
#include "sim/search/dice.h"
#include "sim/search/extent.h"

namespace mprud::sim {

// Now and then another shape, more planes or NICs, adaptive routing, or switches that reroute.
void VaryFabric(Dice& dice, FabricSpec& fabric);

// The scenario must have its fabric.
void VaryHosts(Dice& dice, Scenario& scenario);
void VaryCopier(Dice& dice, HostsSpec& hosts);

// The flows must have their manners and terms.
void VaryWorkload(Dice& dice, const Extent& extent, Scenario& scenario);

void VaryFaults(Dice& dice, Scenario& scenario);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SEARCH_DRAW_CLUSTER_H_
