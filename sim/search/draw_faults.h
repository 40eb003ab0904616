// The faults of a random scenario, aimed at the links and hosts that its flows use, while they do.
// Most of them end. Those that do not leave a way through, or stop a host's process for good.

#ifndef MPRUD_SIM_SEARCH_DRAW_FAULTS_H_
#define MPRUD_SIM_SEARCH_DRAW_FAULTS_H_

#include <vector>

#include "sim/scenario/scenario.h"
#include "sim/search/dice.h"
#include "sim/search/extent.h"

namespace mprud::sim {

// The scenario must have its fabric, paths and workload.
std::vector<FaultSpec> DrawFaults(Dice& dice, const Extent& extent, const Scenario& scenario);

// Holds some of a flow's packets back for longer than its connection lives, which chance alone
// hardly ever does. It sets `peer_timeout`.
void AddStragglers(Dice& dice, Scenario& scenario);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SEARCH_DRAW_FAULTS_H_
