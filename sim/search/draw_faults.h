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

// Silences a host for some milliseconds while it uses a region that another flow uses too, if any
// does.
void AddStall(Dice& dice, Scenario& scenario);

// Gives links on the way of a flow a smaller MTU than the fabric's, unless that is the least.
void AddNarrowing(Dice& dice, const Extent& extent, Scenario& scenario);

// Stops all hosts for longer than `peer_timeout`, which it sets. One stops a little sooner, and one
// goes on a little later.
void AddSuspension(Dice& dice, const Extent& extent, Scenario& scenario);

// Gives the hosts a key, if the scenario can have one, and most often an attacker. One that
// strikes often is gone by the time that the other faults are.
void AddKey(Dice& dice, Scenario& scenario);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SEARCH_DRAW_FAULTS_H_
