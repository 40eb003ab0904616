#include "sim/run/make_transport.h"

#include "sim/baseline/baseline.h"
#include "sim/run/configure.h"
#include "sim/run/mprud_transport.h"

namespace mprud::sim {

std::unique_ptr<Transport> MakeTransport(const Scenario& scenario, Fabric& fabric, uint32_t host,
                                         const EndpointConfig& config) {
  if (scenario.transport.kind != TransportKind::kMprud) return MakeBaseline(scenario, fabric, host);
  return std::make_unique<MprudTransport>(fabric.nic(host), config, CostsOf(scenario.hosts),
                                          scenario.hosts.memory, scenario.transport.has_key);
}

}  // namespace mprud::sim
