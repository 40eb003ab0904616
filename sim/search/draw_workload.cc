#include "sim/search/draw_workload.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>

#include "core/verbs/device.h"
#include "core/wire/format.h"
#include "sim/scenario/topology.h"
#include "sim/scenario/traffic.h"
#include "sim/scenario/triggers.h"

namespace mprud::sim {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr uint64_t kMaxMessages = 300;      // Of one flow.
constexpr uint64_t kLargestSmall = 16'384;  // A longer message has chunks.

uint32_t OtherThan(Dice& dice, uint32_t host, uint32_t hosts) {
  return (host + 1 + dice.Below(hosts - 1)) % hosts;
}

uint64_t DrawSize(Dice& dice, uint64_t mtu, uint64_t datagrams) {
  switch (dice.Below(7)) {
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
    case 4:
      return kLargestSmall + dice.Pick<uint64_t>({0, 1, 64, 65, mtu});
    case 5:
      return kLargestSmall + dice.Between(1, mtu * datagrams);
    default:
      return dice.Between(1, mtu * datagrams);
  }
}

std::optional<Duration> DrawReceiveDelay(Dice& dice) {
  if (!dice.OneIn(4)) return std::nullopt;
  return dice.Scale(Duration(100), microseconds(500));
}

void DrawMessages(Dice& dice, const FabricSpec& fabric, uint64_t datagrams, FlowSpec& flow) {
  const uint64_t largest = std::max<uint64_t>(1, datagrams / dice.Scale(1, 15));
  for (int i = dice.Pick({1, 1, 2, 3, 6}); i > 0; --i) {
    flow.sizes.push_back(DrawSize(dice, fabric.mtu, largest));
  }
  flow.count = 0;
  for (uint64_t used = 0; used < datagrams && flow.count < kMaxMessages; ++flow.count) {
    used += flow.sizes[flow.count % flow.sizes.size()] / fabric.mtu + 1;
  }
  flow.depth = dice.Pick<uint32_t>({1, 1, 2, 3, 4, 8, 8, 16, 64, 300});
  if (dice.OneIn(4)) flow.start = dice.Scale(Duration(100), milliseconds(1));
  flow.receive_delay = DrawReceiveDelay(dice);
}

std::vector<FlowSpec> DrawFlows(Dice& dice, const Extent& extent, const FabricSpec& fabric,
                                uint32_t hosts) {
  std::vector<FlowSpec> workload(
      std::min(extent.flows, dice.Pick<uint32_t>({1, 1, 1, 2, 2, 2, 3, 7})));
  const uint64_t datagrams = extent.datagrams / workload.size();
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
      flow.from = OtherThan(dice, flow.to, hosts);
    }
    DrawMessages(dice, fabric, datagrams, flow);
  }
  return workload;
}

// May be empty.
std::vector<FlowSpec> DrawPattern(Dice& dice, const Extent& extent, const FabricSpec& fabric,
                                  uint32_t hosts) {
  using enum TrafficPattern;
  TrafficPattern pattern = dice.Pick({kPermutation, kAllToAll, kRing, kIncast});
  if (CountFlows(pattern, hosts) > extent.flows) pattern = kIncast;
  if (CountFlows(pattern, hosts) > extent.flows) return {};
  FlowSpec model{.to = dice.Below(hosts)};
  DrawMessages(dice, fabric, extent.datagrams / CountFlows(pattern, hosts), model);
  return ExpandPattern(pattern, model, hosts, dice.random());
}

// May be empty.
std::vector<FlowSpec> DrawArrivals(Dice& dice, const Extent& extent, const FabricSpec& fabric,
                                   const Topology& topology) {
  const uint64_t flows = dice.Between(2, extent.flows);
  const uint64_t mean_bytes = extent.datagrams * fabric.mtu / flows;
  const auto mean = static_cast<double>(mean_bytes);
  Arrivals arrivals{.sizes = {{0, 0}, {mean / 8, 0.5}, {mean, 0.8}, {6 * mean, 1}},
                    .load = dice.Pick({0.1, 0.3, 0.6, 1.0}),
                    .duration = Duration(1)};
  arrivals.duration = Duration(
      static_cast<int64_t>(static_cast<double>(flows) / ExpectedFlows(arrivals, topology)));
  const FlowSpec model{.receive_delay = DrawReceiveDelay(dice)};
  return ExpandArrivals(arrivals, model, topology, dice.random());
}

// Rounds of flows. Each round raises one trigger, for which the next waits in one of three ways.
// Some flows raise a second, of any round.
std::vector<FlowSpec> DrawTriggered(Dice& dice, const Extent& extent, const FabricSpec& fabric,
                                    uint32_t hosts) {
  const uint32_t rounds = 2 + dice.Below(3);
  const uint32_t width = 1 + dice.Below(extent.flows / rounds);
  std::vector<FlowSpec> workload;
  for (uint32_t round = 0; round < rounds; ++round) {
    const bool in_turn = dice.OneIn(3);
    const uint32_t count = dice.OneIn(2) ? 1 : width;
    for (uint32_t i = 0; i < width; ++i) {
      FlowSpec& flow = workload.emplace_back();
      flow.from = dice.Below(hosts);
      flow.to = OtherThan(dice, flow.from, hosts);
      flow.sizes = {DrawSize(dice, fabric.mtu, extent.datagrams / rounds / width)};
      if (round > 0) flow.after = {.trigger = round - 1, .count = in_turn ? i + 1 : count};
      if (round + 1 < rounds) {
        flow.send_done_trigger = round;
        if (dice.OneIn(4)) flow.recv_done_trigger = dice.Below(rounds - 1);
        if (dice.OneIn(2)) std::swap(flow.send_done_trigger, flow.recv_done_trigger);
      }
    }
  }
  RenumberTriggers(workload);
  return workload;
}

Ops DrawOps(Dice& dice) {
  using enum Op;
  Ops ops{std::vector<Op>(dice.Pick<size_t>({1, 1, 1, 2, 3, 5}))};
  for (Op& op : ops.turns) op = dice.Pick({kSend, kWrite, kWrite, kWriteImm, kRead, kRead});
  return ops;
}

// A file writes flows with triggers as one entry, which has one manner.
bool MustBeAlike(const std::vector<FlowSpec>& workload) {
  return std::ranges::any_of(workload, [](auto& flow) { return flow.after.has_value(); });
}

void DrawRefusals(Dice& dice, const FlowSpec& flow, Terms& terms) {
  terms.stops_at_failure = dice.OneIn(2);
  terms.denies_writes = flow.ops.has_writes() && dice.OneIn(5);
  terms.denies_reads = flow.ops.has(Op::kRead) && dice.OneIn(5);
  std::set<uint64_t> invalid;
  for (int i = dice.Pick({0, 1, 1, 1, 2, 4}); i > 0; --i) invalid.insert(dice.Below(flow.count));
  terms.invalid.assign(invalid.begin(), invalid.end());
}

}  // namespace

void MakeFanOut(Dice& dice, Scenario& scenario) {
  scenario.transport.paths = static_cast<uint32_t>(dice.Between(9, dice.Pick({12, 12, 24, 64})));
  const FlowSpec first = scenario.workload.front();
  const FlowSpec last = scenario.workload.back();
  scenario.workload.assign(dice.Between(3, 6), {.from = first.from, .to = first.to});
  for (FlowSpec& flow : scenario.workload) {
    if (dice.OneIn(2) && last.to != flow.from) flow.to = last.to;
    DrawMessages(dice, scenario.fabric, dice.Scale(16, 127), flow);
    if (dice.OneIn(2)) flow.start = first.start;
  }
}

void AddLongMessage(Dice& dice, Scenario& scenario) {
  scenario.fabric.mtu = wire::kMinMtu;
  FlowSpec& flow = scenario.workload.front();
  flow.sizes = {wire::kUsualChunks * wire::kMinMtu + dice.Scale(1, 1 << 19)};
  flow.count = 1;
}

void DrawManners(Dice& dice, std::vector<FlowSpec>& workload) {
  const bool one_sided = !dice.OneIn(3);
  const bool overlap = dice.OneIn(2);
  const bool priorities = dice.OneIn(3);
  const bool alike = MustBeAlike(workload);
  FlowSpec model;
  for (FlowSpec& flow : workload) {
    if (!alike || &flow == workload.data()) {
      if (one_sided) model.ops = DrawOps(dice);
      model.overlap = overlap && model.ops.has_one_sided() && !dice.OneIn(8);
      if (priorities) {
        model.priority = static_cast<uint8_t>(dice.OneIn(3) ? 0 : dice.Below(verbs::kPriorities));
      }
    }
    flow.ops = model.ops;
    flow.overlap = model.overlap;
    flow.priority = model.priority;
  }
}

void DrawTerms(Dice& dice, std::vector<FlowSpec>& workload) {
  const auto promises = dice.Pick<uint32_t>({0, 0, 1, 2, 2});  // In two.
  const bool has_refusals = dice.OneIn(5);
  const bool alike = MustBeAlike(workload);
  for (FlowSpec& flow : workload) {
    if (alike && &flow != workload.data()) {
      flow.terms = workload.front().terms;
      continue;
    }
    flow.terms.zero_copy_writes = !flow.ops.has_writes() || dice.Below(2) < promises;
    flow.terms.receives = dice.Pick({Receives::kExact, Receives::kRoomy, Receives::kGuarded});
    if (has_refusals && !dice.OneIn(4)) DrawRefusals(dice, flow, flow.terms);
  }
}

std::vector<FlowSpec> DrawWorkload(Dice& dice, const Extent& extent, const FabricSpec& fabric) {
  const Topology topology = BuildTopology(fabric);
  // Those with many flows need room.
  const uint32_t kind = dice.Below(extent.flows > 8 ? 5 : 12);
  std::vector<FlowSpec> workload;
  if (kind == 0) workload = DrawPattern(dice, extent, fabric, topology.hosts);
  if (kind == 1) workload = DrawArrivals(dice, extent, fabric, topology);
  if (kind == 2) workload = DrawTriggered(dice, extent, fabric, topology.hosts);
  return workload.empty() ? DrawFlows(dice, extent, fabric, topology.hosts) : workload;
}

}  // namespace mprud::sim
