// Priority flow control (IEEE 802.1Qbb), with all priorities in one class.
//
// A node counts the bytes that it holds from each incoming link. When only the headroom of that
// port's buffer is left, it sends a pause frame back and keeps renewing it; two packets lower it
// sends a resume frame. The headroom takes what is still on its way, and grows if a fault has
// lengthened the link. So a packet is dropped only while no pause frame can be sent.

#ifndef MPRUD_SIM_FABRIC_PFC_H_
#define MPRUD_SIM_FABRIC_PFC_H_

#include <cstdint>
#include <vector>

#include "sim/fabric/packet.h"
#include "sim/fabric/picoseconds.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

struct World;

class Pfc {
 public:
  Pfc(World& world, const Topology& topology);

  // The node that the packet has reached is to queue it. Returns false if it cannot.
  bool Hold(const Packet& packet);
  void Release(const Packet& packet);

 private:
  struct Ingress {
    uint64_t headroom_bytes = 0;
    uint64_t pause_above_bytes = 0;
    uint64_t resume_at_bytes = 0;
    bool joins_switches = false;

    uint64_t held_bytes = 0;
    uint64_t bytes_since_pause = 0;
    bool pausing = false;
    bool renewal_due = false;
  };

  void Pause(uint32_t link);
  void Renew(uint32_t link);
  void LookForDeadlock();

  World* world_;
  std::vector<Ingress> ingresses_;  // By link.
  Picoseconds next_look_{};
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_PFC_H_
