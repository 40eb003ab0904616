// How a scenario sets up an endpoint, and the faults of its NIC.

#ifndef MPRUD_SIM_RUN_CONFIGURE_H_
#define MPRUD_SIM_RUN_CONFIGURE_H_

#include "core/transport/config.h"
#include "sim/controllers/registry.h"
#include "sim/nic/config.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

inline EndpointConfig Configure(const TransportSpec& transport, EndpointConfig config) {
  config.paths = transport.paths;
  config.placement = transport.placement;
  config.peer_timeout = transport.peer_timeout;
  config.first_sequence = transport.first_sequence;
  if (!transport.controller.empty()) config.controller = Controllers().at(transport.controller);
  if (transport.idle_after) config.idle_after = transport.idle_after;
  config.answers_first = transport.answers_first.value_or(config.answers_first);
  config.lanes = transport.lanes.value_or(config.lanes);
  config.lane_depth = transport.lane_depth.value_or(config.lane_depth);
  config.slots = transport.slots.value_or(config.slots);
  config.shared_depth = transport.shared_depth.value_or(config.shared_depth);
  config.send_depth = transport.send_depth.value_or(config.send_depth);
  config.buffers = transport.buffers.value_or(config.buffers);
  config.served = transport.served.value_or(config.served);
  config.transmissions = transport.transmissions.value_or(config.transmissions);
  return config;
}

inline HostCosts CostsOf(const HostsSpec& hosts) {
  HostCosts costs{.per_datagram = hosts.per_datagram,
                  .copy_rate = hosts.copy_rate,
                  .gpu_delay = hosts.gpu_delay,
                  .cores = hosts.cores};
  if (hosts.control_call) {
    costs.create_address_handle = costs.set_q_key = costs.reset = *hosts.control_call;
  }
  return costs;
}

// For a kind that HitsNics().
inline NicFault ToNicFault(const FaultSpec& fault, Time origin) {
  return {fault.kind == FaultKind::kRefuse ? NicFault::Kind::kRefuse : NicFault::Kind::kBreak,
          fault.probability, origin + fault.at, fault.until ? origin + *fault.until : kNever};
}

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_CONFIGURE_H_
