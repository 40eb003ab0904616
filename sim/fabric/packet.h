// A datagram on its way through the fabric. Its bytes are copied in by the sending NIC and out by
// the receiving one; in between only a pointer moves.

#ifndef MPRUD_SIM_FABRIC_PACKET_H_
#define MPRUD_SIM_FABRIC_PACKET_H_

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory_resource>
#include <vector>

#include "sim/nic/datagram.h"
#include "sim/scenario/graph.h"

namespace mprud::sim {

// Of kOverheadBytes, UD's own DETH and immediate, and the rest, which all of RoCEv2 has.
inline constexpr uint32_t kUdExtensionBytes = 8 + 4;
inline constexpr uint32_t kRoceBytes = kOverheadBytes - kUdExtensionBytes;

// The links that switches chose at the first forks of a packet's route. A tree has no more forks.
struct Forks {
  void Add(uint32_t link) {
    if (count < links.size()) links[count++] = link;
  }

  friend auto operator<=>(const Forks&, const Forks&) = default;

  std::array<uint32_t, 4> links{};
  uint32_t count = 0;
};

class Reduction;

struct alignas(64) Packet {
  uint32_t extension_bytes() const {
    return datagram.rc ? datagram.rc->extension_bytes : kUdExtensionBytes;
  }
  uint64_t wire_bytes() const { return kRoceBytes + extension_bytes() + datagram.size(); }

  Datagram datagram;

  // What switches look at. An address is zero if the datagram's is not IPv4.
  uint32_t source_ipv4 = 0;
  uint32_t destination_ipv4 = 0;
  uint16_t udp_source_port = 0;

  uint32_t link = 0;           // That it was last put on.
  uint32_t routes_passed = 1;  // The product of the choices at the forks so far, if pinned.
  bool counted = false;        // It entered its present link after the set-up phase.
  bool is_mangled = false;     // The mangler strikes when it arrives.
  Forks forks;
  Reduction* reduction = nullptr;  // That it belongs to, in place of a NIC.
};

// Owns every packet, so those under way when a run ends need no care.
class PacketPool {
 public:
  // It holds whatever its last use left.
  Packet* Take() {
    if (free_.empty()) return &packets_.emplace_back();
    Packet* packet = free_.back();
    free_.pop_back();
    return packet;
  }

  void Give(Packet* packet) { free_.push_back(packet); }

 private:
  // Side by side: strewn among their payloads, each would cost a page walk at every hop.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::deque<Packet> packets_{&memory_};
  std::vector<Packet*> free_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_PACKET_H_
