// A fabric as nodes and links, and the tiers from which a tree is built. Each cable of a host leads
// to a switch and is a NIC of its own. Every host can reach every other, and none forwards packets.

#ifndef MPRUD_SIM_SCENARIO_GRAPH_H_
#define MPRUD_SIM_SCENARIO_GRAPH_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/units.h"

namespace mprud::sim {

// What a link carries beside each UD payload: Ethernet framing and gap 38, IPv4 20, UDP 8, BTH 12,
// DETH 8, immediate 4, ICRC 4.
inline constexpr uint32_t kOverheadBytes = 94;

// A PFC pause lasts as long as the link takes to carry so many quanta, unless it is ended.
inline constexpr int64_t kPauseQuanta = 65'535;
inline constexpr uint32_t kQuantumBytes = 64;

// One direction of a cable. Links 2i and 2i + 1 are the two directions of cable i.
struct Link {
  uint32_t from = 0;  // Node numbers.
  uint32_t to = 0;
  Rate rate;
  Duration delay{};                      // With the latency of the switch that it leads to.
  double error_rate = 0;                 // The chance that a packet arrives corrupt.
  std::optional<uint64_t> buffer_bytes;  // Of its switch port, in place of the fabric's.
  // It joins a GPU to the switch in its server, which is no part of the fabric.
  bool is_inside = false;

  friend bool operator==(const Link&, const Link&) = default;
};

// Nodes 0 to hosts - 1 are the hosts, and the rest are switches. In a tree those are the leaves,
// the aggs and the spines, in that order, and the links that go up from a switch stand in the order
// of the switches that they lead to. Two switches may be joined by several cables.
struct Topology {
  uint32_t hosts = 0;
  uint32_t spines = 0;             // The last nodes. None in a graph that has no tiers.
  std::vector<std::string> nodes;  // Names. That of host 0 need not be "h0".
  std::vector<Link> links;
  // Hosts that a file has forward packets. Each has a switch of its own, and those are the last
  // nodes.
  std::vector<uint32_t> forwarders;

  friend bool operator==(const Topology&, const Topology&) = default;
};

// One level of switches, with the cables that go down from them.
struct Tier {
  uint32_t switches = 0;
  uint32_t bundle = 1;  // Cables to each switch below that it is joined to.
  Rate rate;
  Duration link_delay{};
  Duration switch_delay{};
  std::optional<uint64_t> down_buffer_bytes;
  std::optional<uint64_t> up_buffer_bytes;

  friend bool operator==(const Tier&, const Tier&) = default;
};

// Within a pod every leaf is joined to every switch of the second tier. With a third tier, spine i
// is joined to agg i mod n of each pod, where a pod has n aggs.
struct Tree {
  uint32_t hosts = 0;
  uint32_t pods = 1;
  std::vector<Tier> tiers;  // Two or three, from the leaves up.

  friend bool operator==(const Tree&, const Tree&) = default;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_GRAPH_H_
