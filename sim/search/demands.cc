#include "sim/search/demands.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

using std::chrono::milliseconds;

// Of the longest route between two hosts, and never fewer than cross a spine.
uint32_t CountHops(const Topology& topology) {
  const RouteFinder finder(topology);
  uint32_t hops = 4;
  for (uint32_t host = 0; host < topology.hosts; ++host) {
    hops = std::max(hops, std::ranges::max(finder.From(host), {}, &Reach::hops).hops);
  }
  return hops;
}

// When the last passing fault has ended and let go of the packets that it held.
Duration Healed(const Scenario& scenario) {
  const Topology topology = BuildTopology(scenario.fabric);
  const uint32_t hops = CountHops(topology);
  Duration end{};
  Duration held{};
  for (const FaultSpec& fault : scenario.faults) {
    end = std::max(end, fault.until.value_or(fault.at));
    held += hops * fault.delay;
  }
  // A fault may swallow the frame that ends a pause, which then delays packets for its full time.
  if (scenario.fabric.pfc && !scenario.faults.empty()) {
    held += hops * Duration(kPauseQuanta * kQuantumBytes * 8'000'000'000 /
                            SlowestRate(topology).bits_per_second);
  }
  return end + held;
}

uint32_t SmallestMtu(const Scenario& scenario) {
  uint32_t mtu = scenario.fabric.mtu;
  for (const FaultSpec& fault : scenario.faults) {
    if (fault.kind == FaultKind::kMtu) mtu = std::min(mtu, std::bit_floor(fault.mtu));
  }
  return mtu;
}

int64_t DatagramsOf(const FlowSpec& flow, uint64_t message, uint32_t mtu) {
  return static_cast<int64_t>(flow.sizes[message % flow.sizes.size()] / mtu + 2);
}

// Some tens of rounds of probes, where many may be lost.
Duration MtuSearchTime(const Scenario& scenario) {
  if (SmallestMtu(scenario) == scenario.fabric.mtu) return {};
  return 200 * RoundTrip(scenario) + milliseconds(100);
}

// How long the workload would take with one datagram in flight at a time.
Duration StopAndWait(const Scenario& scenario) {
  const bool lasting =
      std::ranges::any_of(scenario.faults, [](auto& fault) { return !fault.until; }) ||
      std::ranges::any_of(BuildTopology(scenario.fabric).links,
                          [](auto& link) { return link.error_rate > 0; });
  Duration round_trip = RoundTrip(scenario);
  // Switches that spray lose up to half of all datagrams and answers, and no path avoids that.
  const Routing routing = scenario.fabric.routing;
  if (lasting && (routing == Routing::kSpray || routing == Routing::kAdaptive)) {
    round_trip = 4 * round_trip + milliseconds(1);
  }
  const uint32_t mtu = SmallestMtu(scenario);
  Duration time{};
  for (const FlowSpec& flow : scenario.workload) {
    time += flow.start;
    for (uint64_t message = 0; message < flow.count; ++message) {
      time +=
          round_trip * DatagramsOf(flow, message, mtu) + flow.receive_delay.value_or(Duration{});
      if (lasting) time += milliseconds(1);  // Each message may try a bad path first.
    }
  }
  for (const JobSpec& job : scenario.jobs) {
    const auto ranks = static_cast<int64_t>(job.hosts.size());
    Duration repeat = (round_trip + milliseconds(lasting ? 1 : 0)) *
                      static_cast<int64_t>(2 * SizeOf(job, 1).messages);
    for (const Step& step : StepsOf(job)) {
      repeat += step.compute + step.update;
      if (step.collective) {
        repeat += round_trip * 2 * ranks * static_cast<int64_t>(step.collective->bytes / mtu + 1);
      }
    }
    time += job.start + repeat * static_cast<int64_t>(job.count);
  }
  return time;
}

Duration FrameTime(const FabricSpec& fabric, const Topology& topology) {
  return Duration((fabric.mtu + kOverheadBytes) * 8'000'000'000 /
                  SlowestRate(topology).bits_per_second);
}

// The longest pause of all hosts at once, in which nobody is there to count the silence.
Duration Suspension(const Scenario& scenario) {
  const Topology topology = BuildTopology(scenario.fabric);
  Duration longest{};
  for (const FaultSpec& fault : scenario.faults) {
    if (fault.kind == FaultKind::kPause && fault.until &&
        HostsHit(topology, fault).size() == topology.hosts) {
      longest = std::max(longest, *fault.until - fault.at);
    }
  }
  return longest;
}

bool PausesForEver(const FaultSpec& fault) {
  return fault.kind == FaultKind::kPause && !fault.until;
}

uint64_t FailuresAskedFor(const Scenario& scenario) {
  uint64_t failures = 0;
  for (const FlowSpec& flow : scenario.workload) {
    failures += Fates(flow.ops, flow.terms, flow.sizes).CountFailures(flow.count);
  }
  return failures;
}

// Beside those. Nothing if any number may fail.
std::optional<uint64_t> FailuresAllowed(const Scenario& scenario) {
  if (scenario.transport.peer_timeout < SafePeerTimeout(scenario)) return std::nullopt;
  const Topology topology = BuildTopology(scenario.fabric);
  // A job ends with any of its processes, and in the switches with any packet.
  for (const JobSpec& job : scenario.jobs) {
    const auto* collective = std::get_if<Collective>(&job.work);
    if (collective != nullptr && collective->algorithm == Algorithm::kSwitch) return std::nullopt;
    if (std::ranges::any_of(scenario.faults, LosesAPeer)) return std::nullopt;
  }
  uint64_t allowed = 0;
  for (const FaultSpec& fault : scenario.faults) {
    // A connection that is packed away ends if it cannot have its address handles back.
    if (fault.kind == FaultKind::kRefuse && scenario.transport.idle_after) return std::nullopt;
    if (!LosesAPeer(fault)) continue;
    if (fault.kind == FaultKind::kRestart && !fault.until) return std::nullopt;
    for (const uint32_t host : HostsHit(topology, fault)) {
      for (const FlowSpec& flow : scenario.workload) {
        if (PausesForEver(fault)) {
          if (flow.to == host) allowed += flow.count;
          continue;
        }
        // A read or atomic is not posted again once a later message has been delivered.
        const bool skips =
            flow.ops.has_answers() && !std::ranges::all_of(flow.ops.turns, IsAnswered);
        if (flow.to == host || (skips && flow.from == host)) allowed += flow.depth;
      }
    }
  }
  return allowed;
}

}  // namespace

Rate SlowestRate(const Topology& topology) {
  return std::ranges::min(topology.links, {}, &Link::rate).rate;
}

Duration RoundTrip(const FabricSpec& fabric) {
  const Topology topology = BuildTopology(fabric);
  const Duration delay = std::ranges::max(topology.links, {}, &Link::delay).delay;
  const Duration miss = fabric.queue_pair_cache ? fabric.queue_pair_cache->miss : Duration{};
  return CountHops(topology) * (2 * delay + FrameTime(fabric, topology)) + 4 * miss;
}

Duration RoundTrip(const Scenario& scenario) {
  const HostsSpec& hosts = scenario.hosts;
  const double copy =
      hosts.copy_rate ? scenario.fabric.mtu / hosts.copy_rate->BytesIn(Duration(1)) : 0;
  // A turn may wait for a GPU after each burst of datagrams.
  const Duration gpu = hosts.memory != MemoryKind::kHost ? 16 * hosts.gpu_delay : Duration();
  // Each end may be probing all its paths.
  return RoundTrip(scenario.fabric) + gpu + 4 * scenario.transport.paths * hosts.per_datagram +
         2 * Duration(static_cast<int64_t>(copy)) + hosts.control_call.value_or(Duration());
}

Duration SafePeerTimeout(const Scenario& scenario) {
  const Duration bound = 3 * (Healed(scenario) - Suspension(scenario)) + 200 * RoundTrip(scenario) +
                         MtuSearchTime(scenario) + milliseconds(20);
  return std::chrono::ceil<milliseconds>(bound);
}

bool LeavesAPath(const Scenario& scenario) {
  const FabricSpec& fabric = scenario.fabric;
  const Topology topology = BuildTopology(fabric);
  const auto first_spine = static_cast<uint32_t>(topology.nodes.size() - topology.spines);
  std::vector<bool> whole(topology.spines, true);
  bool any_hit = false;
  for (const FaultSpec& fault : scenario.faults) {
    // The list of a `drop` ends, and smaller packets pass an `mtu`.
    if (fault.until || fault.kind == FaultKind::kDrop || fault.kind == FaultKind::kMtu) continue;
    if (fault.kind == FaultKind::kMangle) continue;  // Most of what it strikes still arrives.
    for (const uint32_t link : LinksHit(topology, fault)) {
      const uint32_t upper = std::max(topology.links[link].from, topology.links[link].to);
      // Every connection has a path in the first plane.
      if (fabric.planes > 1 && topology.nodes[upper].starts_with('p')) continue;
      if (upper < first_spine || fabric.planes > 1 || fabric.kind == FabricKind::kDragonflyPlus) {
        return false;
      }
      whole[upper - first_spine] = false;
      any_hit = true;
    }
  }
  if (!any_hit) return true;
  if (scenario.hosts.entropy != Entropy::kLabel) return false;
  // A new flow label, or the next packet, must stand a fair chance.
  if (fabric.routing != Routing::kPinned) {
    return 2 * std::ranges::count(whole, true) >= std::ssize(whole);
  }
  whole.resize(std::min(topology.spines, scenario.transport.paths));
  return fabric.kind != FabricKind::kFile && std::ranges::count(whole, true) > 0;
}

bool LosesAPeer(const FaultSpec& fault) {
  return fault.kind == FaultKind::kRestart || PausesForEver(fault);
}

bool HitsASender(const Scenario& scenario, const FaultSpec& fault) {
  const Topology topology = BuildTopology(scenario.fabric);
  const std::vector<HostLinks> links = LinksOfHosts(topology);
  return std::ranges::any_of(HostsHit(topology, fault), [&](uint32_t host) {
    // Within a server the RC model carries a flow, and its sender waits for a receive for ever.
    const auto stops = [&](const FlowSpec& flow) {
      const bool is_inside = links[host].server && links[host].server == links[flow.from].server;
      return flow.from == host || (flow.to == host && is_inside);
    };
    const auto has_rank = [host](const JobSpec& job) {
      return std::ranges::count(job.hosts, host) > 0;
    };
    return std::ranges::any_of(scenario.workload, stops) ||
           std::ranges::any_of(scenario.jobs, has_rank);
  });
}

bool CanFinish(const Scenario& scenario) {
  return LeavesAPath(scenario) &&
         std::ranges::none_of(scenario.faults, [&](const FaultSpec& fault) {
           return PausesForEver(fault) && HitsASender(scenario, fault);
         });
}

void SetDemands(Scenario& scenario) {
  const std::optional<uint64_t> allowed = FailuresAllowed(scenario);
  scenario.expect.clear();
  if (const uint64_t asked = FailuresAskedFor(scenario); allowed != 0 || asked != 0) {
    scenario.expect.push_back({.metric = "messages_failed", .min = static_cast<double>(asked)});
    if (allowed) scenario.expect.back().max = static_cast<double>(asked + *allowed);
  }
  // A lost peer may be noticed only by its silence, by each end in turn, and again on reconnecting.
  const auto timeouts = std::ranges::count_if(scenario.faults, LosesAPeer) + (allowed == 0 ? 0 : 3);
  scenario.limit = std::chrono::ceil<milliseconds>(Healed(scenario) + MtuSearchTime(scenario) +
                                                   timeouts * scenario.transport.peer_timeout +
                                                   4 * StopAndWait(scenario) + milliseconds(200));
}

}  // namespace mprud::sim
