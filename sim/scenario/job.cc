#include "sim/scenario/job.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

namespace mprud::sim {
namespace {

Grouping GroupingOf(Parallelism group, const Training& training, uint32_t ranks) {
  const uint32_t tensor = training.tensor_ranks;
  switch (group) {
    case Parallelism::kTensor:
      break;
    case Parallelism::kData:
      return {tensor, ranks / tensor};
    case Parallelism::kExpert:
      return {tensor, training.expert_ranks};
    case Parallelism::kExpertData:
      return {tensor * training.expert_ranks, ranks / tensor / training.expert_ranks};
  }
  return {1, tensor};
}

bool HasShares(CollectiveKind kind) {
  return kind != CollectiveKind::kAllReduce && kind != CollectiveKind::kBroadcast;
}

}  // namespace

std::vector<Step> StepsOf(const JobSpec& job) {
  const auto ranks = static_cast<uint32_t>(job.hosts.size());
  if (const auto* collective = std::get_if<Collective>(&job.work)) {
    return {{.collective = *collective, .grouping = {1, ranks}}};
  }
  const auto& training = std::get<Training>(job.work);
  std::vector<Step> steps;
  const auto add = [&](const Pass& pass, Duration update, bool blocks) {
    const Grouping grouping = GroupingOf(pass.group, training, ranks);
    steps.push_back({pass.compute, grouping.size > 1 ? pass.collective : std::nullopt, grouping,
                     blocks, update});
  };
  for (const ModelLayer& layer : training.layers) add(layer.forward, layer.update, /*blocks=*/true);
  for (size_t left = training.layers.size(); left > 0; --left) {
    const ModelLayer& layer = training.layers[left - 1];
    add(layer.input_gradient, layer.update, /*blocks=*/true);
    add(layer.weight_gradient, layer.update, /*blocks=*/false);
  }
  return steps;
}

uint64_t BytesOf(const Collective& collective, uint32_t ranks) {
  const uint64_t unit = kElementBytes * (HasShares(collective.kind) ? ranks : 1);
  return std::max<uint64_t>(collective.bytes / unit, 1) * unit;
}

double BusBytesOf(const Collective& collective, uint32_t ranks) {
  const auto bytes = static_cast<double>(BytesOf(collective, ranks));
  if (collective.kind == CollectiveKind::kBroadcast) return bytes;
  return (collective.kind == CollectiveKind::kAllReduce ? 2 : 1) * bytes * (ranks - 1) / ranks;
}

JobSize SizeOf(const JobSpec& job, uint32_t rings) {
  const auto ranks = static_cast<double>(job.hosts.size());
  std::map<std::pair<Grouping, bool>, double> peers;  // Of a rank, for all-to-all and for the rest.
  JobSize size;
  for (const Step& step : StepsOf(job)) {
    if (!step.collective || step.collective->algorithm == Algorithm::kSwitch) continue;
    const auto [kind, bytes, algorithm] = *step.collective;
    const double others = step.grouping.size - 1;
    const double depth = std::bit_width(step.grouping.size);
    double connections = job.is_near ? std::min(rings, step.grouping.size) : 1;
    double messages = 2 * others * connections;
    if (kind == CollectiveKind::kAllToAll) {
      connections = messages = others;
    } else if (kind == CollectiveKind::kBroadcast || algorithm == Algorithm::kTree) {
      if (algorithm == Algorithm::kTree) connections = 4;
      const double units = static_cast<double>(bytes) / kLeastPipelinedBytes + 1;
      messages = std::min(2 * units + connections, kMostPipelinedSlices * connections);
    } else if (algorithm == Algorithm::kHalvingDoubling) {
      connections = depth;
      messages = 2 * depth;
    }
    peers[{step.grouping, kind == CollectiveKind::kAllToAll}] = connections;
    size.messages +=
        ranks * (messages + 2 * static_cast<double>(bytes) / static_cast<double>(job.slice_bytes));
  }
  for (const auto& [use, connections] : peers) size.connections += ranks * connections;
  return size;
}

}  // namespace mprud::sim
