// The RC baselines as a host's transport, and the same model on the links inside a server.
// docs/baselines.md describes it.

#ifndef MPRUD_SIM_BASELINE_BASELINE_H_
#define MPRUD_SIM_BASELINE_BASELINE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "core/base/result.h"
#include "sim/fabric/fabric.h"
#include "sim/run/transport.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

// The first thing that the flow asks for and the model lacks, as the file has it. Empty if there is
// none.
std::string FindUnmodelled(const FlowSpec& flow);

// Fails if the scenario names a baseline, and asks for something that its model lacks.
Status CheckBaseline(const Scenario& scenario);

// Plugs an RC NIC into the host. The scenario's transport must be one of the baselines.
std::unique_ptr<Transport> MakeBaseline(const Scenario& scenario, Fabric& fabric, uint32_t host);

// For a host that is in a server. The GPUs move these bytes, so the host pays nothing.
std::unique_ptr<Transport> MakeInsideTransport(Fabric& fabric, uint32_t host);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_BASELINE_BASELINE_H_
