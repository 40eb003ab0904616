// An all-reduce in the switches, in the manner of SHARP. It is a model to compare with.
//
// The switches between the ranks form a tree. Each adds up the same piece from all its children and
// sends one piece up, and the root's sum is copied down. A switch has room for a window of pieces,
// so a rank sends a piece only when the result of the one a window earlier has come back. NICs do
// all the work of the ranks, but a paused process neither begins nor sees the end. Each collective
// takes a tree without the links that the switches route round as it begins. Nothing recovers a
// loss.

#ifndef MPRUD_SIM_FABRIC_REDUCTION_H_
#define MPRUD_SIM_FABRIC_REDUCTION_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "sim/fabric/packet.h"
#include "sim/fabric/picoseconds.h"
#include "sim/fabric/reducer.h"
#include "sim/fabric/tally.h"
#include "sim/scenario/graph.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

struct World;

class Reduction final : public Reducer {
 public:
  static constexpr uint32_t kWindowBytes = 1 << 20;

  // `uplinks` has a link of each rank. `number` spreads the roots of several trees. `topology`
  // must outlive it.
  Reduction(World& world, const Topology& topology, std::span<const uint32_t> uplinks,
            uint32_t number, uint8_t priority, bool has_payload, ReductionUser& user);

  void Begin(Time at, uint64_t bytes) override;
  void Stop() override { is_stopped_ = true; }

  // For a rank's port, as Port has them.
  Picoseconds NextDue(uint32_t rank) const;
  Packet* Take(uint32_t rank);

  // Each takes over a packet of this reduction.
  void AtSwitch(uint32_t node, uint32_t link, Packet* packet);
  void AtHost(Packet* packet);

  void OnLost(uint32_t link, PacketEvent why);

 private:
  // Pieces are counted over all collectives, and piece p uses slot p mod the window.
  struct Slot {
    uint32_t piece = 0;
    uint32_t children_heard = 0;
    std::vector<bool> is_heard;  // By child.
    std::vector<std::byte> sum;
  };
  struct Node {
    std::optional<uint32_t> up;  // Links. The root has none.
    std::vector<uint32_t> down;
    std::vector<Slot> slots;
  };
  struct Rank {
    uint32_t uplink = 0;
    Picoseconds begins_at{};
    uint32_t next = 0;             // To send.
    uint32_t awaited = 0;          // The oldest whose result is missing.
    std::vector<bool> has_result;  // By slot.
  };

  void BuildTree();
  void Join(uint32_t uplink, uint32_t parent);
  // Returns whether the sum is whole, and is then in the packet.
  bool Add(Node& node, uint32_t child, Packet& packet) const;
  void SendDown(const Node& node, Packet* packet);
  bool DiscardIfCorrupt(Packet* packet);
  // The first instant from `time` on at which its process runs, or kForever.
  Picoseconds NextRunning(const Rank& rank, Picoseconds time) const;
  void Deliver(uint32_t rank, const Datagram& datagram);

  World* world_;
  const Topology* topology_;
  ReductionUser* user_;
  uint32_t number_;
  uint8_t priority_;
  bool has_payload_;
  uint32_t window_;

  std::vector<uint32_t> avoided_;  // Links, when the tree was built.
  std::unordered_map<uint32_t, Node> nodes_;
  std::vector<Rank> ranks_;
  std::unordered_map<uint32_t, uint32_t> places_;   // By link up: among the children of its switch.
  std::unordered_map<uint32_t, uint32_t> rank_of_;  // By link down.

  uint64_t bytes_ = 0;
  uint32_t first_piece_ = 0;
  uint32_t end_piece_ = 0;
  bool is_stopped_ = false;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_REDUCTION_H_
