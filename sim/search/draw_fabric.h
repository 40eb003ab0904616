// Random fabrics of every kind, with few hosts. draw_cluster.h adds the kinds of AI clusters.

#ifndef MPRUD_SIM_SEARCH_DRAW_FABRIC_H_
#define MPRUD_SIM_SEARCH_DRAW_FABRIC_H_

#include "sim/scenario/scenario.h"
#include "sim/search/dice.h"

namespace mprud::sim {

FabricSpec DrawFabric(Dice& dice);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SEARCH_DRAW_FABRIC_H_
