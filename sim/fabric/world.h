// What the nodes, ports and cables of one fabric share.

#ifndef MPRUD_SIM_FABRIC_WORLD_H_
#define MPRUD_SIM_FABRIC_WORLD_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "sim/fabric/detours.h"
#include "sim/fabric/event_loop.h"
#include "sim/fabric/mangler.h"
#include "sim/fabric/outages.h"
#include "sim/fabric/packet.h"
#include "sim/fabric/pfc.h"
#include "sim/fabric/reduction.h"
#include "sim/fabric/routes.h"
#include "sim/fabric/tally.h"
#include "sim/scenario/scenario.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

class Port;

struct World {
  World(const Scenario& scenario, const Topology& topology)
      : spec(scenario.fabric),
        entropy(scenario.hosts.entropy),
        seed(scenario.seed),
        routes(topology),
        pauses(topology.hosts) {
    if (spec.pfc) pfc.emplace(*this, topology);
  }

  Picoseconds now() const { return loop.exact_now(); }

  void Record(uint32_t link, const Packet& packet, PacketEvent event) {
    tally.Record(now(), link, packet, event);
  }

  void Discard(uint32_t link, Packet* packet, PacketEvent why) {
    Record(link, *packet, why);
    if (packet->reduction != nullptr) packet->reduction->OnLost(link, why);
    packets.Give(packet);
  }

  FabricSpec spec;
  Entropy entropy;
  uint64_t seed;
  Routes routes;
  Detours detours;
  std::vector<Outages> pauses;     // By host: when its process stands still.
  std::optional<Mangler> mangler;  // If any fault calls for it.
  PacketPool packets;
  Tally tally;
  std::optional<Pfc> pfc;
  std::vector<uint32_t> deadlock;
  std::deque<Reduction> reductions;
  std::vector<Port*> ports;  // By the link that they feed.
  EventLoop loop;            // Last, so that the nodes go before what they use.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_WORLD_H_
