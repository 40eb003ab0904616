// The RC baselines as a host's transport: `rc` with one queue pair for each connection, and
// `rc-multi` with several. docs/baselines.md describes the model.

#ifndef MPRUD_SIM_BASELINE_BASELINE_H_
#define MPRUD_SIM_BASELINE_BASELINE_H_

#include <cstdint>
#include <memory>

#include "core/base/result.h"
#include "sim/fabric/fabric.h"
#include "sim/run/transport.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

// Fails if the scenario names a baseline, and asks for something that its model lacks.
Status CheckBaseline(const Scenario& scenario);

// Plugs an RC NIC into the host. The scenario's transport must be one of the baselines.
std::unique_ptr<Transport> MakeBaseline(const Scenario& scenario, Fabric& fabric, uint32_t host);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_BASELINE_BASELINE_H_
