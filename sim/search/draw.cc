#include "sim/search/draw.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <iterator>

#include "core/wire/format.h"
#include "sim/controllers/registry.h"
#include "sim/scenario/names.h"
#include "sim/scenario/topology.h"
#include "sim/search/demands.h"
#include "sim/search/dice.h"
#include "sim/search/draw_cluster.h"
#include "sim/search/draw_fabric.h"
#include "sim/search/draw_faults.h"
#include "sim/search/draw_workload.h"
#include "sim/search/extent.h"

namespace mprud::sim {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// Now and then all are short at once.
void DrawPools(Dice& dice, const Extent& extent, TransportSpec& transport) {
  if (!extent.has_full_pools) {
    transport.lanes = 3 * extent.paths;
    transport.shared_depth = 64;
  }
  const auto odds = dice.Pick<uint64_t>({1, 3, 8, 8, 8, 8, 1000, 1000});
  for (const PoolKey& pool : kPoolKeys) {
    if (dice.OneIn(odds)) transport.*pool.size = pool.least + dice.Scale(0, 127);
  }
  if (dice.OneIn(4)) transport.lanes = dice.Pick<uint32_t>({0, 1, 1, 2, 3, 5, 8});
  if (dice.OneIn(4)) transport.buffers = dice.Pick<uint32_t>({0, 1, 2, 4, 8, 16, 64});
}

TransportSpec DrawTransport(Dice& dice, const Extent& extent, const FabricSpec& fabric) {
  TransportSpec transport;
  transport.paths =
      dice.OneIn(4)
          ? 1 + dice.Below(wire::kMaxPaths)
          : dice.Pick<uint32_t>({1, 2, 3, 4, 4, DefaultPaths(fabric), 8, wire::kMaxPaths});
  if (transport.paths > extent.paths) transport.paths = 1 + dice.Below(extent.paths);
  transport.placement = dice.Pick({Placement::kAuto, Placement::kAuto, Placement::kReverse,
                                   Placement::kReverse, Placement::kScatter, Placement::kCopy});
  if (transport.placement == Placement::kScatter && fabric.scatter_entries == 1) {
    transport.placement = Placement::kAuto;
  }
  DrawPools(dice, extent, transport);
  if (dice.OneIn(4)) transport.answers_first = true;
  if (dice.OneIn(8) && !Controllers().empty()) {
    transport.controller =
        std::next(Controllers().begin(), dice.Below(Controllers().size()))->first;
  }
  if (dice.OneIn(2)) {
    const uint64_t edge = uint64_t{1} << dice.Pick({31, 32, 32});
    transport.first_sequence = static_cast<uint32_t>(edge - dice.Scale(1, 2000));
  }
  return transport;
}

// It holds more datagrams than the lanes have slots, or the shared queue receives.
void AddLongPath(Dice& dice, Scenario& scenario) {
  if (scenario.fabric.kind != FabricKind::kLeafSpine) return;
  scenario.fabric.mtu = dice.Pick<uint32_t>({256, 1024});
  scenario.fabric.link_delay = dice.Scale(microseconds(12), microseconds(50));
  scenario.fabric.host_rate = scenario.fabric.link_rate = Rate::Gbps(40);
  scenario.transport.lane_depth = 64 + dice.Below(64);
  scenario.transport.paths = std::min(scenario.transport.paths, 4U);
  FlowSpec& flow = scenario.workload.front();
  flow.sizes = {dice.Scale(scenario.fabric.mtu, 1 << 19)};
  flow.count = flow.depth =
      static_cast<uint32_t>(1 + 2000 * scenario.fabric.mtu / flow.sizes.front());
}

// Now and then so short that a fault may outlast it.
Duration DrawPeerTimeout(Dice& dice, const Scenario& scenario) {
  if (dice.OneIn(10)) {
    return 8 * RoundTrip(scenario.fabric) + dice.Scale(microseconds(100), milliseconds(2));
  }
  const Duration safe = SafePeerTimeout(scenario);
  return std::ranges::any_of(scenario.faults, LosesAPeer) || dice.OneIn(2)
             ? safe
             : std::max(safe, TransportSpec().peer_timeout);
}

}  // namespace

Scenario DrawScenario(uint64_t seed) {
  Dice dice(seed);
  Scenario scenario{.name = fmt::format("seed-{}", seed), .seed = seed};
  const Extent extent = DrawExtent(dice);
  scenario.fabric = DrawFabric(dice);
  Dice cluster_dice(Mix(~seed));
  VaryFabric(cluster_dice, scenario.fabric);
  VaryHosts(cluster_dice, scenario);
  Dice copier_dice(Mix(Mix(~seed)));
  VaryCopier(copier_dice, scenario.hosts);
  scenario.transport = DrawTransport(dice, extent, scenario.fabric);
  scenario.workload = DrawWorkload(dice, extent, scenario.fabric);
  if (Dice fan_dice(~Mix(seed)); fan_dice.OneIn(25)) MakeFanOut(fan_dice, scenario);
  if (dice.OneIn(250)) AddLongMessage(dice, scenario);
  if (copier_dice.OneIn(100)) AddLongPath(copier_dice, scenario);
  scenario.faults = DrawFaults(dice, extent, scenario);
  DrawManners(dice, scenario.workload);
  if (dice.OneIn(12)) AddNarrowing(dice, extent, scenario);
  if (dice.OneIn(3)) AddStall(dice, scenario);
  scenario.transport.peer_timeout = DrawPeerTimeout(dice, scenario);
  if (dice.OneIn(4)) scenario.transport.idle_after = dice.Scale(microseconds(1), milliseconds(1));
  const bool has_stragglers = dice.OneIn(32);
  if (has_stragglers) AddStragglers(dice, scenario);
  DrawTerms(dice, scenario.workload);
  VaryWorkload(cluster_dice, extent, scenario);
  VaryFaults(cluster_dice, scenario);
  if (!has_stragglers && dice.OneIn(24)) AddSuspension(dice, extent, scenario);
  if (Dice key_dice(Mix(Mix(Mix(~seed)))); key_dice.OneIn(4)) AddKey(key_dice, scenario);
  SetDemands(scenario);
  return scenario;
}

}  // namespace mprud::sim
