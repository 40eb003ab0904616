#include "sim/run/run.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "core/base/random.h"
#include "sim/baseline/baseline.h"
#include "sim/fabric/fabric.h"
#include "sim/nic/hollow.h"
#include "sim/run/cast.h"
#include "sim/run/configure.h"
#include "sim/run/flow.h"
#include "sim/run/host.h"
#include "sim/run/make_transport.h"
#include "sim/run/memory_budget.h"
#include "sim/run/process_fault.h"
#include "sim/run/run_clock.h"
#include "sim/scenario/names.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

constexpr uint64_t kTurnsPerProgress = 64;
constexpr uint64_t kReportsPerMemoryCheck = 256;

// Closing is checked only as far as this many turns take it: waiting out a long peer_timeout on a
// broken network could cost far more than the run did.
constexpr uint64_t kClosingTurns = 20'000;

// Under way at one time during the set-up, shared out among the hosts.
constexpr size_t kHandshakes = 128;

// With fewer hosts their endpoints' buffers come from the heap, which is quicker for a small run.
constexpr size_t kManyHosts = 24;

// Far longer than it takes a connection to be made, to close, or to give up.
Duration Patience(const Scenario& scenario) {
  return 4 * scenario.transport.peer_timeout + std::chrono::seconds(1);
}

double BytesOf(const Content& content) {
  const uint64_t turns = content.sizes().size();
  double bytes = 0;
  for (uint64_t turn = 0; turn < std::min(turns, content.count()); ++turn) {
    const uint64_t messages = (content.count() - turn - 1) / turns + 1;
    bytes += static_cast<double>(messages) * static_cast<double>(content.SizeOf(turn));
  }
  return bytes;
}

std::string DescribeDeadlock(const Topology& topology, const std::vector<uint32_t>& ring) {
  std::string names;
  for (const uint32_t link : ring) {
    names.append(names.empty() ? "" : ", ").append(LinkName(topology, link));
  }
  return "PFC has paused a ring of links for good, each waiting for the next: " + names +
         "; routes that form a ring need `pfc: false`, larger buffers or less load";
}

class Simulation {
 public:
  Simulation(const Scenario& scenario, const RunOptions& options, Topology topology,
             std::unique_ptr<Fabric> fabric)
      : scenario_(scenario),
        options_(options),
        topology_(std::move(topology)),
        fabric_(std::move(fabric)),
        clock_(*fabric_, !scenario.hosts.is_free()),
        findings_(clock_),
        cast_(scenario, options.first_flow,
              {*fabric_, topology_, clock_, findings_, [this] { AfterTurn(); }}),
        workload_{.budget =
                      BufferBudget(options.memory_bytes ? *options.memory_bytes : UsableBytes())} {}

  ~Simulation() { EndProcesses(); }

  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;

  Status Build();
  Result<Outcome> Run();

 private:
  enum class Phase : uint8_t { kConnecting, kSettling, kRunning, kClosing };

  using Stage = RunProgress::Stage;

  void BuildHosts();
  void BuildSharedRegions();
  Status BuildFlows();
  void Connect();
  void Start();
  void ScheduleHostFault(const FaultSpec& fault, uint32_t host);
  void ApplyHostFault(const FaultSpec& fault, uint32_t number, bool begins);
  Outcome Observe();
  void Close();
  void EndProcesses();

  void RunPhase(Phase phase, Time limit);
  bool PhaseIsOver();
  bool AllFlows(bool (Flow::*test)() const);
  bool AllHasEnded();
  void AfterTurn();
  void Report(Stage stage, double done, double all);

  const Scenario& scenario_;
  const RunOptions& options_;
  Topology topology_;
  std::unique_ptr<Fabric> fabric_;
  RunClock clock_;
  Findings findings_;
  Cast cast_;
  std::unique_ptr<PoisonedMemory> memory_;
  std::unique_ptr<PoisonedMemory> hollow_memory_;
  std::map<uint32_t, SharedRegion> shared_regions_;  // By host.
  WireTap tap_;
  Workload workload_;
  std::map<uint32_t, Host> hosts_;
  std::deque<Flow> flows_;

  Phase phase_ = Phase::kConnecting;
  uint64_t turns_ = 0;    // In this phase.
  size_t straggler_ = 0;  // The flow that last kept the phase from ending.

  uint64_t messages_ = 0;
  double bytes_ = 0;
  uint64_t reports_ = 0;
  Status memory_status_;
};

Status Simulation::Build() {
  Result<std::unique_ptr<PoisonedMemory>> memory =
      BudgetBuffers(cast_, workload_.budget.usable_bytes());
  if (!memory.ok()) return memory.error();
  memory_ = *std::move(memory);
  hollow_memory_ = *PoisonedMemory::Create(kHollowBytes, PoisonedMemory::Backing::kHollow);

  BuildHosts();
  BuildSharedRegions();
  if (Status built = BuildFlows(); !built.ok()) return built;
  auto done = static_cast<double>(flows_.size());
  for (auto& [number, host] : hosts_) {
    if (Status started = host.StartProcess(); !started.ok()) return started;
    Report(Stage::kBuilding, ++done, static_cast<double>(flows_.size() + hosts_.size()));
    if (!memory_status_.ok()) return memory_status_;
  }
  if (options_.pcap_path.empty()) return {};
  const uint32_t host = scenario_.workload.empty() ? scenario_.jobs.front().hosts.front()
                                                   : scenario_.workload.front().to;
  return fabric_->StartCapture(host, options_.pcap_path);
}

void Simulation::BuildHosts() {
  const Host::Setting setting{*fabric_, clock_,         findings_,
                              tap_,     scenario_.seed, [this] { AfterTurn(); }};
  std::map<uint32_t, EndpointConfig> configs = cast_.ConfigureEndpoints();
  for (auto& [host, config] : configs) {
    if (configs.size() >= kManyHosts) config.memory = &fabric_->nic(host).lazy_memory();
    hosts_.try_emplace(host, host, topology_.nodes[host],
                       MakeTransport(scenario_, *fabric_, host, config), setting);
    if (options_.tracer_of) {
      hosts_.at(host).transport(false).set_tracer(options_.tracer_of(topology_.nodes[host]));
    }
  }
  for (const auto& [host, pool] : cast_.Pools()) {
    hosts_.at(host).AddPool(pool.count, pool.buffer_bytes,
                            memory_->Take(ReceivePool::BytesNeeded(pool.count, pool.buffer_bytes)));
  }
  for (const FlowPart& flow : cast_.flows()) {
    for (const uint32_t number : {flow.spec->from, flow.spec->to}) {
      Host& host = hosts_.at(number);
      if (flow.is_inside && !host.has_inside()) {
        host.AddInside(MakeInsideTransport(*fabric_, number));
      }
    }
  }
}

void Simulation::BuildSharedRegions() {
  std::map<uint32_t, uint64_t> bytes;
  for (const FlowPart& flow : cast_.flows()) {
    if (flow.spec->overlap) {
      bytes[flow.spec->to] += SharedRegion::BytesNeeded(*flow.content, flow.spec->depth);
    }
  }
  for (const auto& [host, size] : bytes) {
    shared_regions_.try_emplace(host, topology_.nodes[host], memory_->Take(size),
                                Mix(scenario_.seed) + host, findings_);
  }
}

Status Simulation::BuildFlows() {
  workload_.gate_width =
      static_cast<uint32_t>(kHandshakes / std::clamp<size_t>(hosts_.size(), 1, kHandshakes));
  for (const FlowPart& part : cast_.flows()) {
    const auto flow = static_cast<uint32_t>(flows_.size());
    const FlowSpec& spec = *part.spec;
    Host& from = hosts_.at(spec.from);
    Host& to = hosts_.at(spec.to);
    Result<std::unique_ptr<FlowChecker>> checker =
        FlowChecker::Create({flow, spec.depth, *part.content, from.watch(), to.watch(), clock_,
                             findings_, part.is_hollow ? *hollow_memory_ : *memory_, spec.ops,
                             spec.overlap ? &shared_regions_.at(spec.to) : nullptr, spec.terms,
                             spec.ops.has_atomics() ? &to.MakeCounter() : nullptr});
    if (!checker.ok()) return checker.error();
    Flow& made = flows_.emplace_back(flow, spec, *std::move(checker),
                                     Flow::Ends{from, to, part.is_inside}, part.route, workload_);
    if (part.route != nullptr) part.route->set_flow(made);
    messages_ += part.content->count();
    bytes_ += BytesOf(*part.content);
    Report(Stage::kBuilding, flow + 1, static_cast<double>(cast_.flows().size() + hosts_.size()));
  }
  for (const JobSpec& job : scenario_.jobs) {
    const auto* collective = std::get_if<Collective>(&job.work);
    if (collective == nullptr || collective->algorithm != Algorithm::kSwitch) continue;
    bytes_ +=
        static_cast<double>(collective->bytes) * static_cast<double>(job.count * job.hosts.size());
  }
  return {};
}

Result<Outcome> Simulation::Run() {
  Connect();
  Start();
  RunPhase(Phase::kRunning, fabric_->origin() + scenario_.limit);
  if (!memory_status_.ok()) return memory_status_.error();
  if (!workload_.budget.status().ok()) return workload_.budget.status().error();
  Outcome outcome = Observe();
  if (const Status captured = fabric_->FinishCapture(); !captured.ok()) {
    outcome.file_errors.push_back(captured.error().message);
  }

  if (!outcome.reached_limit && findings_.empty()) Close();
  EndProcesses();
  for (auto& [number, host] : hosts_) {
    outcome.rare += host.rare();
    host.CheckResting();
  }
  double done = 0;
  for (Flow& flow : flows_) {
    flow.CheckResting();
    Report(Stage::kChecking, ++done, static_cast<double>(flows_.size()));
  }
  for (const Finding& finding : findings_.kept()) {
    outcome.objections.push_back({finding.rule, finding.at - fabric_->origin(), finding.text});
  }
  return outcome;
}

// Work takes no time here, or making many connections at once could outlast a short peer_timeout.
void Simulation::Connect() {
  const Time begin = fabric_->now();
  for (std::optional<uint64_t> before; before != workload_.flows_set_up;) {
    before = workload_.flows_set_up;
    RunPhase(Phase::kConnecting, fabric_->now() + Patience(scenario_));
  }
  if (findings_.empty() && !PhaseIsOver()) {
    findings_.Add(Rule::kProgress, "a connection was neither made nor failed on a healthy network");
  }
  // As long again lets the last words of the handshakes, and of the posted receives, arrive.
  RunPhase(Phase::kSettling, fabric_->now() + (fabric_->now() - begin));
  for (auto& [number, host] : hosts_) host.set_timed(true);
}

void Simulation::Start() {
  fabric_->StartScenario();
  if (options_.on_start) options_.on_start(fabric_->origin());
  for (const FaultSpec& fault : scenario_.faults) {
    for (const uint32_t host : HostsHit(topology_, fault)) {
      ScheduleHostFault(fault, host);
    }
  }
  for (Flow& flow : flows_) flow.Start(fabric_->origin());
  for (Job& job : cast_.jobs()) job.Start(fabric_->origin());
}

void Simulation::ScheduleHostFault(const FaultSpec& fault, uint32_t host) {
  if (!hosts_.contains(host) && scenario_.jobs.empty()) return;
  if (HitsNics(fault.kind)) {
    return fabric_->nic(host).AddFault(ToNicFault(fault, fabric_->origin()));
  }
  ScheduleProcessFault(*fabric_, fault, [this, &fault, host](bool begins) {
    if (phase_ == Phase::kClosing) return;
    ApplyHostFault(fault, host, begins);
    if (phase_ == Phase::kRunning) AfterTurn();
  });
}

void Simulation::ApplyHostFault(const FaultSpec& fault, uint32_t number, bool begins) {
  for (Job& job : cast_.jobs()) {
    if (fault.kind == FaultKind::kRestart && begins) job.OnProcessLost(number);
  }
  if (!hosts_.contains(number)) return;
  Host& host = hosts_.at(number);
  if (fault.kind == FaultKind::kPause) {
    begins ? host.BeginPause(/*for_ever=*/!fault.until) : host.EndPause();
    return;
  }
  begins ? host.BeginRestart(/*for_ever=*/!fault.until) : host.EndRestart();
  for (Flow& flow : flows_) flow.OnRestart(host.number());
}

Outcome Simulation::Observe() {
  Outcome outcome{.end = fabric_->elapsed(), .fabric = fabric_->Figures()};
  outcome.reached_limit = findings_.empty() && !AllHasEnded();
  const Time origin = fabric_->origin();
  for (Flow& flow : flows_) {
    outcome.flows.push_back(flow.Observe(origin));
    outcome.end = std::max(outcome.end, outcome.flows.back().last_delivery.value_or(Duration()));
  }
  for (const Job& job : cast_.jobs()) {
    outcome.jobs.push_back(job.Observe(origin, outcome.flows));
    if (!outcome.jobs.back().is_complete) continue;
    // It may have computed on, after its last message.
    outcome.end = std::max(outcome.end, job.ended() - origin);
    outcome.jobs.back().is_complete = job.ended() - origin <= scenario_.limit;
    outcome.reached_limit |= !outcome.jobs.back().is_complete;
  }
  if (outcome.reached_limit) outcome.end = scenario_.limit;
  std::vector<uint64_t> nic_drops(topology_.nodes.size());
  for (size_t link = 0; link < topology_.links.size(); ++link) {
    nic_drops[topology_.links[link].to] += outcome.fabric.links[link].nic_drops;
  }
  for (auto& [number, host] : hosts_) {
    const double available =
        Nanoseconds(std::max(outcome.end, Duration(1))) * scenario_.hosts.cores;
    outcome.hosts.push_back({number, host.nic_counters(), nic_drops[number],
                             Nanoseconds(host.BusyBy(origin + outcome.end)) / available});
  }
  return outcome;
}

void Simulation::Close() {
  for (auto& [number, host] : hosts_) host.BeginClosing();
  for (Flow& flow : flows_) flow.Close();
  RunPhase(Phase::kClosing, fabric_->now() + Patience(scenario_));
  if (PhaseIsOver()) return;
  for (auto& [number, host] : hosts_) host.ObjectToLeftovers();
}

void Simulation::EndProcesses() {
  for (auto& [number, host] : hosts_) host.EndProcess();
}

void Simulation::RunPhase(Phase phase, Time limit) {
  phase_ = phase;
  turns_ = 0;
  if (PhaseIsOver() || fabric_->Run(limit) != RunEnd::kDeadlock) return;
  findings_.Add(Rule::kDeadlock, DescribeDeadlock(topology_, fabric_->Figures().deadlock));
}

bool Simulation::PhaseIsOver() {
  if (!findings_.empty() || !memory_status_.ok() || !workload_.budget.status().ok()) return true;
  switch (phase_) {
    case Phase::kConnecting:
      return AllFlows(&Flow::ready);
    case Phase::kSettling:
      return false;
    case Phase::kRunning:
      return AllHasEnded();
    case Phase::kClosing:
      return turns_ >= kClosingTurns ||
             std::ranges::all_of(hosts_, [](const auto& entry) { return entry.second.Drained(); });
  }
  return true;
}

bool Simulation::AllHasEnded() {
  return AllFlows(&Flow::finished) && std::ranges::all_of(cast_.jobs(), &Job::is_over);
}

// Asked after every turn, so it begins with the flow that failed the test last time.
bool Simulation::AllFlows(bool (Flow::*test)() const) {
  for (size_t tried = 0; tried < flows_.size(); ++tried) {
    if (!(flows_[straggler_].*test)()) return false;
    straggler_ = (straggler_ + 1) % flows_.size();
  }
  return true;
}

void Simulation::AfterTurn() {
  if (++turns_ % kTurnsPerProgress == 0) {
    if (phase_ == Phase::kRunning && bytes_ > 0) {
      Report(Stage::kRunning, static_cast<double>(fabric_->payload_bytes_arrived()), bytes_);
    } else if (phase_ == Phase::kRunning) {
      Report(Stage::kRunning, static_cast<double>(workload_.messages_delivered),
             static_cast<double>(messages_));
    } else if (phase_ != Phase::kClosing) {
      Report(Stage::kConnecting, static_cast<double>(workload_.flows_set_up),
             static_cast<double>(flows_.size()));
    }
  }
  if (PhaseIsOver()) fabric_->Stop();
}

void Simulation::Report(Stage stage, double done, double all) {
  if (++reports_ % kReportsPerMemoryCheck == 0 && memory_status_.ok()) {
    memory_status_ = CheckMemoryInUse();
  }
  if (!options_.on_progress) return;
  options_.on_progress({.stage = stage,
                        .share = done < all ? done / all : 1,
                        .elapsed = stage < Stage::kRunning ? Duration() : fabric_->elapsed(),
                        .messages_delivered = workload_.messages_delivered,
                        .messages = messages_});
}

}  // namespace

Result<Outcome> RunScenario(const Scenario& scenario, const RunOptions& options) {
  if (options.first_flow != nullptr && scenario.workload.front().ops.has_atomics()) {
    return Error{Code::kInvalidArgument,
                 "the first flow has atomics, which cannot carry a file; use another op"};
  }
  if (options.first_flow != nullptr && scenario.workload.front().overlap) {
    return Error{Code::kInvalidArgument,
                 "the first flow has `overlap: true`, so its messages cover each other and cannot "
                 "carry a file; remove that key"};
  }
  if (options.first_flow != nullptr && scenario.workload.front().terms.has_refusals()) {
    return Error{
        Code::kInvalidArgument,
        "the first flow has `deny` or `invalid`, so some of its messages are refused and it "
        "cannot carry a file; remove that key"};
  }
  if (const Status fits = CheckBaseline(scenario); !fits.ok()) return fits.error();
  Topology topology = BuildTopology(scenario.fabric);
  Result<std::unique_ptr<Fabric>> fabric = Fabric::Create(scenario, topology);
  if (!fabric.ok()) return fabric.error();
  Simulation simulation(scenario, options, std::move(topology), *std::move(fabric));
  if (const Status built = simulation.Build(); !built.ok()) return built.error();
  return simulation.Run();
}

}  // namespace mprud::sim
