// The hosts' addresses, and every shortest way to them through the graph. Routes never change:
// switches do not route round a fault.

#ifndef MPRUD_SIM_FABRIC_ROUTES_H_
#define MPRUD_SIM_FABRIC_ROUTES_H_

#include <cstdint>
#include <span>
#include <vector>

#include "sim/scenario/bounds.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

inline constexpr uint32_t kMaxAddresses = 254;  // Of one host.

static_assert(kMaxScenarioHosts <= 1 << 16, "a host's number fills two bytes of its addresses");

// Address 0 of host 258 is 10.1.2.1.
constexpr uint32_t HostIpv4(uint32_t host, uint32_t index) {
  return 10U << 24 | host << 8 | (index + 1);
}

constexpr uint32_t AddressIndex(uint32_t ipv4) { return (ipv4 - 1) & 0xff; }

// The two directions of a cable are each other's reverse.
constexpr uint32_t Reverse(uint32_t link) { return link ^ 1U; }

// The links by which a switch can send a packet on: one to each next switch in the topology's
// order, then a second to each, and so on.
struct NextHops {
  std::span<const uint32_t> links;
  uint32_t switches = 1;  // That they lead to.
};

class Routes {
 public:
  // Each host must have exactly one cable, to a switch.
  explicit Routes(const Topology& topology);

  // No links if the address is no host's, or out of reach.
  NextHops Next(uint32_t node, uint32_t destination_ipv4) const;

  // The most shortest routes between any two hosts, counted up to kMaxAddresses.
  uint32_t most_routes() const { return most_routes_; }

 private:
  // A stretch of `links_`.
  struct Choice {
    uint32_t first = 0;
    uint16_t count = 0;
    uint16_t switches = 0;
  };

  struct Attachment {
    uint32_t node = 0;  // The host's switch.
    uint32_t link = 0;  // From there to the host.
  };

  class Graph;

  void AddTable(const Graph& graph, uint32_t target, std::vector<Choice>& latest);

  uint32_t hosts_;
  uint32_t most_routes_ = 1;
  std::vector<Attachment> attachments_;  // By host.
  std::vector<uint32_t> links_;

  // By the destination's switch and then by the asking switch, both counted from the first one.
  std::vector<std::vector<Choice>> tables_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_ROUTES_H_
