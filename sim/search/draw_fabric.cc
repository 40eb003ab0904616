#include "sim/search/draw_fabric.h"

#include <fmt/core.h>

#include <chrono>
#include <cstdint>
#include <variant>
#include <vector>

#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

using std::chrono::microseconds;

Rate DrawRate(Dice& dice) {
  if (dice.OneIn(32)) return {dice.Pick<uint64_t>({10, 100, 100, 500}) * 1'000'000};
  return Rate::Gbps(dice.Pick<uint64_t>({1, 10, 10, 25, 40, 40, 40, 100, 400}));
}

Duration DrawDelay(Dice& dice) {
  if (dice.OneIn(20)) return {};
  return dice.OneIn(2) ? dice.Scale(Duration(50), microseconds(50)) : FabricSpec().link_delay;
}

uint64_t DrawBuffer(Dice& dice, uint32_t mtu) {
  const uint64_t packet = mtu + kOverheadBytes;
  if (dice.OneIn(8)) return dice.Pick({packet, 2 * packet, dice.Between(packet, 3 * packet)});
  return dice.Scale(3 * packet, 8 << 20);
}

void DrawBuiltIn(Dice& dice, FabricSpec& fabric) {
  if (fabric.kind == FabricKind::kFatTree) {
    fabric.k = dice.OneIn(12) ? dice.Pick<uint32_t>({6, 6, 8}) : dice.Pick<uint32_t>({2, 4, 4, 4});
  } else {
    fabric.leaves = dice.Pick<uint32_t>({1, 2, 2, 2, 2, 2, 3, 4});
    fabric.spines = dice.Pick<uint32_t>({1, 2, 2, 3, 4, 4, 4, 8});
    if (fabric.leaves == 1 && dice.OneIn(2)) fabric.spines = 0;
    fabric.hosts_per_leaf = dice.Pick<uint32_t>({1, 1, 2, 3}) + (fabric.leaves == 1 ? 1 : 0);
  }
  fabric.host_rate = DrawRate(dice);
  fabric.link_rate = dice.OneIn(2) ? fabric.host_rate : DrawRate(dice);
  fabric.link_delay = DrawDelay(dice);
}

Tree DrawTree(Dice& dice, uint32_t mtu) {
  Tree tree{.pods = 1 + dice.Below(2)};
  const uint32_t leaves = 2 * tree.pods;
  const uint32_t middles = 1 + dice.Below(3);
  tree.hosts = leaves * (1 + dice.Below(2));
  tree.tiers = {{.switches = leaves}, {.switches = middles * tree.pods}};
  if (tree.pods > 1) tree.tiers.push_back({.switches = middles * (1 + dice.Below(2))});
  for (Tier& tier : tree.tiers) {
    if (&tier != tree.tiers.data() && dice.OneIn(3)) tier.bundle = 2;
    tier.rate = DrawRate(dice);
    tier.link_delay = DrawDelay(dice);
    if (dice.OneIn(3)) tier.switch_delay = dice.UpTo(microseconds(1));
    if (dice.OneIn(4)) tier.down_buffer_bytes = DrawBuffer(dice, mtu);
    if (dice.OneIn(4)) tier.up_buffer_bytes = DrawBuffer(dice, mtu);
  }
  return tree;
}

// Each switch joins an earlier one, which keeps the graph connected, and then rings are closed.
Topology DrawGraph(Dice& dice, bool rings) {
  Topology graph{.hosts = 2 + dice.Below(5)};
  const uint32_t switches = 1 + dice.Below(7);
  const bool switches_first = dice.OneIn(2);
  for (uint32_t host = 0; host < graph.hosts; ++host) {
    graph.nodes.push_back(fmt::format("h{}", host + (switches_first ? switches : 0)));
  }
  for (uint32_t number = 0; number < switches; ++number) {
    graph.nodes.push_back(fmt::format("s{}", number + (switches_first ? 0 : graph.hosts)));
  }
  const Link usual{.rate = DrawRate(dice), .delay = DrawDelay(dice)};
  const auto join = [&](uint32_t node, uint32_t number) {
    AddCable(graph, {.from = node,
                     .to = graph.hosts + number,
                     .rate = dice.OneIn(4) ? DrawRate(dice) : usual.rate,
                     .delay = dice.OneIn(4) ? DrawDelay(dice) : usual.delay,
                     .error_rate = dice.OneIn(16) ? dice.Pick({0.001, 0.01}) : 0});
  };
  for (uint32_t host = 0; host < graph.hosts; ++host) join(host, dice.Below(switches));
  for (uint32_t number = 1; number < switches; ++number) {
    join(graph.hosts + number, dice.Below(number));
  }
  for (uint32_t spare = rings ? dice.Below(2 * switches - 1) : 0; spare > 0; --spare) {
    const uint32_t number = 1 + dice.Below(switches - 1);
    join(graph.hosts + number, dice.Below(number));
  }
  return graph;
}

}  // namespace

FabricSpec DrawFabric(Dice& dice) {
  using enum FabricKind;
  FabricSpec fabric{.kind = dice.Pick({kLeafSpine, kLeafSpine, kLeafSpine, kLeafSpine, kLeafSpine,
                                       kFatTree, kFile, kFile}),
                    .pfc = dice.OneIn(5),
                    .mtu = dice.Pick<uint32_t>({256, 512, 1024, 2048, 4096, 4096})};
  if (fabric.kind != kFile) {
    DrawBuiltIn(dice, fabric);
  } else if (dice.OneIn(3)) {
    fabric.file = DrawTree(dice, fabric.mtu);
  } else {
    // PFC can stop a ring for good, which is no fault of the transport.
    fabric.file = DrawGraph(dice, /*rings=*/!fabric.pfc);
  }
  // A scenario's `buffer` would replace the queues of its tiers.
  if (dice.OneIn(3) && !std::holds_alternative<Tree>(fabric.file)) {
    fabric.buffer_bytes = DrawBuffer(dice, fabric.mtu);
  }
  if (dice.OneIn(3)) {
    fabric.ecn_min_bytes = dice.Scale(0, 200'000);
    fabric.ecn_max_bytes = fabric.ecn_min_bytes + dice.Scale(0, 400'000);
  }
  fabric.routing = dice.Pick({Routing::kPinned, Routing::kPinned, Routing::kEcmp, Routing::kSpray});
  fabric.scatter_entries = dice.OneIn(4) ? 1 : 2;
  if (dice.OneIn(16)) {
    fabric.queue_pair_cache = {.entries = 1 + dice.Below(8), .miss = dice.UpTo(microseconds(1))};
  }
  return fabric;
}

}  // namespace mprud::sim
