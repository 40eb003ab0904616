// The fabric's ns-3 nodes: hosts, each with a simulated NIC, and switches.

#ifndef MPRUD_SIM_FABRIC_STATIONS_H_
#define MPRUD_SIM_FABRIC_STATIONS_H_

#include <cstdint>
#include <span>

#include "core/base/random.h"
#include "sim/fabric/capture.h"
#include "sim/fabric/packet.h"
#include "sim/fabric/port.h"
#include "sim/fabric/world.h"
#include "sim/nic/config.h"
#include "sim/nic/nic.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

// It has one port, with no queue: the NIC reads a send only when the wire is free for it.
class Host final : public Station {
 public:
  Host(World& world, const NicConfig& config) : world_(&world), nic_(config, world.loop) {}

  Nic& nic() { return nic_; }
  void set_capture(Capture* capture) { capture_ = capture; }

  Port& AddPort(uint32_t link, const Link& spec) override;
  void Accept(uint32_t link, Packet* packet) override;

  // From now on the NIC's port is down whenever the link that leaves it is. A fault on the other
  // direction alone is silent: a port that was told of it would stop sending as well.
  void FollowLinkState();

  // The NIC's next datagram as a packet for `link`, or null.
  Packet* Emit(uint32_t link);

 private:
  void RecordFrame(const Packet& packet);

  World* world_;
  Nic nic_;
  Port* port_ = nullptr;
  Capture* capture_ = nullptr;
};

// Store and forward, with a finite queue at each outgoing port.
class Switch final : public Station {
 public:
  Switch(World& world, uint32_t node);

  Port& AddPort(uint32_t link, const Link& spec) override;
  void Accept(uint32_t link, Packet* packet) override;

 private:
  uint32_t Choose(std::span<const uint32_t> links, const Packet& packet);

  World* world_;
  uint32_t node_;
  uint64_t hash_salt_;
  Random spray_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_STATIONS_H_
