#include "sim/scenario/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/text/quantity.h"
#include "sim/scenario/data_file.h"
#include "sim/scenario/diagnostics.h"
#include "sim/scenario/document.h"
#include "sim/scenario/field.h"
#include "sim/scenario/override.h"
#include "sim/scenario/sections.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

constexpr auto kTopKeys =
    std::to_array<std::string_view>({"version", "name", "seed", "limit", "fabric", "transport",
                                     "workload", "faults", "expect", "hosts", "payload"});
constexpr auto kPayloadNames = std::to_array<std::string_view>({"checked", "none"});

constexpr uint64_t kVersion = 1;
constexpr size_t kMaxFileBytes = 2 << 20;

void CheckOutline(const Field& root, WorkloadIs workload) {
  // The version comes first, since a newer file may well have keys that are unknown here.
  if (const auto field = root.Find("version"); field && field->Parse(ParseCount) != kVersion) {
    field->Fail(
        fmt::format("this program reads version {} of the format, not {}; use a newer "
                    "program, or write version: {}",
                    kVersion, Quote(field->Text()), kVersion));
  }
  root.AllowKeys(kTopKeys);
  if (!root.Find("fabric")) {
    root.Fail("the key 'fabric' is missing; add it, like fabric: {leaves: 2, spines: 4}");
  }
  if (workload == WorkloadIs::kRequired && !root.Find("workload")) {
    root.Fail("the key 'workload' is missing; add it, like workload: [{from: h0, to: h1}]");
  }
}

// The flow files of HPCC and ConWeave begin at 2 s, which is easy to overlook.
void WarnOfTimes(const Field& root, const Scenario& scenario) {
  Duration first = Duration::max();
  Duration last{};
  for (const FlowSpec& flow : scenario.workload) {
    if (!flow.after) first = std::min(first, flow.start);
    last = std::max(last, flow.start);
  }
  for (const JobSpec& job : scenario.jobs) {
    first = std::min(first, job.start);
    last = std::max(last, job.start);
  }
  if (last >= scenario.limit) {
    root.Find("limit").value_or(root).Warn(
        fmt::format("a flow starts at {}, but the run ends at {}; raise limit, which counts from 0",
                    FormatTime(last), FormatTime(scenario.limit)));
  }
  const std::optional<Field> faults = root.Find("faults");
  if (!faults) return;
  const std::vector<Field> entries = faults->Items(scenario.faults.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    if (const std::optional<Duration> until = scenario.faults[i].until; until && *until < first) {
      entries[i].Warn(fmt::format("ends at {}, before the first flow starts at {}",
                                  FormatTime(*until), FormatTime(first)));
    }
  }
}

void CheckKey(const Field& field, const Scenario& scenario) {
  constexpr uint32_t kLeastMtu = 512;
  if (!scenario.has_payload) {
    field.Fail("needs real bytes to encrypt; remove payload: none");
  } else if (scenario.fabric.scatter_entries < 2) {
    field.Fail("needs NICs with two scatter entries; remove fabric.scatter_entries");
  } else if (scenario.fabric.mtu < kLeastMtu) {
    field.Fail(fmt::format("needs an MTU of {} or more, and fabric.mtu is {}; raise it", kLeastMtu,
                           scenario.fabric.mtu));
  }
}

Scenario ReadScenario(const Field& root, WorkloadIs workload) {
  CheckOutline(root, workload);
  Scenario scenario;
  if (const auto field = root.Find("name"); field && !field->node().absent()) {
    scenario.name = field->Text();
  }
  if (const auto field = root.Find("seed")) scenario.seed = field->Parse(ParseCount);
  if (const auto field = root.Find("limit")) scenario.limit = field->Interval(Duration(1));
  if (const auto field = root.Find("payload")) {
    scenario.has_payload = field->Choice(kPayloadNames) == 0;
  }
  if (const auto field = root.Find("hosts")) scenario.hosts = ReadHosts(*field);
  if (const auto field = root.Find("fabric")) scenario.fabric = ReadFabric(*field);
  scenario.transport.paths = DefaultPaths(scenario.fabric);
  if (const auto field = root.Find("transport")) {
    ReadTransport(*field, scenario.transport);
    if (scenario.transport.has_key) CheckKey(field->Find("encrypt").value_or(*field), scenario);
  }

  if (root.failed()) return scenario;
  const Topology topology = BuildTopology(scenario.fabric);
  if (const auto field = root.Find("workload")) ReadWorkload(*field, topology, scenario);
  if (const auto field = root.Find("faults")) {
    const std::vector<FaultSpec> faults = ReadFaults(*field, topology);
    scenario.faults.insert(scenario.faults.begin(), faults.begin(), faults.end());
  }
  if (const auto field = root.Find("expect")) scenario.expect = ReadExpectations(*field);
  if (!root.failed()) WarnOfTimes(root, scenario);
  scenario.warnings = root.diagnostics().warnings();
  return scenario;
}

}  // namespace

Result<Scenario> ReadScenarioFile(const std::string& path, std::span<const std::string> overrides,
                                  WorkloadIs workload) {
  const Result<std::string> bytes = ReadBytes(path, kMaxFileBytes);
  if (!bytes.ok()) {
    return Error{Code::kInvalidArgument,
                 fmt::format("{}: cannot read the scenario: {}; give the path of a YAML file", path,
                             bytes.error().message)};
  }
  return ReadScenarioText(*bytes, path, overrides, workload);
}

Result<Scenario> ReadScenarioText(std::string_view bytes, std::string_view file_name,
                                  std::span<const std::string> overrides, WorkloadIs workload) {
  Diagnostics diagnostics(file_name, overrides);
  if (bytes.size() > kMaxFileBytes) {
    diagnostics.Fail({}, fmt::format("the file is larger than {}; check that it is a scenario",
                                     FormatSize(kMaxFileBytes)));
    return diagnostics.error();
  }
  DocumentNode document = ParseDocument(bytes, 0, diagnostics);
  if (document.absent()) {
    diagnostics.Fail({}, "the file is empty; a scenario needs the keys 'fabric' and 'workload'");
  }
  const Field root(document, "", diagnostics);
  root.CheckIsMap();
  for (uint32_t i = 0; i < overrides.size() && !diagnostics.failed(); ++i) {
    ApplyOverride(overrides[i], i + 1, document, diagnostics);
  }
  Scenario scenario = ReadScenario(root, workload);
  if (diagnostics.failed()) return diagnostics.error();
  return scenario;
}

}  // namespace mprud::sim
