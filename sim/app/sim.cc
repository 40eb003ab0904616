// The functions of sim.h.

#include "sim/app/mprud/sim.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/quantity.h"
#include "core/text/text.h"
#include "frontends/c/errors.h"
#include "sim/app/machine.h"
#include "sim/app/process.h"
#include "sim/fabric/fabric.h"
#include "sim/scenario/reader.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

using library::Fail;
using Processes = std::span<const mprud_sim_process>;

thread_local Duration last_end{};

Error Invalid(std::string message) { return {Code::kInvalidArgument, std::move(message)}; }

Result<Scenario> LoadNetwork(const std::string& scenario, const char* const* overrides) {
  std::vector<std::string> list;
  while (overrides != nullptr && *overrides != nullptr) list.emplace_back(*overrides++);
  Result<Scenario> read = scenario.find('\n') != std::string::npos
                              ? ReadScenarioText(scenario, "scenario", list, WorkloadIs::kOptional)
                              : ReadScenarioFile(scenario, list, WorkloadIs::kOptional);
  if (!read.ok() || read->transport.kind == TransportKind::kMprud) return read;
  return Invalid("an application cannot run on a baseline; remove transport.kind");
}

Result<std::vector<uint32_t>> FindHosts(const Topology& topology, Processes processes) {
  const auto names = std::span(topology.nodes).first(topology.hosts);
  std::vector<uint32_t> hosts;
  for (const mprud_sim_process& process : processes) {
    if (process.host == nullptr || process.main == nullptr) {
      return Invalid(fmt::format("process {} lacks its host or its main; give both", hosts.size()));
    }
    const auto host =
        static_cast<uint32_t>(std::ranges::find(names, Fold(process.host)) - names.begin());
    if (host == names.size()) {
      return Invalid(fmt::format("the fabric has no host {}; choose from {} to {}",
                                 Quote(process.host), names.front(), names.back()));
    }
    if (std::ranges::count(hosts, host) > 0) {
      return Invalid(fmt::format("{} has two processes; give each a host of its own", names[host]));
    }
    hosts.push_back(host);
  }
  return hosts;
}

class ApplicationRun {
 public:
  ApplicationRun(const Scenario& scenario, const Topology& topology, Fabric& fabric)
      : scenario_(scenario), topology_(topology), fabric_(fabric) {}

  void Add(uint32_t host, const mprud_sim_process& process) {
    entries_.emplace_back(*this, host, process);
  }

  mprud_status Run() {
    fabric_.StartScenario();
    for (const FaultSpec& fault : scenario_.faults) {
      const std::vector<uint32_t> hit = HostsHit(topology_, fault);
      for (Entry& entry : entries_) {
        if (std::ranges::count(hit, entry.host) > 0) entry.machine.Schedule(fault);
      }
    }
    for (Entry& entry : entries_) entry.machine.Boot();
    is_running_ = true;
    const RunEnd end =
        IsOver() ? RunEnd::kStopped : fabric_.Run(fabric_.origin() + scenario_.limit);
    is_running_ = false;
    last_end = end == RunEnd::kIdle ? scenario_.limit : fabric_.elapsed();
    return Judge(end == RunEnd::kDeadlock ? "PFC has paused a ring of links for good"
                                          : fmt::format("the scenario's limit of {} has come",
                                                        FormatTime(scenario_.limit)));
  }

 private:
  struct Entry {
    Entry(ApplicationRun& run, uint32_t number, const mprud_sim_process& process)
        : host(number),
          machine(
              run.scenario_, run.fabric_, number, [process] { process.main(process.argument); },
              [&run] {
                if (run.is_running_ && run.IsOver()) run.fabric_.Stop();
              }) {}

    uint32_t host;
    Machine machine;
  };

  bool IsOver() const {
    return std::ranges::all_of(entries_, [](const Entry& entry) { return entry.machine.done(); });
  }

  mprud_status Judge(const std::string& cause) {
    std::string late;
    for (Entry& entry : entries_) {
      if (entry.machine.done()) continue;
      late.append(late.empty() ? "" : ", ").append(topology_.nodes[entry.host]);
      entry.machine.Stop(cause);
    }
    for (const Entry& entry : entries_) {
      if (entry.machine.misconduct().empty()) continue;
      return Fail(MPRUD_ERR_INVALID,
                  fmt::format("the process on {} {}", topology_.nodes[entry.host],
                              entry.machine.misconduct()));
    }
    if (late.empty()) return MPRUD_OK;
    return Fail(MPRUD_ERR_TIMEOUT, fmt::format("{}, and these had not returned: {}", cause, late));
  }

  const Scenario& scenario_;
  const Topology& topology_;
  Fabric& fabric_;
  std::list<Entry> entries_;
  bool is_running_ = false;
};

mprud_status RunApplication(const char* text, const char* const* overrides, Processes processes) {
  const Result<Scenario> scenario = LoadNetwork(text, overrides);
  if (!scenario.ok()) return Fail(scenario.error());
  const Topology topology = BuildTopology(scenario->fabric);
  const Result<std::vector<uint32_t>> hosts = FindHosts(topology, processes);
  if (!hosts.ok()) return Fail(hosts.error());
  const Result<std::unique_ptr<Fabric>> fabric = Fabric::Create(*scenario, topology);
  if (fabric.code() == Code::kExhausted) {
    return Fail(MPRUD_ERR_BUSY, "another simulation is under way; run one at a time");
  }
  if (!fabric.ok()) return Fail(fabric.error());
  ApplicationRun run(*scenario, topology, **fabric);
  for (size_t i = 0; i < processes.size(); ++i) run.Add((*hosts)[i], processes[i]);
  return run.Run();
}

}  // namespace

extern "C" {

mprud_status mprud_sim_run(const char* scenario, const char* const* overrides,
                           const mprud_sim_process* processes, size_t count) {
  if (scenario == nullptr || processes == nullptr || count == 0) {
    return Fail(MPRUD_ERR_INVALID, "a simulation needs a scenario and at least one process");
  }
  try {
    return RunApplication(scenario, overrides, {processes, count});
  } catch (const std::exception&) {
    return library::FailWithException();
  }
}

uint64_t mprud_sim_now_ns() {
  const Process* process = Process::Current();
  return (process != nullptr ? process->elapsed() : last_end).count();
}

mprud_status mprud_sim_sleep_ns(uint64_t time_ns) {
  Process* process = Process::Current();
  if (process == nullptr) {
    return Fail(MPRUD_ERR_INVALID, "this thread is not a simulated process, so it cannot sleep");
  }
  try {
    process->Sleep(Duration(std::min<uint64_t>(time_ns, INT64_MAX)));
    return MPRUD_OK;
  } catch (const std::exception&) {
    return library::FailWithException();
  }
}

}  // extern "C"
}  // namespace mprud::sim
