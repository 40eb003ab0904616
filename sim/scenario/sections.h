// One reader for each section of a scenario file. After a failure, which the field records, the
// result means nothing but is safe to build a topology from.

#ifndef MPRUD_SIM_SCENARIO_SECTIONS_H_
#define MPRUD_SIM_SCENARIO_SECTIONS_H_

#include <cstdint>
#include <vector>

#include "sim/scenario/field.h"
#include "sim/scenario/scenario.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

FabricSpec ReadFabric(const Field& section);

// Changes only what the section names.
void ReadTransport(const Field& section, TransportSpec& transport);

std::vector<FlowSpec> ReadWorkload(const Field& section, const Topology& topology, uint64_t seed);
std::vector<FaultSpec> ReadFaults(const Field& section, const Topology& topology);
std::vector<Expectation> ReadExpectations(const Field& section);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_SECTIONS_H_
