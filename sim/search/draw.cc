#include "sim/search/draw.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "sim/search/demands.h"
#include "sim/search/dice.h"
#include "sim/search/draw_faults.h"

namespace mprud::sim {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr uint64_t kMaxDatagrams = 4095;  // Of a whole workload, before any is sent again.
constexpr uint64_t kMaxMessages = 300;    // Of one flow.

Rate DrawRate(Dice& dice) {
  return Rate::Gbps(dice.Pick<uint64_t>({1, 10, 10, 25, 40, 40, 40, 100, 400}));
}

FabricSpec DrawFabric(Dice& dice) {
  FabricSpec fabric;
  fabric.leaves = dice.Pick<uint32_t>({1, 2, 2, 2, 2, 2, 3, 4});
  fabric.spines = dice.Pick<uint32_t>({1, 2, 2, 3, 4, 4, 4, 8});
  fabric.hosts_per_leaf = dice.Pick<uint32_t>({1, 1, 2, 3}) + (fabric.leaves == 1 ? 1 : 0);
  fabric.host_rate = DrawRate(dice);
  fabric.link_rate = dice.OneIn(2) ? fabric.host_rate : DrawRate(dice);
  if (dice.OneIn(2)) fabric.link_delay = dice.Scale(Duration(50), microseconds(50));
  fabric.mtu = dice.Pick<uint32_t>({256, 512, 1024, 2048, 4096, 4096});
  if (dice.OneIn(3)) fabric.buffer_bytes = dice.Scale(3 * fabric.mtu, 8 << 20);
  if (dice.OneIn(4)) {
    fabric.ecn_min_bytes = dice.Scale(0, 200'000);
    fabric.ecn_max_bytes = fabric.ecn_min_bytes + dice.Scale(0, 400'000);
  }
  fabric.routing = dice.Pick({Routing::kPinned, Routing::kPinned, Routing::kEcmp, Routing::kSpray});
  fabric.scatter_entries = dice.OneIn(4) ? 1 : 2;
  return fabric;
}

TransportSpec DrawTransport(Dice& dice, const FabricSpec& fabric) {
  TransportSpec transport;
  transport.paths = dice.OneIn(4) ? 1 + dice.Below(64)
                                  : dice.Pick<uint32_t>({1, 2, 3, 4, 4, fabric.spines, 8, 64});
  transport.placement = dice.Pick({Placement::kAuto, Placement::kAuto, Placement::kReverse,
                                   Placement::kReverse, Placement::kScatter, Placement::kCopy});
  if (transport.placement == Placement::kScatter && fabric.scatter_entries == 1) {
    transport.placement = Placement::kAuto;
  }
  if (dice.OneIn(3)) transport.lanes = dice.Pick<uint32_t>({0, 1, 1, 2, 3, 5, 8});
  if (dice.OneIn(3)) transport.buffers = dice.Pick<uint32_t>({0, 1, 2, 4, 8, 16, 64});
  if (dice.OneIn(2)) {
    const uint64_t edge = uint64_t{1} << dice.Pick({31, 32, 32});
    transport.first_sequence = static_cast<uint32_t>(edge - dice.Scale(1, 2000));
  }
  return transport;
}

uint64_t DrawSize(Dice& dice, uint64_t mtu, uint64_t datagrams) {
  switch (dice.Below(5)) {
    case 0:
      return dice.Pick<uint64_t>({0, 0, 1, 7, 39, 40, 41, 64});
    case 1:  // Where a header stops fitting beside the message.
      return mtu - dice.Below(65);
    case 2: {
      const uint64_t whole = mtu * dice.Scale(1, datagrams);
      return whole + dice.Pick({-41, -40, -39, -1, 0, 0, 0, 1, 39, 40, 41});
    }
    case 3:
      return dice.Scale(1, mtu * datagrams);
    default:
      return dice.Between(1, mtu * datagrams);
  }
}

void DrawMessages(Dice& dice, const FabricSpec& fabric, uint64_t datagrams, FlowSpec& flow) {
  const uint64_t largest = std::max<uint64_t>(1, datagrams / dice.Scale(1, 32));
  for (int i = dice.Pick({1, 1, 2, 3, 6}); i > 0; --i) {
    flow.sizes.push_back(DrawSize(dice, fabric.mtu, largest));
  }
  flow.count = 0;
  for (uint64_t used = 0; used < datagrams && flow.count < kMaxMessages; ++flow.count) {
    used += flow.sizes[flow.count % flow.sizes.size()] / fabric.mtu + 1;
  }
  flow.depth = dice.Pick<uint32_t>({1, 1, 2, 3, 4, 8, 8, 16, 64, 300});
  if (dice.OneIn(4)) flow.start = dice.Scale(Duration(100), milliseconds(1));
  if (dice.OneIn(4)) flow.receive_delay = dice.Scale(Duration(100), microseconds(500));
}

std::vector<FlowSpec> DrawWorkload(Dice& dice, const FabricSpec& fabric) {
  const uint32_t hosts = fabric.leaves * fabric.hosts_per_leaf;
  const auto other_than = [&](uint32_t host) { return (host + 1 + dice.Below(hosts - 1)) % hosts; };
  std::vector<FlowSpec> workload(dice.Pick<size_t>({1, 1, 1, 2, 2, 3, 4, 7}));
  const uint64_t datagrams = dice.Scale(64, kMaxDatagrams) / workload.size();
  const bool incast = dice.OneIn(3);
  for (size_t number = 0; number < workload.size(); ++number) {
    FlowSpec& flow = workload[number];
    if (number == 0) {
      flow.to = hosts - 1;
    } else if (!incast && dice.OneIn(2)) {
      flow.from = workload[number - 1].to;
      flow.to = workload[number - 1].from;
    } else {
      flow.to = incast ? workload[0].to : dice.Below(hosts);
      flow.from = other_than(flow.to);
    }
    DrawMessages(dice, fabric, datagrams, flow);
  }
  return workload;
}

// Now and then so short that a fault may outlast it.
Duration DrawPeerTimeout(Dice& dice, const Scenario& scenario) {
  if (dice.OneIn(8)) {
    return 8 * RoundTrip(scenario.fabric) + dice.Scale(microseconds(200), milliseconds(4));
  }
  const Duration safe = SafePeerTimeout(scenario);
  const bool restarts =
      std::ranges::count(scenario.faults, FaultKind::kRestart, &FaultSpec::kind) > 0;
  return restarts || dice.OneIn(2) ? safe : std::max(safe, TransportSpec().peer_timeout);
}

}  // namespace

Scenario DrawScenario(uint64_t seed) {
  Dice dice(seed);
  Scenario scenario{.name = fmt::format("seed-{}", seed), .seed = seed};
  scenario.fabric = DrawFabric(dice);
  scenario.transport = DrawTransport(dice, scenario.fabric);
  scenario.workload = DrawWorkload(dice, scenario.fabric);
  scenario.faults = DrawFaults(dice, scenario);
  scenario.transport.peer_timeout = DrawPeerTimeout(dice, scenario);
  SetDemands(scenario);
  return scenario;
}

}  // namespace mprud::sim
