// The port through which one of a host's NICs meets the fabric. It has no queue: the NIC reads a
// send only when the wire is free for it.
//
// With the model of a queue-pair cache, a miss stalls the direction that it happens in. A packet to
// send waits, and the wire with it. Arriving packets wait in a buffer like a switch port's.

#ifndef MPRUD_SIM_FABRIC_HOST_PORT_H_
#define MPRUD_SIM_FABRIC_HOST_PORT_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "sim/fabric/capture.h"
#include "sim/fabric/context_cache.h"
#include "sim/fabric/packet.h"
#include "sim/fabric/port.h"
#include "sim/fabric/reduction.h"
#include "sim/fabric/world.h"
#include "sim/nic/fifo.h"
#include "sim/nic/network_side.h"

namespace mprud::sim {

class HostPort final : public Port {
 public:
  HostPort(World& shared, uint32_t number, const Link& spec);

  using Port::Wake;

  // From now on it serves that port of the NIC.
  void Attach(NetworkSide& nic, uint32_t port) {
    nic_ = &nic;
    nic_port_ = port;
  }
  // The reduction's packets take turns with the NIC's.
  void Attach(Reduction& reduction, uint32_t rank) { reductions_.emplace_back(&reduction, rank); }
  void set_capture(Capture* capture) { capture_ = capture; }

  void Accept(Packet* packet);

  // From now on the NIC's port is down whenever the link that leaves it is. A fault on the other
  // direction alone is silent: a port that was told of it would stop sending as well.
  void FollowLinkState();

 private:
  Packet* Take() override;
  Picoseconds NextDue() const override;

  Packet* TakeInTurn();
  Packet* TakeFromNic();
  void GiveToNic(Packet* packet);
  void ReceiveWaiting();
  void ReceiveOldest();
  // If the queue pair is not in the cache, when it will be.
  std::optional<Picoseconds> Miss(uint32_t over, uint32_t queue_pair);
  void RecordFrame(const Packet& packet);

  NetworkSide* nic_ = nullptr;
  uint32_t nic_port_ = 0;
  std::vector<std::pair<Reduction*, uint32_t>> reductions_;
  size_t turn_ = 0;
  Capture* capture_ = nullptr;

  std::optional<ContextCache> cache_;
  Packet* unsent_ = nullptr;  // It waits for its queue pair.
  Picoseconds unsent_due_{};
  Fifo<Packet*> arrivals_;  // The oldest waits for its queue pair.
  uint64_t arrived_bytes_ = 0;
};

// The port that feeds a link which leaves a host.
inline HostPort& HostPortOf(const World& world, uint32_t link) {
  return *static_cast<HostPort*>(world.ports[link]);
}

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_HOST_PORT_H_
