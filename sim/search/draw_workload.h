// Random workloads: flows between chosen hosts, patterns, Poisson arrivals and triggered flows.

#ifndef MPRUD_SIM_SEARCH_DRAW_WORKLOAD_H_
#define MPRUD_SIM_SEARCH_DRAW_WORKLOAD_H_

#include <vector>

#include "sim/scenario/scenario.h"
#include "sim/search/dice.h"
#include "sim/search/extent.h"

namespace mprud::sim {

std::vector<FlowSpec> DrawWorkload(Dice& dice, const Extent& extent, const FabricSpec& fabric);

// Replaces the workload by several flows from one host, with many paths.
void MakeFanOut(Dice& dice, Scenario& scenario);

// Makes the first flow one message of more chunks than a sender may have open, at the least MTU.
void AddLongMessage(Dice& dice, Scenario& scenario);

// Gives the flows their operations, `overlap` and priorities.
void DrawManners(Dice& dice, std::vector<FlowSpec>& workload);

// What `to` promises and denies, and which messages are invalid. The flows must have their manners.
void DrawTerms(Dice& dice, std::vector<FlowSpec>& workload);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SEARCH_DRAW_WORKLOAD_H_
