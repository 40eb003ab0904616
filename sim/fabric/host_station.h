// A host as an ns-3 node: the port through which its simulated NIC meets the fabric.
//
// With the model of a queue-pair cache, a miss stalls the direction that it happens in. A packet to
// send waits, and the wire with it. Arriving packets wait in a buffer like a switch port's.

#ifndef MPRUD_SIM_FABRIC_HOST_STATION_H_
#define MPRUD_SIM_FABRIC_HOST_STATION_H_

#include <cstdint>
#include <optional>

#include "sim/fabric/capture.h"
#include "sim/fabric/context_cache.h"
#include "sim/fabric/packet.h"
#include "sim/fabric/port.h"
#include "sim/fabric/world.h"
#include "sim/nic/config.h"
#include "sim/nic/fifo.h"
#include "sim/nic/nic.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

// It has one port, with no queue: the NIC reads a send only when the wire is free for it.
class HostStation final : public Station {
 public:
  HostStation(World& world, const NicConfig& config);

  Nic& nic() { return nic_; }

  // From now on the port serves this NIC. Its own is plugged in at first.
  void Plug(NetworkSide& nic);
  void set_capture(Capture* capture) { capture_ = capture; }

  Port& AddPort(uint32_t link, const Link& spec) override;
  void Accept(uint32_t link, Packet* packet) override;

  // From now on the NIC's port is down whenever the link that leaves it is. A fault on the other
  // direction alone is silent: a port that was told of it would stop sending as well.
  void FollowLinkState();

  // The NIC's next datagram as a packet for `link`, or null.
  Packet* Emit(uint32_t link);

  // When Emit() will have one, or kForever.
  Picoseconds NextEmit() const;

 private:
  Packet* TakeFromNic();
  void GiveToNic(Packet* packet);
  void ReceiveWaiting();
  void ReceiveOldest();

  // If the queue pair is not in the cache, when it will be.
  std::optional<Picoseconds> Miss(uint32_t link, uint32_t queue_pair);

  void RecordFrame(const Packet& packet);

  World* world_;
  Nic nic_;
  NetworkSide* plugged_ = &nic_;
  Port* port_ = nullptr;
  Capture* capture_ = nullptr;

  std::optional<ContextCache> cache_;
  Packet* unsent_ = nullptr;  // It waits for its queue pair.
  Picoseconds unsent_due_{};
  Fifo<Packet*> arrivals_;  // The oldest waits for its queue pair.
  uint64_t arrived_bytes_ = 0;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_HOST_STATION_H_
