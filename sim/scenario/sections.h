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

HostsSpec ReadHosts(const Field& section);
FabricSpec ReadFabric(const Field& section);

// The part of ReadFabric() that reads the kind and its shape.
FabricSpec ReadShape(const Field& section);

// Changes only what the section names.
void ReadTransport(const Field& section, TransportSpec& transport);

// Adds flows and jobs, and the faults that flow files name. It uses the scenario's seed.
void ReadWorkload(const Field& section, const Topology& topology, Scenario& scenario);
std::vector<FaultSpec> ReadFaults(const Field& section, const Topology& topology);
std::vector<Expectation> ReadExpectations(const Field& section);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_SECTIONS_H_
