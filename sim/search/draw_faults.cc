#include "sim/search/draw_faults.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "core/wire/format.h"
#include "sim/scenario/names.h"
#include "sim/scenario/topology.h"
#include "sim/search/demands.h"

namespace mprud::sim {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// Roughly how long a flow takes with no fault.
Duration BusyTime(const FabricSpec& fabric, const FlowSpec& flow) {
  uint64_t bytes = 0;
  for (uint64_t message = 0; message < flow.count; ++message) {
    bytes += flow.sizes[message % flow.sizes.size()];
  }
  const uint64_t slowest = SlowestRate(BuildTopology(fabric)).bits_per_second;
  const Duration wait = RoundTrip(fabric) + flow.receive_delay.value_or(Duration{});
  return Duration(bytes * 8'000'000'000 / slowest) + wait * (flow.count / flow.depth + 1);
}

void DrawParameters(Dice& dice, const Extent& extent, FaultSpec& fault) {
  const FaultKeys keys = KeysOf(fault.kind);
  if (keys.period) fault.period = dice.Scale(microseconds(4), milliseconds(1));
  if (keys.probability) {
    fault.probability = dice.Pick({0.002, 0.01, 0.03, 0.05, 0.1, 0.1, 0.2, 0.3, 0.5, 0.9, 1.0});
  }
  if (keys.delay) fault.delay = dice.Scale(Duration(200), extent.longest_fault / 2);
  if (keys.rate) fault.rate = {dice.Pick<uint64_t>({100, 1000, 2500, 10'000, 100'000}) * 1'000'000};
  if (keys.packets) {
    uint64_t packet = 0;
    for (uint64_t i = dice.Scale(1, 8); i > 0; --i) {
      fault.packets.push_back(packet += dice.Scale(1, 31));
    }
  }
}

void AimAtLink(Dice& dice, std::string one, std::string other, FaultSpec& fault) {
  if (dice.OneIn(2)) std::swap(one, other);
  fault.link = one + "-" + other;
  fault.one_way = dice.OneIn(3);
}

// The names along one of the shortest routes, both hosts included.
std::vector<std::string> DrawRoute(Dice& dice, const Topology& topology, uint32_t from,
                                   uint32_t to) {
  const std::vector<Reach> reach = ReachFrom(topology, to);
  std::vector<std::string> route = {topology.nodes[from]};
  for (uint32_t node = from; node != to;) {
    std::vector<uint32_t> nearer;
    for (const Link& link : topology.links) {
      const bool leads_on =
          link.to == to || (link.to >= topology.hosts && reach[link.to].routes > 0);
      if (link.from == node && leads_on && reach[link.to].hops < reach[node].hops) {
        nearer.push_back(link.to);
      }
    }
    node = nearer[dice.Below(nearer.size())];
    route.push_back(topology.nodes[node]);
  }
  return route;
}

// "spine*" of "spine2".
std::string WholeTier(const std::string& name) {
  return name.substr(0, name.find_first_of("0123456789", name.find('.') + 1)) + "*";
}

void DrawTarget(Dice& dice, const FabricSpec& fabric, const FlowSpec& flow, FaultSpec& fault) {
  std::vector<std::string> route = DrawRoute(dice, BuildTopology(fabric), flow.from, flow.to);
  if (dice.OneIn(2)) std::ranges::reverse(route);
  const size_t switches = route.size() - 2;

  if (HitsHosts(fault.kind)) {
    fault.node = dice.OneIn(8) ? "h*" : route[0];
  } else if (dice.OneIn(6)) {
    const std::string& middle = route[route.size() / 2];
    fault.node = dice.Pick<std::string>({route[0], route[1], middle, middle, WholeTier(middle)});
    fault.one_way = dice.OneIn(4);
  } else if (switches == 1 || dice.OneIn(5)) {
    AimAtLink(dice, route[0], route[1], fault);
  } else {
    const size_t hop = 1 + dice.Below(switches / 2);
    AimAtLink(dice, route[hop], dice.OneIn(2) ? route[hop + 1] : WholeTier(route[hop + 1]), fault);
  }
}

// It may meet the recovery from the one `before` it, if there is one.
FaultSpec DrawPassingFault(Dice& dice, const Extent& extent, const Scenario& scenario,
                           const FlowSpec& flow, const FaultSpec* before) {
  using enum FaultKind;
  const Duration busy = BusyTime(scenario.fabric, flow);
  FaultSpec fault{.kind = dice.Pick({kDown,   kDown,      kDown,      kFlap,    kLoss,    kLoss,
                                     kLoss,   kDuplicate, kDuplicate, kCorrupt, kReorder, kReorder,
                                     kDrop,   kDelay,     kRate,      kPause,   kRestart, kRestart,
                                     kRefuse, kRefuse,    kBreak,     kBreak})};
  DrawTarget(dice, scenario.fabric, flow, fault);
  DrawParameters(dice, extent, fault);

  // A fault that only thins the traffic often lasts for the whole flow; one that stops it, seldom.
  const bool thins = KeysOf(fault.kind).probability || fault.kind == kDrop;
  const Duration length = dice.Scale(microseconds(1), extent.longest_fault);
  if (before != nullptr && dice.OneIn(2)) {
    const Duration edge = dice.Pick({before->at, before->until.value_or(before->at)});
    const Duration round_trip = RoundTrip(scenario.fabric);
    fault.at = std::max(edge + dice.UpTo(3 * round_trip) - round_trip, Duration{});
    const Duration first_start = std::ranges::min(scenario.workload, {}, &FlowSpec::start).start;
    fault.until = std::max(fault.at, first_start) + length;
  } else if (dice.OneIn(thins ? 2 : 10)) {
    fault.until = flow.start + (thins ? 4 : 1) * busy;
  } else {
    fault.at = flow.start + dice.UpTo(busy);
    fault.until = fault.at + length;
  }
  return fault;
}

// Takes the end off a fault now and then, if the workload can still come to an end of its own.
void PerhapsNeverEnd(Dice& dice, const Scenario& scenario, FaultSpec& fault) {
  using enum FaultKind;
  if (HitsNics(fault.kind) && dice.OneIn(12)) {
    fault.probability = dice.Pick({0.002, 0.01, 0.03});
    fault.until.reset();
  }
  if ((fault.kind == kRestart && dice.OneIn(30)) || (fault.kind == kDrop && dice.OneIn(4)) ||
      (fault.kind == kPause && dice.OneIn(3) && !HitsASender(scenario, fault))) {
    fault.until.reset();
  }
}

Duration DrawOnset(Dice& dice, const Scenario& scenario) {
  const FlowSpec& flow = scenario.workload.front();
  return dice.OneIn(4) ? Duration{} : flow.start + dice.UpTo(BusyTime(scenario.fabric, flow));
}

// For routing that does not say which spine a path crosses: one spine, or a link of it, stays dead.
FaultSpec DrawDeadSpine(Dice& dice, const Scenario& scenario, const Topology& topology) {
  const size_t spine = topology.nodes.size() - 1 - dice.Below(topology.spines);
  FaultSpec fault{.kind = FaultKind::kDown, .at = DrawOnset(dice, scenario)};
  if (dice.OneIn(2)) {
    fault.node = topology.nodes[spine];
    fault.one_way = dice.OneIn(4);
    return fault;
  }
  std::vector<uint32_t> below;
  for (const Link& link : topology.links) {
    if (link.from == spine) below.push_back(link.to);
  }
  AimAtLink(dice, topology.nodes[spine], topology.nodes[below[dice.Below(below.size())]], fault);
  return fault;
}

// The first plane is spared, since every connection has a path in it.
void DrawDeadNic(Dice& dice, const Scenario& scenario, const Topology& topology,
                 std::vector<FaultSpec>& faults) {
  const FlowSpec& flow = scenario.workload.front();
  const uint32_t host = dice.Pick({flow.from, flow.to});
  const Link& link = topology.links[LinksOfHosts(topology)[host].nics.back()];
  FaultSpec& fault = faults.emplace_back(FaultSpec{.at = DrawOnset(dice, scenario)});
  AimAtLink(dice, topology.nodes[host], topology.nodes[link.to], fault);
}

void DrawLastingFaults(Dice& dice, const Extent& extent, const Scenario& scenario,
                       std::vector<FaultSpec>& faults) {
  using enum FaultKind;
  const Topology topology = BuildTopology(scenario.fabric);
  const uint32_t spines = topology.spines;
  if (scenario.fabric.planes > 1) return DrawDeadNic(dice, scenario, topology, faults);
  if (spines < 2 || scenario.fabric.kind == FabricKind::kDragonflyPlus) return;
  if (scenario.fabric.routing != Routing::kPinned) {
    return faults.push_back(DrawDeadSpine(dice, scenario, topology));
  }
  if (scenario.fabric.kind == FabricKind::kFile) return;
  const uint32_t spared = dice.Below(std::min(spines, scenario.transport.paths));
  const bool all_others = dice.OneIn(2);
  for (uint32_t spine = 0; spine < spines; ++spine) {
    if (spine == spared || (!all_others && dice.OneIn(2))) continue;
    FaultSpec& fault = faults.emplace_back();
    fault.kind = dice.Pick(
        {kDown, kDown, kDown, kDown, kFlap, kLoss, kCorrupt, kDuplicate, kReorder, kDelay, kRate});
    fault.at = DrawOnset(dice, scenario);
    AimAtLink(dice, "*", fmt::format("spine{}", spine), fault);
    DrawParameters(dice, extent, fault);
  }
}

}  // namespace

std::vector<FaultSpec> DrawFaults(Dice& dice, const Extent& extent, const Scenario& scenario) {
  std::vector<FaultSpec> faults(dice.Pick<size_t>({1, 1, 2, 2, 3, 3, 4, 5, 6, 8}));
  const FaultSpec* before = nullptr;
  size_t flow = 0;
  for (FaultSpec& fault : faults) {
    if (before == nullptr || dice.OneIn(2)) flow = dice.Below(scenario.workload.size());
    fault = DrawPassingFault(dice, extent, scenario, scenario.workload[flow], before);
    PerhapsNeverEnd(dice, scenario, fault);
    before = &fault;
  }
  if (dice.OneIn(3)) DrawLastingFaults(dice, extent, scenario, faults);
  return faults;
}

void AddStall(Dice& dice, Scenario& scenario) {
  const FlowSpec& flow = scenario.workload[dice.Below(scenario.workload.size())];
  const auto shares = [&flow](const FlowSpec& other) {
    return other.overlap && other.to == flow.to && &other != &flow;
  };
  if (!flow.overlap || std::ranges::none_of(scenario.workload, shares)) return;
  const Duration at = flow.start + dice.UpTo(BusyTime(scenario.fabric, flow));
  scenario.faults.push_back({.kind = dice.Pick({FaultKind::kPause, FaultKind::kDown}),
                             .node = HostName(scenario.fabric, flow.from),
                             .at = at,
                             .until = at + dice.Scale(milliseconds(2), milliseconds(12))});
}

void AddNarrowing(Dice& dice, const Extent& extent, Scenario& scenario) {
  if (scenario.fabric.mtu == wire::kMinMtu) return;
  FaultSpec fault{.kind = FaultKind::kMtu, .at = DrawOnset(dice, scenario)};
  DrawTarget(dice, scenario.fabric, scenario.workload.front(), fault);
  fault.mtu = static_cast<uint32_t>(dice.Scale(wire::kMinMtu, scenario.fabric.mtu - 1));
  if (dice.OneIn(2)) fault.mtu = std::bit_floor(fault.mtu);
  if (dice.OneIn(4)) {
    fault.until = std::max(fault.at, scenario.workload.front().start) +
                  dice.Scale(microseconds(1), extent.longest_fault);
  }
  scenario.faults.push_back(std::move(fault));
}

void AddKey(Dice& dice, Scenario& scenario) {
  constexpr uint32_t kLeastMtu = 512;
  const auto is_narrow = [](const FaultSpec& fault) {
    return fault.kind == FaultKind::kMtu && fault.mtu < kLeastMtu;
  };
  if (!scenario.has_payload || scenario.fabric.scatter_entries < 2 ||
      scenario.fabric.mtu < kLeastMtu || std::ranges::any_of(scenario.faults, is_narrow)) {
    return;
  }
  scenario.transport.has_key = true;
  const std::optional<Duration> end =
      std::ranges::max(scenario.faults, {}, &FaultSpec::until).until;
  for (int count = end ? dice.Pick({0, 1, 1, 2}) : 0; count > 0; --count) {
    FaultSpec fault{.kind = FaultKind::kMangle, .until = end};
    if (dice.OneIn(2)) {
      fault.node = "h*";
    } else {
      DrawTarget(dice, scenario.fabric, scenario.workload[dice.Below(scenario.workload.size())],
                 fault);
    }
    fault.probability = dice.Pick({0.01, 0.05, 0.2, 0.5, 1.0});
    if (fault.probability < 0.1 && dice.OneIn(4)) fault.until.reset();
    scenario.faults.push_back(std::move(fault));
  }
}

void AddSuspension(Dice& dice, const Extent& extent, Scenario& scenario) {
  const FlowSpec& flow = scenario.workload.front();
  const Duration at = flow.start + dice.UpTo(BusyTime(scenario.fabric, flow));
  const Duration skew = dice.Scale(microseconds(1), extent.longest_fault);
  const Duration until =
      at + skew + dice.Pick({2, 3, 50}) * (SafePeerTimeout(scenario) + 3 * at + 6 * skew);
  const auto add = [&](std::string node, Duration from, Duration to) {
    scenario.faults.push_back(
        {.kind = FaultKind::kPause, .node = std::move(node), .at = from, .until = to});
  };
  add(HostName(scenario.fabric, dice.Pick({flow.from, flow.to})), at, until);
  add("h*", at + skew, until);
  add(HostName(scenario.fabric, dice.Pick({flow.from, flow.to})), until, until + skew);
  scenario.transport.peer_timeout = SafePeerTimeout(scenario);
}

void AddStragglers(Dice& dice, Scenario& scenario) {
  using enum FaultKind;
  const FlowSpec& flow = scenario.workload[dice.Below(scenario.workload.size())];
  const std::string sender = HostName(scenario.fabric, flow.from);
  const Duration round_trip = RoundTrip(scenario.fabric);
  const Duration timeout = scenario.transport.peer_timeout = 8 * round_trip + microseconds(600);
  const Duration at = flow.start + dice.UpTo(BusyTime(scenario.fabric, flow) / 2);
  const auto add = [&](FaultKind kind, const std::string& node, Duration from, Duration until) {
    scenario.faults.push_back({.kind = kind, .node = node, .at = at + from, .until = at + until});
  };

  add(kReorder, sender, {}, timeout / 4);
  scenario.faults.back().one_way = true;
  scenario.faults.back().probability = dice.Pick({0.2, 0.5, 0.9});
  scenario.faults.back().delay = 2 * timeout + dice.UpTo(timeout);
  if (dice.OneIn(2)) {
    add(kPause, HostName(scenario.fabric, flow.to), dice.UpTo(round_trip), 4 * timeout);
  } else {
    add(kRestart, sender, {}, microseconds(1));
    add(kRestart, sender, dice.UpTo(timeout) + microseconds(2), 4 * timeout);
  }
}

}  // namespace mprud::sim
