// How a scenario's `transport` section sets up an endpoint.

#ifndef MPRUD_SIM_RUN_CONFIGURE_H_
#define MPRUD_SIM_RUN_CONFIGURE_H_

#include "core/transport/config.h"
#include "sim/controllers/registry.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

inline EndpointConfig Configure(const TransportSpec& transport, EndpointConfig config) {
  config.paths = transport.paths;
  config.placement = transport.placement;
  config.peer_timeout = transport.peer_timeout;
  config.first_sequence = transport.first_sequence;
  if (!transport.controller.empty()) config.controller = Controllers().at(transport.controller);
  if (transport.idle_after) config.idle_after = transport.idle_after;
  config.lanes = transport.lanes.value_or(config.lanes);
  config.buffers = transport.buffers.value_or(config.buffers);
  return config;
}

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_CONFIGURE_H_
