#include "sim/search/draw_faults.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "sim/scenario/names.h"
#include "sim/search/demands.h"

namespace mprud::sim {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr Duration kLongestFault = milliseconds(8);

// Roughly how long a flow takes with no fault.
Duration BusyTime(const FabricSpec& fabric, const FlowSpec& flow) {
  uint64_t bytes = 0;
  for (uint64_t message = 0; message < flow.count; ++message) {
    bytes += flow.sizes[message % flow.sizes.size()];
  }
  const uint64_t slowest = std::min(fabric.host_rate, fabric.link_rate).bits_per_second;
  const Duration wait = RoundTrip(fabric) + flow.receive_delay.value_or(Duration{});
  return Duration(bytes * 8'000'000'000 / slowest) + wait * (flow.count / flow.depth + 1);
}

void DrawParameters(Dice& dice, FaultSpec& fault) {
  const FaultKeys keys = KeysOf(fault.kind);
  if (keys.period) fault.period = dice.Scale(microseconds(4), milliseconds(1));
  if (keys.probability) {
    fault.probability = dice.Pick({0.001, 0.01, 0.01, 0.03, 0.05, 0.1, 0.1, 0.2, 0.5, 0.9, 1.0});
  }
  if (keys.delay) fault.delay = dice.Scale(Duration(200), milliseconds(2));
  if (keys.rate) fault.rate = {dice.Pick<uint64_t>({100, 1000, 2500, 10'000, 100'000}) * 1'000'000};
  if (keys.packets) {
    uint64_t packet = 0;
    for (uint64_t i = dice.Scale(1, 8); i > 0; --i) {
      fault.packets.push_back(packet += dice.Scale(1, 60));
    }
  }
}

void AimAtLink(Dice& dice, std::string one, std::string other, FaultSpec& fault) {
  if (dice.OneIn(2)) std::swap(one, other);
  fault.link = one + "-" + other;
  fault.one_way = dice.OneIn(3);
}

void DrawTarget(Dice& dice, const FabricSpec& fabric, const FlowSpec& flow, FaultSpec& fault) {
  const uint32_t host_number = dice.OneIn(2) ? flow.from : flow.to;
  const std::string host = fmt::format("h{}", host_number);
  const std::string leaf = fmt::format("leaf{}", host_number / fabric.hosts_per_leaf);
  const std::string spine = fmt::format("spine{}", dice.Below(fabric.spines));
  const bool crosses_spines = flow.from / fabric.hosts_per_leaf != flow.to / fabric.hosts_per_leaf;

  if (HitsHosts(fault.kind)) {
    fault.node = dice.OneIn(8) ? "h*" : host;
  } else if (dice.OneIn(6)) {
    fault.node = dice.Pick<std::string>({host, leaf, spine, spine, "spine*"});
    fault.one_way = dice.OneIn(4);
  } else if (!crosses_spines || dice.OneIn(5)) {
    AimAtLink(dice, host, leaf, fault);
  } else {
    AimAtLink(dice, leaf, dice.OneIn(2) ? spine : "spine*", fault);
  }
}

FaultSpec DrawPassingFault(Dice& dice, const Scenario& scenario) {
  using enum FaultKind;
  const FlowSpec& flow = scenario.workload[dice.Below(scenario.workload.size())];
  const Duration busy = BusyTime(scenario.fabric, flow);
  FaultSpec fault{
      .kind = dice.Pick({kDown, kDown, kDown, kFlap, kLoss, kLoss, kLoss, kDuplicate, kDuplicate,
                         kCorrupt, kReorder, kReorder, kDrop, kDelay, kRate, kPause, kRestart})};
  DrawTarget(dice, scenario.fabric, flow, fault);
  DrawParameters(dice, fault);

  // A fault that only thins the traffic often lasts for the whole flow; one that stops it, seldom.
  const bool thins = KeysOf(fault.kind).probability || fault.kind == kDrop;
  if (dice.OneIn(thins ? 2 : 10)) {
    fault.until = flow.start + (thins ? 4 : 1) * busy;
  } else {
    fault.at = flow.start + dice.UpTo(busy);
    fault.until = fault.at + dice.Scale(microseconds(1), kLongestFault);
  }
  if (dice.OneIn(30) && fault.kind == kRestart) fault.until.reset();
  return fault;
}

void DrawLastingFaults(Dice& dice, const Scenario& scenario, std::vector<FaultSpec>& faults) {
  using enum FaultKind;
  const FabricSpec& fabric = scenario.fabric;
  const FlowSpec& flow = scenario.workload.front();
  const uint32_t spared = dice.Below(std::min(fabric.spines, scenario.transport.paths));
  const bool all_others = dice.OneIn(2);
  for (uint32_t spine = 0; spine < fabric.spines; ++spine) {
    if (spine == spared || (!all_others && dice.OneIn(2))) continue;
    FaultSpec& fault = faults.emplace_back();
    fault.kind = dice.Pick({kDown, kDown, kDown, kDown, kFlap, kLoss});
    fault.at = dice.OneIn(4) ? Duration{} : flow.start + dice.UpTo(BusyTime(fabric, flow));
    AimAtLink(dice, "leaf*", fmt::format("spine{}", spine), fault);
    DrawParameters(dice, fault);
  }
}

}  // namespace

std::vector<FaultSpec> DrawFaults(Dice& dice, const Scenario& scenario) {
  std::vector<FaultSpec> faults(dice.Pick<size_t>({0, 1, 1, 2, 2, 3, 3, 4, 5, 8}));
  for (FaultSpec& fault : faults) fault = DrawPassingFault(dice, scenario);
  if (scenario.fabric.routing == Routing::kPinned && dice.OneIn(3)) {
    DrawLastingFaults(dice, scenario, faults);
  }
  return faults;
}

}  // namespace mprud::sim
