#include "sim/run/cast.h"

#include <algorithm>
#include <chrono>
#include <optional>

#include "core/base/random.h"
#include "sim/baseline/baseline.h"
#include "sim/run/configure.h"

namespace mprud::sim {
namespace {

// Leaves room for an old connection, its successor and requests that the network has held back.
constexpr uint32_t kConnectionsPerEnd = 64;

// More records of datagrams in flight than a flow can use. The default sets aside 1.3 MB for them.
constexpr double kTransmissionsPerEnd = 512;
constexpr double kTransmissionsPerDatagram = 4;
constexpr uint32_t kLeastMtu = 256;

// A connection that is not packed away sends more while it waits, which costs wall time.
constexpr Duration kLongestWaitUnpacked = std::chrono::hours(1);

// Connections are made before time 0, and should not all be packed away before the first is used.
std::optional<Duration> DefaultIdleAfter(std::span<const FlowPart> flows) {
  Duration wait = kLongestWaitUnpacked;
  for (const FlowPart& flow : flows) {
    if (!flow.spec->after) wait = std::min(wait, flow.spec->start);
  }
  const std::optional<Duration> usual = EndpointConfig().idle_after;
  return usual ? std::optional(*usual + wait) : std::nullopt;
}

}  // namespace

Cast::Cast(const Scenario& scenario, Content* first_flow, const Job::Setting& setting)
    : scenario_(scenario) {
  for (const FlowSpec& spec : scenario.workload) {
    const auto number = static_cast<uint32_t>(flows_.size());
    flows_.push_back({&spec, number == 0 && first_flow != nullptr
                                 ? first_flow
                                 : &patterns_.emplace_back(number, spec.sizes, spec.count)});
  }
  for (const JobSpec& spec : scenario.jobs) {
    const Job& job = jobs_.emplace_back(spec, Mix(scenario.seed + jobs_.size()), setting);
    for (HostCommunicator::Route* route : job.routes()) {
      flows_.push_back({&specs_.emplace_back(route->Describe()), route, route});
    }
  }
  for (FlowPart& flow : flows_) {
    const FlowSpec& spec = *flow.spec;
    // The checkers follow these three by their bytes.
    flow.is_hollow = !scenario.has_payload && !spec.overlap && spec.shared_receives == 0 &&
                     flow.content != first_flow;
    const std::optional<uint32_t> server = setting.fabric.ServerOf(spec.from);
    flow.is_inside =
        server && server == setting.fabric.ServerOf(spec.to) && FindUnmodelled(spec).empty();
  }
}

std::map<uint32_t, EndpointConfig> Cast::ConfigureEndpoints() const {
  EndpointConfig defaults{.seed = scenario_.seed, .operations = 0, .served = 1, .connections = 0};
  defaults.idle_after = DefaultIdleAfter(flows_);
  const EndpointConfig common = Configure(scenario_.transport, defaults);
  std::map<uint32_t, EndpointConfig> configs;
  std::map<uint32_t, double> transmissions;
  uint32_t mtu = scenario_.fabric.mtu;
  for (const FaultSpec& fault : scenario_.faults) {
    if (fault.kind == FaultKind::kMtu) mtu = kLeastMtu;
  }
  for (const FlowPart& flow : flows_) {
    const FlowSpec& spec = *flow.spec;
    const uint64_t open = std::clamp<uint64_t>(flow.content->count(), 1, spec.depth);
    const double datagrams =
        static_cast<double>(open) * (static_cast<double>(std::ranges::max(spec.sizes)) / mtu + 1);
    for (const uint32_t host : {spec.from, spec.to}) {
      EndpointConfig& config = configs.try_emplace(host, common).first->second;
      config.operations += static_cast<uint32_t>(open) * (spec.ops.has_answers() ? 2 : 1);
      config.connections += kConnectionsPerEnd;
      transmissions[host] += kTransmissionsPerEnd + kTransmissionsPerDatagram * datagrams;
      if (!spec.ops.has_only(Op::kSend)) {
        config.served = scenario_.transport.served.value_or(EndpointConfig().served);
      }
    }
  }
  for (auto& [host, config] : configs) {
    config.transmissions = scenario_.transport.transmissions.value_or(
        static_cast<uint32_t>(std::min<double>(transmissions[host], common.transmissions)));
  }
  for (const auto& [host, pool] : Pools()) configs[host].operations += pool.count;
  return configs;
}

std::map<uint32_t, Cast::Pool> Cast::Pools() const {
  std::map<uint32_t, Pool> pools;
  for (const FlowPart& flow : flows_) {
    if (flow.spec->shared_receives == 0) continue;
    Pool& pool = pools[flow.spec->to];
    pool.count = std::max(pool.count, flow.spec->shared_receives);
    pool.buffer_bytes = std::max(pool.buffer_bytes, std::ranges::max(flow.content->sizes()));
  }
  return pools;
}

}  // namespace mprud::sim
