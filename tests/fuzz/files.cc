// Every reader of files. An input is a scenario, then perhaps a line "@@" and a file that it can
// name as `data`, then perhaps another such line and overrides, one to a line. So the one target
// reads YAML, overrides, both kinds of topology, matrices, flow rows and size distributions.
//
// A refusal must be a plain line that names a place. What is accepted must be sound, and must read
// back equal once written out.

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/scenario/reader.h"
#include "sim/scenario/topology.h"
#include "sim/scenario/triggers.h"
#include "sim/scenario/writer.h"
#include "tests/fuzz/input.h"

namespace mprud::fuzz {
namespace {

// Larger scenarios are read, but would slow the search down if they were kept.
constexpr size_t kMostItems = 1000;

// While an input is being read.
std::optional<std::string> data_file;

std::string_view TakeUntil(std::string_view& text, std::string_view separator) {
  const std::string_view front = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), front.size() + separator.size()));
  return front;
}

void RequireSound(const sim::Scenario& scenario, const sim::Topology& topology) {
  const std::vector<sim::Reach> reach = ReachFrom(topology, 0);
  for (uint32_t host = 0; host < topology.hosts; ++host) {
    Require(reach[host].routes > 0, "a host is out of reach");
  }
  for (const sim::FlowSpec& flow : scenario.workload) {
    Require(flow.from != flow.to && std::max(flow.from, flow.to) < topology.hosts, "bad hosts");
    Require(!flow.sizes.empty() && flow.count > 0 && flow.start >= Duration::zero(), "bad flow");
  }
  Require(!scenario.workload.empty() || !scenario.jobs.empty(), "there is nothing to do");
  Require(!FindStuckFlow(scenario.workload), "a flow can never start");
}

void RequireReadsBack(sim::Scenario scenario) {
  scenario.name.clear();  // The reader tidies some.
  const std::string text = WriteScenario(scenario);
  const Result<sim::Scenario> again = sim::ReadScenarioText(text, "again");
  Require(again.ok(), text, again.ok() ? "" : again.error().message);
  scenario.warnings = again->warnings;
  Require(*again == scenario, "it reads back as another scenario", text);
}

}  // namespace

bool Try(std::string_view bytes) {
  const std::string_view text = TakeUntil(bytes, "\n@@\n");
  data_file = TakeUntil(bytes, "\n@@\n");
  std::vector<std::string> overrides;
  while (!bytes.empty()) overrides.emplace_back(TakeUntil(bytes, "\n"));
  const Result<sim::Scenario> scenario = sim::ReadScenarioText(text, "input", overrides);
  data_file.reset();

  if (!scenario.ok()) {
    const std::string& message = scenario.error().message;
    RequirePlain(message);
    Require(message.starts_with("input:") || message.starts_with("data:"), "no place", message);
    return true;
  }
  for (const std::string& warning : scenario->warnings) RequirePlain(warning);
  const sim::Topology topology = BuildTopology(scenario->fabric);
  RequireSound(*scenario, topology);
  if (scenario->workload.size() + topology.links.size() > kMostItems) return false;
  RequireReadsBack(*scenario);
  return true;
}

// The linker sends every fopen() here, so that an input opens no file of the machine.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::FILE* __real_fopen(const char* path, const char* mode);
extern "C" std::FILE* __wrap_fopen(const char* path, const char* mode) {
  if (!data_file) return __real_fopen(path, mode);
  errno = ENOENT;
  return std::string_view(path) == "data" ? fmemopen(data_file->data(), data_file->size(), mode)
                                          : nullptr;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace mprud::fuzz
