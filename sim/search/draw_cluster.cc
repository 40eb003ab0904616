#include "sim/search/draw_cluster.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <variant>
#include <vector>

#include "core/verbs/device.h"
#include "sim/scenario/topology.h"
#include "sim/search/demands.h"

namespace mprud::sim {
namespace {

void DrawShape(Dice& dice, FabricSpec& fabric) {
  using enum FabricKind;
  const FabricSpec defaults;
  // PFC can stop a ring for good, which is no fault of the transport.
  fabric.kind = fabric.pfc
                    ? kRails
                    : dice.Pick({kRails, kRails, kTorus, kHypercube, kHyperX, kDragonflyPlus});
  fabric.k = defaults.k;
  fabric.leaves = fabric.kind == kDragonflyPlus ? 1 + dice.Below(2) : defaults.leaves;
  fabric.spines =
      fabric.kind == kRails || fabric.kind == kDragonflyPlus ? 1 + dice.Below(3) : defaults.spines;
  fabric.hosts_per_leaf = fabric.kind == kRails ? 1 : 1 + dice.Below(2);
  if (fabric.kind == kRails) {
    fabric.servers = 2 + dice.Below(2);
    fabric.rails = 1 + dice.Below(3);
    if (dice.OneIn(2)) fabric.inside_rate = fabric.host_rate;
  } else if (fabric.kind == kDragonflyPlus) {
    fabric.groups = 2 + dice.Below(2);
  } else if (fabric.kind == kHypercube) {
    fabric.dimensions.assign(1 + dice.Below(3), 2);
  } else {
    fabric.dimensions = {2 + dice.Below(3), 1 + dice.Below(2)};
  }
}

// To a switch or, without PFC, to another host.
void AddHostLinks(Dice& dice, bool may_forward, Topology& graph) {
  const auto switches = static_cast<uint32_t>(graph.nodes.size() - graph.hosts);
  for (uint32_t host = 0; host < graph.hosts; ++host) {
    if (dice.OneIn(3)) continue;
    Link link = graph.links[size_t{2} * host];
    link.to = may_forward && dice.OneIn(8) ? (host + 1) % graph.hosts
                                           : graph.hosts + dice.Below(switches);
    AddCable(graph, link);
  }
}

Collective DrawCollective(Dice& dice, uint64_t most_bytes) {
  using enum CollectiveKind;
  return {dice.Pick({kAllReduce, kAllReduce, kAllGather, kReduceScatter, kAllToAll}),
          dice.Scale(1, most_bytes)};
}

Training DrawTraining(Dice& dice, uint32_t ranks, uint64_t most_bytes) {
  Training training{.tensor_ranks = ranks % 2 == 0 ? 1 + dice.Below(2) : 1,
                    .layers = std::vector<ModelLayer>(1 + dice.Below(2))};
  if (dice.OneIn(2)) training.expert_ranks = ranks / training.tensor_ranks;
  for (ModelLayer& layer : training.layers) {
    layer.weight_gradient.group = Parallelism::kData;
    layer.update = dice.UpTo(Duration(500));
    for (Pass* pass : {&layer.forward, &layer.input_gradient, &layer.weight_gradient}) {
      pass->compute = dice.UpTo(std::chrono::microseconds(20));
      if (dice.OneIn(2)) continue;
      pass->collective = DrawCollective(dice, most_bytes);
      if (dice.OneIn(3)) pass->group = dice.Pick({Parallelism::kExpert, Parallelism::kExpertData});
    }
  }
  return training;
}

JobSpec DrawJob(Dice& dice, const Extent& extent, const Scenario& scenario) {
  const FlowSpec& flow = scenario.workload.front();
  const uint32_t hosts = BuildTopology(scenario.fabric).hosts;
  JobSpec job{.hosts = {flow.from, flow.to},
              .is_near = dice.OneIn(2),
              .count = 1 + dice.Below(2),
              .start = flow.start};
  for (uint32_t more = dice.Below(extent.flows > 4 ? 7 : 3); more > 0; --more) {
    if (const uint32_t host = dice.Below(hosts); std::ranges::count(job.hosts, host) == 0) {
      job.hosts.push_back(host);
    }
  }
  if (job.is_near) std::ranges::sort(job.hosts);
  const auto ranks = static_cast<uint32_t>(job.hosts.size());
  const uint64_t most_bytes = extent.datagrams * scenario.fabric.mtu / ranks;
  if (dice.OneIn(2)) job.slice_bytes = dice.Scale(64, 16'384) * kElementBytes;
  if (dice.OneIn(4)) job.priority = static_cast<uint8_t>(dice.Below(verbs::kPriorities));
  if (dice.OneIn(6)) {
    job.work = DrawTraining(dice, ranks, most_bytes / 2);
    return job;
  }
  Collective collective = DrawCollective(dice, most_bytes);
  if (dice.OneIn(6)) collective.kind = CollectiveKind::kBroadcast;
  if (collective.kind == CollectiveKind::kAllReduce) {
    using enum Algorithm;
    collective.algorithm = dice.Pick({kRing, kTree, kHalvingDoubling, kSwitch});
  }
  job.work = collective;
  return job;
}

}  // namespace

void VaryFabric(Dice& dice, FabricSpec& fabric) {
  if (auto* graph = std::get_if<Topology>(&fabric.file)) {
    if (dice.OneIn(4)) AddHostLinks(dice, !fabric.pfc, *graph);
  } else {
    if (fabric.kind != FabricKind::kFile && dice.OneIn(8)) DrawShape(dice, fabric);
    if (dice.OneIn(8)) fabric.planes = dice.Pick<uint32_t>({2, 2, 2, 3});
  }
  if (dice.OneIn(12)) fabric.routing = Routing::kAdaptive;
  // A detour can close a ring.
  if (!fabric.pfc && dice.OneIn(8)) {
    fabric.reroute = dice.Scale(Duration(0), std::chrono::microseconds(500));
  }
}

void VaryHosts(Dice& dice, Scenario& scenario) {
  scenario.has_payload = !dice.OneIn(16);
  if (dice.OneIn(16)) scenario.hosts = HostsSpec::Typical();
  if (dice.OneIn(16)) scenario.hosts.per_datagram = dice.Scale(Duration(1), Duration(2000));
  if (dice.OneIn(32)) scenario.hosts.copy_rate = Rate::Gbps(dice.Scale(1, 200));
  if (dice.OneIn(32)) {
    scenario.hosts.control_call = dice.Scale(Duration(0), std::chrono::microseconds(300));
  }
}

void VaryCopier(Dice& dice, HostsSpec& hosts) {
  if (dice.OneIn(hosts.is_free() ? 6 : 2)) hosts.cores = dice.Pick<uint32_t>({2, 2, 4});
  if (!dice.OneIn(6)) return;
  hosts.memory = dice.Pick({MemoryKind::kGpu, MemoryKind::kGpu, MemoryKind::kStaged});
  hosts.gpu_delay = dice.Scale(Duration(0), std::chrono::microseconds(20));
}

void VaryWorkload(Dice& dice, const Extent& extent, Scenario& scenario) {
  const bool has_triggers = std::ranges::any_of(
      scenario.workload, [](const FlowSpec& flow) { return flow.after.has_value(); });
  const bool has_atomics = !has_triggers && dice.OneIn(10);
  const auto shared_receives =
      static_cast<uint32_t>(!has_triggers && dice.OneIn(10) ? dice.Scale(1, 31) : 0);
  for (FlowSpec& flow : scenario.workload) {
    for (int added = has_atomics ? dice.Pick({0, 1, 1, 3}) : 0; added > 0; --added) {
      flow.ops.turns.insert(flow.ops.turns.begin() + dice.Below(flow.ops.turns.size() + 1),
                            dice.Pick({Op::kFetchAdd, Op::kCompareSwap}));
    }
    if (!flow.receive_delay && !flow.terms.has_refusals()) flow.shared_receives = shared_receives;
  }
  if (dice.OneIn(10)) scenario.jobs.push_back(DrawJob(dice, extent, scenario));
}

void VaryFaults(Dice& dice, Scenario& scenario) {
  for (FaultSpec& fault : scenario.faults) {
    if (fault.kind == FaultKind::kFlap && dice.OneIn(2)) fault.duty = dice.Pick({0.05, 0.25, 0.9});
    if (fault.kind == FaultKind::kDown && !scenario.fabric.pfc && dice.OneIn(16)) {
      fault.reroute = Duration::zero();
    }
  }
  // A rank that never runs again leaves its job waiting for as long as it lives.
  if (!CanFinish(scenario)) scenario.jobs.clear();
  // Paths that share a source port share a fate, so only faults that end are fair to them.
  const bool all_end = std::ranges::all_of(
      scenario.faults, [](const FaultSpec& fault) { return fault.until.has_value(); });
  if (all_end && dice.OneIn(8)) {
    scenario.hosts.entropy = dice.Pick({Entropy::kQueuePair, Entropy::kNone});
  }
}

}  // namespace mprud::sim
