// Gives a host the transport that the scenario names.

#ifndef MPRUD_SIM_RUN_MAKE_TRANSPORT_H_
#define MPRUD_SIM_RUN_MAKE_TRANSPORT_H_

#include <cstdint>
#include <memory>

#include "core/transport/config.h"
#include "sim/fabric/fabric.h"
#include "sim/run/transport.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

// Only MPRUD uses `config`.
std::unique_ptr<Transport> MakeTransport(const Scenario& scenario, Fabric& fabric, uint32_t host,
                                         const EndpointConfig& config);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_MAKE_TRANSPORT_H_
