// Writes the parts of a scenario that have no keys of their own in the formats they came from.

#ifndef MPRUD_SIM_SCENARIO_FORMAT_WRITERS_H_
#define MPRUD_SIM_SCENARIO_FORMAT_WRITERS_H_

#include <span>
#include <string>

#include "sim/scenario/scenario.h"

namespace mprud::sim {

std::string WriteFabricFile(const FabricFile& file);

std::string WriteTraining(const Training& training, size_t ranks);

// Each flow is one message with no receive_delay, and shares no trigger with a flow left out.
std::string WriteMatrix(std::span<const FlowSpec> flows, const FabricSpec& fabric);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_FORMAT_WRITERS_H_
