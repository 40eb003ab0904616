// A host as an ns-3 node: its NICs, as the ports of one device, and the links inside its server.

#ifndef MPRUD_SIM_FABRIC_HOST_STATION_H_
#define MPRUD_SIM_FABRIC_HOST_STATION_H_

#include <cstdint>
#include <vector>

#include "sim/fabric/host_port.h"
#include "sim/fabric/port.h"
#include "sim/fabric/routes.h"
#include "sim/fabric/world.h"
#include "sim/nic/config.h"
#include "sim/nic/nic.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

class HostStation final : public Station {
 public:
  HostStation(World& world, const NicConfig& config) : world_(&world), nic_(config, world.loop) {}

  Nic& nic() { return nic_; }

  // From now on those links of the host serve the ports of this NIC, in their order.
  void Plug(NetworkSide& nic, const std::vector<uint32_t>& links) {
    for (uint32_t port = 0; port < links.size(); ++port) {
      HostPortOf(*world_, links[port]).Attach(nic, port);
    }
    nic.set_on_send_posted(
        [this, &links](uint32_t port) { HostPortOf(*world_, links[port]).Wake(); });
  }

  Port& AddPort(uint32_t link, const Link& spec) override {
    const auto port = ns3::CreateObject<HostPort>(*world_, link, spec);
    AddDevice(port);
    return *port;
  }

  void Accept(uint32_t link, Packet* packet) override {
    HostPortOf(*world_, Reverse(link)).Accept(packet);
  }

 private:
  World* world_;
  Nic nic_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_HOST_STATION_H_
