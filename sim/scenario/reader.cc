#include "sim/scenario/reader.h"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <system_error>

#include "sim/scenario/diagnostics.h"
#include "sim/scenario/document.h"
#include "sim/scenario/field.h"
#include "sim/scenario/override.h"
#include "sim/scenario/sections.h"
#include "sim/scenario/topology.h"
#include "tools/text/quantity.h"

namespace mprud::sim {
namespace {

constexpr auto kKeys = std::to_array<std::string_view>(
    {"version", "name", "seed", "limit", "fabric", "transport", "workload", "faults", "expect"});

constexpr uint64_t kVersion = 1;
constexpr size_t kMaxFileBytes = 2 << 20;

// Stops just past the limit, so that a device that never ends is refused like a large file.
Result<std::string> ReadBytes(const std::string& path) {
  const auto refuse = [&path] {
    return Error{Code::kInvalidArgument,
                 fmt::format("{}: cannot read the scenario: {}; give the path of a YAML file", path,
                             std::generic_category().message(errno))};
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  if (!file) return refuse();
  std::string bytes(kMaxFileBytes + 1, '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  if (std::ferror(file.get()) != 0) return refuse();
  return bytes;
}

void CheckOutline(const Field& root) {
  // The version comes first, since a newer file may well have keys that are unknown here.
  if (const auto field = root.Find("version"); field && field->Parse(ParseCount) != kVersion) {
    field->Fail(
        fmt::format("this program reads version {} of the format, not {}; use a newer "
                    "program, or write version: {}",
                    kVersion, Quote(field->Text()), kVersion));
  }
  root.AllowKeys(kKeys);
  if (!root.Find("fabric")) {
    root.Fail("the key 'fabric' is missing; add it, like fabric: {leaves: 2, spines: 4}");
  }
  if (!root.Find("workload")) {
    root.Fail("the key 'workload' is missing; add it, like workload: [{from: h0, to: h1}]");
  }
}

Scenario ReadScenario(const Field& root) {
  CheckOutline(root);
  Scenario scenario;
  if (const auto field = root.Find("name"); field && !field->node().absent()) {
    scenario.name = field->Text();
  }
  if (const auto field = root.Find("seed")) scenario.seed = field->Parse(ParseCount);
  if (const auto field = root.Find("limit")) scenario.limit = field->Interval(Duration(1));
  if (const auto field = root.Find("fabric")) scenario.fabric = ReadFabric(*field);
  scenario.transport.paths = DefaultPaths(scenario.fabric);
  if (const auto field = root.Find("transport")) ReadTransport(*field, scenario.transport);

  const Topology topology = BuildTopology(scenario.fabric);
  if (const auto field = root.Find("workload")) scenario.workload = ReadWorkload(*field, topology);
  if (const auto field = root.Find("faults")) scenario.faults = ReadFaults(*field, topology);
  if (const auto field = root.Find("expect")) scenario.expect = ReadExpectations(*field);
  return scenario;
}

}  // namespace

Result<Scenario> ReadScenarioFile(const std::string& path, std::span<const std::string> overrides) {
  const Result<std::string> bytes = ReadBytes(path);
  if (!bytes.ok()) return bytes.error();
  return ReadScenarioText(*bytes, path, overrides);
}

Result<Scenario> ReadScenarioText(std::string_view bytes, std::string_view file_name,
                                  std::span<const std::string> overrides) {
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
  Scenario scenario = ReadScenario(root);
  if (diagnostics.failed()) return diagnostics.error();
  return scenario;
}

}  // namespace mprud::sim
