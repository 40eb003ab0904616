#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/random.h"
#include "core/text/quantity.h"
#include "core/verbs/device.h"
#include "sim/scenario/bounds.h"
#include "sim/scenario/formats.h"
#include "sim/scenario/host_numbers.h"
#include "sim/scenario/names.h"
#include "sim/scenario/read_jobs.h"
#include "sim/scenario/sections.h"
#include "sim/scenario/traffic.h"
#include "sim/scenario/triggers.h"

namespace mprud::sim {
namespace {

constexpr auto kWorkloadKeys = std::to_array<std::string_view>({"from",
                                                                "to",
                                                                "size",
                                                                "count",
                                                                "depth",
                                                                "start",
                                                                "receive_delay",
                                                                "op",
                                                                "overlap",
                                                                "priority",
                                                                "pattern",
                                                                "file",
                                                                "sizes_from",
                                                                "load",
                                                                "duration",
                                                                "zero_copy_writes",
                                                                "stop_at_failure",
                                                                "receives",
                                                                "deny",
                                                                "invalid",
                                                                "shared_receives",
                                                                "hosts",
                                                                "collective",
                                                                "algorithm",
                                                                "order",
                                                                "slice"});
constexpr auto kArrivalKeys = std::to_array<std::string_view>({"sizes_from", "load", "duration"});

constexpr size_t kMaxEntries = 16'384;
constexpr uint64_t kDefaultMessageBytes = 1 << 20;
constexpr uint64_t kMaxMessages = 1'000'000'000;
constexpr uint32_t kMaxDepth = 65'536;
constexpr size_t kMaxOps = 64;
constexpr uint32_t kMaxSharedReceives = 4096;
constexpr size_t kMaxInvalid = 16;

// Each costs a pass over the whole fabric.
constexpr uint32_t kMaxArrivalEntries = 256;

// Of one entry. Keeps the sum over all flows within 64 bits.
constexpr uint64_t kMaxEntryBytes = UINT64_MAX / kMaxEntries;

// Each copy of a pattern's flow has its own list.
constexpr uint64_t kMaxPatternSizes = 1 << 24;

Terms ReadTerms(const Field& entry, uint64_t count) {
  Terms terms;
  if (const auto field = entry.Find("zero_copy_writes")) terms.zero_copy_writes = field->Flag();
  if (const auto field = entry.Find("receives")) {
    terms.receives = static_cast<Receives>(field->Choice(kReceivesNames));
  }
  if (const auto field = entry.Find("stop_at_failure")) terms.stops_at_failure = field->Flag();
  if (const auto field = entry.Find("deny")) {
    for (const Field& name : field->OneOrMore()) {
      (name.Choice(kDeniedNames) == 0 ? terms.denies_writes : terms.denies_reads) = true;
    }
  }
  if (const auto field = entry.Find("invalid")) {
    std::set<uint64_t> messages;
    for (const Field& message : field->OneOrMore()) messages.insert(message.Count(0, count - 1));
    if (messages.size() > kMaxInvalid) {
      field->Fail(fmt::format("has {} entries; write at most {}", messages.size(), kMaxInvalid));
    } else {
      terms.invalid.assign(messages.begin(), messages.end());
    }
  }
  return terms;
}

void RefuseBeside(const Field& entry, std::string_view key,
                  std::initializer_list<std::string_view> others) {
  for (const std::string_view other : others) {
    if (!entry.Find(other)) continue;
    entry.FailBetween(key, other, fmt::format("'{}' does not go with '{}'; keep one", other, key));
  }
}

// The keys that go with every sort of entry that makes flows.
void ReadManner(const Field& entry, std::span<FlowSpec> flows) {
  FlowSpec model;
  if (const auto field = entry.Find("op")) {
    const std::vector<Field> names = field->OneOrMore();
    if (names.size() > kMaxOps) {
      field->Fail(fmt::format("has {} entries; write at most {}", names.size(), kMaxOps));
    } else if (!names.empty()) {
      model.ops.turns.clear();
      for (const Field& name : names) {
        model.ops.turns.push_back(static_cast<Op>(name.Choice(kOpNames)));
      }
    }
  }
  if (const auto field = entry.Find("overlap"); field && field->Flag()) {
    model.overlap = model.ops.has_one_sided();
    if (!model.overlap) field->Warn("has no effect on sends; add op: write, write-imm or read");
  }
  if (const auto field = entry.Find("priority")) {
    model.priority = static_cast<uint8_t>(field->Count(0, verbs::kPriorities - 1));
  }
  model.terms = ReadTerms(entry, flows.empty() ? 1 : flows.front().count);
  if (const auto field = entry.Find("shared_receives")) {
    model.shared_receives = field->Count32(0, kMaxSharedReceives);
    if (model.shared_receives > 0) {
      RefuseBeside(entry, "shared_receives", {"receive_delay", "deny", "invalid"});
    }
  }
  for (FlowSpec& flow : flows) {
    flow.terms = model.terms;
    flow.shared_receives = model.shared_receives;
    flow.ops = model.ops;
    flow.overlap = model.overlap;
    flow.priority = model.priority;
  }
}

// All but the hosts, for an entry that makes `flows` flows.
FlowSpec ReadMessages(const Field& entry, uint64_t flows) {
  FlowSpec flow;
  if (const auto field = entry.Find("size")) {
    for (const Field& size : field->OneOrMore()) {
      flow.sizes.push_back(size.Size(0, kMaxMessageBytes));
    }
  }
  if (flow.sizes.empty()) flow.sizes.push_back(kDefaultMessageBytes);
  if (const auto field = entry.Find("count")) flow.count = field->Count(1, kMaxMessages);
  if (const uint64_t largest = std::ranges::max(flow.sizes);
      largest > kMaxEntryBytes / flow.count / flows) {
    entry.FailBetween("size", "count",
                      fmt::format("{} messages of {} are more than 1024TiB; lower count or size",
                                  flow.count * flows, FormatSize(largest)));
  }
  if (const auto field = entry.Find("depth")) flow.depth = field->Count32(1, kMaxDepth);
  if (const auto field = entry.Find("start")) flow.start = field->Interval();
  if (const auto field = entry.Find("receive_delay")) flow.receive_delay = field->Interval();
  return flow;
}

class WorkloadReader {
 public:
  WorkloadReader(const Topology& topology, Scenario& scenario)
      : topology_(topology),
        hosts_(topology),
        seeds_(Mix(~scenario.seed)),
        workload_(scenario.workload),
        jobs_(scenario.jobs),
        faults_(scenario.faults) {}

  void Read(const Field& section) {
    const std::vector<Field> entries = section.Items(kMaxEntries);
    for (const Field& entry : entries) {
      if (section.failed()) break;
      const size_t jobs = jobs_.size();
      std::vector<FlowSpec> flows = ReadEntry(entry);
      if (jobs_.size() == jobs) ReadManner(entry, flows);
      Append(entry, std::move(flows));
    }
    if (entries.empty()) {
      section.Fail("is empty; add a flow like - {from: h0, to: h1, size: 1MiB}");
    } else if (workload_.empty() && jobs_.empty()) {
      entries.back().Fail("makes no flow; raise load or duration, or name a file that has flows");
    }
  }

 private:
  std::vector<FlowSpec> ReadEntry(const Field& entry) {
    Random random(seeds_.Next());
    if (entry.node().absent()) entry.Fail("is empty; write it like {from: h0, to: h1, size: 1MiB}");
    entry.AllowKeys(kWorkloadKeys);
    if (entry.Find("collective")) {
      jobs_.push_back(job_reader_.ReadCollective(entry, random));
      return {};
    }
    if (const auto field = entry.Find("file")) return ReadFile(entry, *field, random);
    RefuseKeysOfJobs(entry);
    for (const std::string_view key : kArrivalKeys) {
      if (entry.Find(key)) return ReadArrivals(entry, key, random);
    }
    if (const auto field = entry.Find("pattern")) return ReadPattern(entry, *field, random);
    return {ReadFlow(entry)};
  }

  static void RefuseKeysOfJobs(const Field& entry) {
    for (const std::string_view key : {"algorithm", "order", "slice", "hosts"}) {
      const std::optional<Field> field = entry.Find(key);
      if (!field || (key == "hosts" && entry.Find("pattern"))) continue;
      field->Fail(fmt::format("goes only with 'collective'{}; add that, or remove it",
                              key == "hosts" ? " or 'pattern'" : ""));
    }
  }

  bool CheckRoom(const Field& entry, double flows) const {
    if (const double total =
            static_cast<double>(workload_.size()) + job_reader_.connections() + flows;
        total > kMaxFlows) {
      entry.Fail(
          fmt::format("brings the workload to {:.0f} flows, and the most is {}; use fewer "
                      "hosts, or less load or time",
                      total, kMaxFlows));
    }
    return !entry.failed();
  }

  // Each entry numbers its own triggers from 0.
  void Append(const Field& entry, std::vector<FlowSpec> flows) {
    if (!CheckRoom(entry, static_cast<double>(flows.size()))) return;
    const uint32_t first = triggers_;
    for (FlowSpec& flow : flows) {
      if (flow.after) flow.after->trigger += first;
      if (flow.send_done_trigger) *flow.send_done_trigger += first;
      if (flow.recv_done_trigger) *flow.recv_done_trigger += first;
      for (const uint32_t trigger : TriggersOf(flow)) triggers_ = std::max(triggers_, trigger + 1);
      workload_.push_back(std::move(flow));
    }
  }

  FlowSpec ReadFlow(const Field& entry) const {
    FlowSpec flow = ReadMessages(entry, 1);
    flow.to = 1;
    if (const auto field = entry.Find("from")) flow.from = hosts_.ReadName(*field);
    if (const auto field = entry.Find("to")) flow.to = hosts_.ReadName(*field);
    if (flow.from == flow.to) {
      entry.FailBetween("from", "to",
                        fmt::format("from and to are both {}; name two different hosts",
                                    topology_.nodes[flow.to]));
    }
    return flow;
  }

  std::vector<FlowSpec> ReadPattern(const Field& entry, const Field& name, Random& random) {
    const auto pattern = static_cast<TrafficPattern>(name.Choice(kPatternNames));
    std::vector<uint32_t> members = ReadMembers(entry, hosts_);
    const std::optional<Field> to = entry.Find("to");
    uint32_t target = 0;  // Among the members.
    if (to && pattern == TrafficPattern::kIncast) {
      const uint32_t host = hosts_.ReadName(*to);
      target = static_cast<uint32_t>(std::ranges::find(members, host) - members.begin());
      if (target == members.size()) members.push_back(host);
    }
    const uint64_t flows = CountFlows(pattern, members.size());
    FlowSpec model = ReadMessages(entry, flows);
    RefuseBeside(entry, "pattern", {"from"});
    if (to && pattern == TrafficPattern::kIncast) {
      model.to = target;
    } else if (to) {
      entry.FailBetween("pattern", "to", "of the patterns only incast takes 'to'; remove it");
    } else if (pattern == TrafficPattern::kIncast) {
      name.Fail(fmt::format("incast needs the key 'to'; add it, like to: {}", topology_.nodes[0]));
    }
    if (!CheckRoom(entry, static_cast<double>(flows))) return {};
    pattern_sizes_ += flows * model.sizes.size();
    if (pattern_sizes_ > kMaxPatternSizes) {
      entry.Fail(fmt::format("{} sizes for each of {} flows are too many; shorten the list",
                             model.sizes.size(), flows));
      return {};
    }
    std::vector<FlowSpec> made =
        ExpandPattern(pattern, model, static_cast<uint32_t>(members.size()), random);
    for (FlowSpec& flow : made) {
      flow.from = members[flow.from];
      flow.to = members[flow.to];
    }
    return made;
  }

  std::vector<FlowSpec> ReadArrivals(const Field& entry, std::string_view key, Random& random) {
    if (++arrival_entries_ > kMaxArrivalEntries) {
      entry.Fail(
          fmt::format("at most {} entries may have '{}'; use fewer", kMaxArrivalEntries, key));
    }
    RefuseBeside(entry, key, {"from", "to", "pattern", "size", "count", "depth"});
    const std::optional<Field> sizes = entry.Find("sizes_from");
    const std::optional<Field> load = entry.Find("load");
    const std::optional<Field> duration = entry.Find("duration");
    if (!sizes || !load || !duration) {
      entry.Fail(
          "Poisson arrivals need all of sizes_from, load and duration; write them like "
          "{sizes_from: sizes.txt, load: 30%, duration: 2ms}");
      return {};
    }
    Arrivals arrivals{.load = load->Parse(ParseProbability),
                      .duration = duration->Interval(Duration(1))};
    if (arrivals.load == 0) load->Fail("is 0; write a share of each host's rate, like 30%");
    DataFile file(*sizes);
    arrivals.sizes = ReadDistribution(file);
    if (entry.failed() || !CheckRoom(entry, ExpectedFlows(arrivals, topology_))) return {};
    return ExpandArrivals(arrivals, ReadMessages(entry, 1), topology_, random);
  }

  std::vector<FlowSpec> ReadFile(const Field& entry, const Field& path, Random& random) {
    RefuseBeside(entry, "file",
                 {"from", "to", "size", "depth", "receive_delay", "pattern", "sizes_from", "load",
                  "duration"});
    DataFile file(path);
    if (IsTraining(file)) {
      jobs_.push_back(job_reader_.ReadTrainingFile(entry, file, random));
      return {};
    }
    RefuseBeside(entry, "file", {"count", "start"});
    RefuseKeysOfJobs(entry);
    file.SkipHeadings();
    const bool matrix = !file.IsNumber(0) || file.Keyword(0).find("->") != std::string::npos;
    return matrix ? ReadMatrix(file, hosts_, faults_) : ReadFlowRows(file, hosts_);
  }

  const Topology& topology_;
  const HostNumbers hosts_;
  JobReader job_reader_{hosts_};
  Random seeds_;  // Gives one to each entry, so that changing an entry leaves the others be.
  std::vector<FlowSpec>& workload_;
  std::vector<JobSpec>& jobs_;
  std::vector<FaultSpec>& faults_;
  uint32_t triggers_ = 0;
  uint32_t arrival_entries_ = 0;
  uint64_t pattern_sizes_ = 0;
};

}  // namespace

void ReadWorkload(const Field& section, const Topology& topology, Scenario& scenario) {
  WorkloadReader(topology, scenario).Read(section);
}

}  // namespace mprud::sim
