// The hosts' addresses, and every shortest way to them through the graph. A host's
// addresses take turns among its links: first the NICs, then those inside its server.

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
  uint32_t route = 0;     // Counts the address among those of its NIC.
};

class Routes {
 public:
  explicit Routes(const Topology& topology);

  // No links if the address is no host's, or out of reach. They are good until the next call.
  NextHops Next(uint32_t node, uint32_t destination_ipv4);

  // A link between switches is left out for as long as any caller wants it avoided.
  void SetAvoided(std::span<const uint32_t> links, bool avoided);

 private:
  // A stretch of `links_`.
  struct Choice {
    uint32_t first = 0;
    uint16_t count = 0;
    uint16_t switches = 0;
  };
  struct Attachment {
    uint32_t node = 0;  // A switch of the host.
    uint32_t link = 0;  // From there to the host.
  };
  // Switches are counted from the first one.
  struct Exit {
    uint32_t link;
    uint32_t to;
    uint32_t rank;  // Among the cables that join the same two switches.
  };

  std::vector<uint32_t> CountHopsTo(uint32_t target) const;
  void AddTable(uint32_t target);

  uint32_t hosts_;
  std::vector<Attachment> attachments_;
  std::vector<uint32_t> first_attachments_;  // By host, and then their number.
  std::vector<std::vector<Exit>> exits_;
  std::vector<uint32_t> avoiders_;  // By link.

  // By the destination's switch and then by the asking switch. Each is made when first needed.
  std::vector<std::vector<Choice>> tables_;
  std::vector<uint32_t> links_;
  // A leaf has the same choice for all other leaves, and sharing it keeps large fabrics small.
  std::vector<Choice> latest_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_ROUTES_H_
