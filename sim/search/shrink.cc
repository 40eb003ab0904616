#include "sim/search/shrink.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "sim/scenario/names.h"
#include "sim/scenario/reader.h"
#include "sim/scenario/topology.h"
#include "sim/scenario/writer.h"
#include "sim/search/demands.h"

namespace mprud::sim {
namespace {

void DropTriggers(FlowSpec& flow) {
  flow.after.reset();
  flow.send_done_trigger.reset();
  flow.recv_done_trigger.reset();
}

// The smallest fabric has other hosts and links, so the flows move with it, and so do the faults
// if `link` says where to.
void MoveToTwoHosts(Scenario& scenario, std::string_view link) {
  FabricSpec& fabric = scenario.fabric;
  if (!scenario.jobs.empty() ||
      (fabric.kind == FabricKind::kLeafSpine && fabric.leaves == 2 && fabric.hosts_per_leaf == 1)) {
    return;
  }
  const uint32_t first = scenario.workload.front().from;
  for (FlowSpec& flow : scenario.workload) {
    flow.from = flow.from == first ? 0 : 1;
    flow.to = 1 - flow.from;
  }
  for (FaultSpec& fault : scenario.faults) {
    if (link.empty()) break;
    if (HitsHosts(fault.kind)) {
      fault.node = fault.node == HostName(fabric, first) ? "h0" : "h1";
    } else {
      fault.link = link;
      fault.node.clear();
    }
  }
  fabric.kind = FabricKind::kLeafSpine;
  fabric.file = {};
  fabric.dimensions.clear();
  fabric.leaves = 2;
  fabric.hosts_per_leaf = 1;
}

// Every edit moves one way, towards less or towards the default, so shrinking comes to an end.
class Shrinker {
 public:
  Shrinker(Scenario scenario, const std::function<bool(const Scenario&)>& still_fails,
           uint32_t max_tries)
      : best_(std::move(scenario)), still_fails_(still_fails), tries_left_(max_tries) {}

  Scenario Run() && {
    for (Scenario before; before != best_;) {
      before = best_;
      RemoveEach([](Scenario& s) -> auto& { return s.faults; });
      RemoveEach([](Scenario& s) -> auto& { return s.jobs; });
      for (size_t job = 0; job < best_.jobs.size(); ++job) ShrinkJob(job);
      Try([](Scenario& s) { s.has_payload = true; });
      ResetEach(&Scenario::hosts, &HostsSpec::per_datagram, &HostsSpec::copy_rate,
                &HostsSpec::control_call, &HostsSpec::entropy, &HostsSpec::cores,
                &HostsSpec::memory, &HostsSpec::gpu_delay);
      Try([](Scenario& s) { std::ranges::for_each(s.workload, DropTriggers); });
      RemoveEach([](Scenario& s) -> auto& { return s.workload; }, /*keep=*/1);
      for (size_t flow = 0; flow < best_.workload.size(); ++flow) ShrinkFlow(flow);
      for (size_t fault = 0; fault < best_.faults.size(); ++fault) ShrinkFault(fault);
      ShrinkTransport();
      ShrinkFabric();
    }
    return std::move(best_);
  }

 private:
  // Keeps the edit if the scenario still fails with it.
  bool Try(const std::function<void(Scenario&)>& edit) {
    if (tries_left_ == 0) return false;
    Scenario candidate = best_;
    edit(candidate);
    if (candidate == best_) return false;

    // What is tried is what its file would say.
    Result<Scenario> read = ReadScenarioText(WriteScenario(candidate), "candidate");
    if (!read.ok()) return false;
    candidate = *std::move(read);
    candidate.warnings.clear();
    if (candidate == best_ || !CanFinish(candidate)) return false;
    SetDemands(candidate);
    --tries_left_;
    if (!still_fails_(candidate)) return false;
    best_ = std::move(candidate);
    return true;
  }

  template <typename List>
  void RemoveEach(List list, size_t keep = 0) {
    for (size_t i = list(best_).size(); i-- > 0 && list(best_).size() > keep;) {
      Try([&](Scenario& s) { list(s).erase(list(s).begin() + static_cast<ptrdiff_t>(i)); });
    }
  }

  // Goes down towards `floor` in steps that halve, but stops short of haggling over a large number.
  template <typename Number>
  void Lower(Number number, uint64_t floor) {
    for (uint64_t step = number(best_) - floor; step > number(best_) / 16; step /= 2) {
      const auto value =
          static_cast<std::remove_cvref_t<decltype(number(best_))>>(number(best_) - step);
      if (number(best_) >= floor + step) Try([&](Scenario& s) { number(s) = value; });
    }
  }

  template <typename Spec, typename... Fields>
  void ResetEach(Spec Scenario::*spec, Fields Spec::*... fields) {
    (Try([&](Scenario& s) { s.*spec.*fields = Spec().*fields; }), ...);
  }

  void ShrinkFlow(size_t flow) {
    Lower([=](Scenario& s) -> auto& { return s.workload[flow].count; }, 1);
    RemoveEach([=](Scenario& s) -> auto& { return s.workload[flow].sizes; }, /*keep=*/1);
    for (size_t size = 0; size < best_.workload[flow].sizes.size(); ++size) {
      Lower([=](Scenario& s) -> auto& { return s.workload[flow].sizes[size]; }, 0);
    }
    Lower([=](Scenario& s) -> auto& { return s.workload[flow].depth; }, 1);
    Try([=](Scenario& s) { s.workload[flow].start = {}; });
    Try([=](Scenario& s) { s.workload[flow].after.reset(); });
    Try([=](Scenario& s) { s.workload[flow].send_done_trigger.reset(); });
    Try([=](Scenario& s) { s.workload[flow].recv_done_trigger.reset(); });
    Try([=](Scenario& s) { s.workload[flow].receive_delay.reset(); });
    Try([=](Scenario& s) { s.workload[flow].ops = {}; });
    RemoveEach([=](Scenario& s) -> auto& { return s.workload[flow].ops.turns; }, /*keep=*/1);
    Try([=](Scenario& s) { s.workload[flow].overlap = false; });
    Try([=](Scenario& s) { s.workload[flow].priority = 0; });
    Try([=](Scenario& s) { s.workload[flow].shared_receives = 0; });
    Try([=](Scenario& s) { s.workload[flow].terms.zero_copy_writes = true; });
    for (const auto flag :
         {&Terms::stops_at_failure, &Terms::denies_writes, &Terms::denies_reads}) {
      Try([=](Scenario& s) { s.workload[flow].terms.*flag = false; });
    }
    RemoveEach([=](Scenario& s) -> auto& { return s.workload[flow].terms.invalid; });
    for (size_t i = 0; i < best_.workload[flow].terms.invalid.size(); ++i) {
      Lower([=](Scenario& s) -> auto& { return s.workload[flow].terms.invalid[i]; }, 0);
    }
  }

  void ShrinkJob(size_t job) {
    Lower([=](Scenario& s) -> auto& { return s.jobs[job].count; }, 1);
    RemoveEach([=](Scenario& s) -> auto& { return s.jobs[job].hosts; }, /*keep=*/2);
    if (!std::holds_alternative<Collective>(best_.jobs[job].work)) return;
    Lower([=](Scenario& s) -> auto& { return std::get<Collective>(s.jobs[job].work).bytes; }, 1);
  }

  void ShrinkFault(size_t fault) {
    Try([=](Scenario& s) { s.faults[fault].reroute.reset(); });
    Try([=](Scenario& s) { s.faults[fault].at = {}; });
    Try([=](Scenario& s) { s.faults[fault].one_way = false; });
    RemoveEach([=](Scenario& s) -> auto& { return s.faults[fault].packets; }, /*keep=*/1);
  }

  // peer_timeout stays, since it decides whether a message may fail.
  void ShrinkTransport() {
    for (const PoolKey& pool : kPoolKeys) ResetEach(&Scenario::transport, pool.size);
    ResetEach(&Scenario::transport, &TransportSpec::first_sequence, &TransportSpec::placement,
              &TransportSpec::idle_after, &TransportSpec::answers_first,
              &TransportSpec::controller);
    // Without its key, any scenario fails against the mangler.
    if (std::ranges::count(best_.faults, FaultKind::kMangle, &FaultSpec::kind) == 0) {
      ResetEach(&Scenario::transport, &TransportSpec::has_key);
    }
    Lower([](Scenario& s) -> auto& { return s.transport.paths; }, 1);
  }

  void ShrinkGraph() {
    const auto* graph = std::get_if<Topology>(&best_.fabric.file);
    if (graph == nullptr) return;
    const auto links = [](Scenario& s) -> auto& { return std::get<Topology>(s.fabric.file).links; };
    const uint32_t hosts = graph->hosts;
    for (auto end = static_cast<ptrdiff_t>(graph->links.size()); end > 0; end -= 2) {
      Try([&](Scenario& s) { links(s)[end - 2].error_rate = links(s)[end - 1].error_rate = 0; });
      if (std::min(links(best_)[end - 1].from, links(best_)[end - 1].to) < hosts) continue;
      Try([&](Scenario& s) { links(s).erase(links(s).begin() + end - 2, links(s).begin() + end); });
    }
  }

  void ShrinkFabric() {
    for (const char* link : {"", "leaf0-spine0", "leaf0-spine*", "h0-leaf0", "leaf1-h1"}) {
      Try([link](Scenario& s) { MoveToTwoHosts(s, link); });
    }
    ShrinkGraph();
    Lower([](Scenario& s) -> auto& { return s.fabric.spines; }, 1);
    ResetEach(&Scenario::fabric, &FabricSpec::buffer_bytes, &FabricSpec::ecn_min_bytes,
              &FabricSpec::ecn_max_bytes, &FabricSpec::scatter_entries, &FabricSpec::routing,
              &FabricSpec::host_rate, &FabricSpec::link_rate, &FabricSpec::link_delay,
              &FabricSpec::mtu, &FabricSpec::pfc, &FabricSpec::queue_pair_cache,
              &FabricSpec::planes, &FabricSpec::reroute);
  }

  Scenario best_;
  const std::function<bool(const Scenario&)>& still_fails_;
  uint32_t tries_left_;
};

}  // namespace

Scenario Shrink(Scenario scenario, const std::function<bool(const Scenario&)>& still_fails,
                uint32_t max_tries) {
  return Shrinker(std::move(scenario), still_fails, max_tries).Run();
}

}  // namespace mprud::sim
