// A switch: store and forward, with a queue at each outgoing port, which leaves out the packet
// being sent. A higher priority leaves first, and at a full buffer takes the room of a lower.

#ifndef MPRUD_SIM_FABRIC_SWITCH_H_
#define MPRUD_SIM_FABRIC_SWITCH_H_

#include <cstdint>
#include <span>

#include "core/base/random.h"
#include "sim/fabric/packet.h"
#include "sim/fabric/packet_queue.h"
#include "sim/fabric/port.h"
#include "sim/fabric/routes.h"
#include "sim/fabric/world.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

class SwitchPort final : public Port {
 public:
  SwitchPort(World& shared, uint32_t number, const Link& spec);

  // Sends, queues or drops a packet.
  void Forward(Packet* packet);

  const PacketQueue& queue() const { return queue_; }

  // How long a packet would wait here, which is what adaptive routing goes by.
  Picoseconds Backlog() const;

 private:
  Packet* Take() override;
  Picoseconds NextDue() const override { return queue_.empty() ? kForever : now(); }
  const Packet* Waiting() const override { return queue_.empty() ? nullptr : queue_.first(); }

  bool Admit(const Packet& packet);
  bool ShouldMark(uint64_t queued_bytes);

  Picoseconds TimeFor(uint64_t bytes) const;

  Rate rate_;
  bool is_inside_;  // Of a server, where nothing is dropped or marked.
  // A switch that has not learnt of an outage goes on sending, and its port seems busy until then.
  Picoseconds seems_busy_until_{};
  uint64_t buffer_bytes_;
  Random ecn_;
  PacketQueue queue_;
};

// The port that feeds a link which leaves a switch.
inline SwitchPort& SwitchPortOf(const World& world, uint32_t link) {
  return *static_cast<SwitchPort*>(world.ports[link]);
}

class Switch final : public Station {
 public:
  Switch(World& world, uint32_t node);

  Port& AddPort(uint32_t link, const Link& spec) override;
  void Accept(uint32_t link, Packet* packet) override;

 private:
  uint32_t Choose(const NextHops& hops, Packet& packet);
  size_t FindLeastLoaded(std::span<const uint32_t> links);

  World* world_;
  uint32_t node_;
  uint64_t hash_salt_;
  Random spray_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_SWITCH_H_
