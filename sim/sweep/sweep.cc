#include "sim/sweep/sweep.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <numeric>
#include <string_view>
#include <utility>
#include <variant>

#include "core/base/random.h"
#include "core/text/text.h"
#include "sim/report/report.h"
#include "sim/run/run.h"
#include "sim/scenario/metric_names.h"
#include "sim/scenario/names.h"
#include "sim/scenario/override.h"
#include "sim/scenario/reader.h"
#include "sim/search/isolate.h"
#include "sim/sweep/own_ground.h"

namespace mprud::sim {
namespace {

constexpr size_t kMaxRuns = 10'000;
constexpr size_t kMaxFailuresOfRun = 16;

Error BadSweep(std::string message) { return {Code::kInvalidArgument, std::move(message)}; }

std::vector<std::string> SplitValues(std::string_view text) {
  std::vector<std::string> values(1);
  int depth = 0;
  char quote = 0;
  for (const char letter : text) {
    if (quote != 0) {
      if (letter == quote) quote = 0;
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    } else if (letter == '[' || letter == '{' || letter == ']' || letter == '}') {
      depth += letter == '[' || letter == '{' ? 1 : -1;
    } else if (letter == ',' && depth == 0) {
      values.emplace_back();
      continue;
    }
    values.back() += letter;
  }
  for (std::string& value : values) value = std::string(Trim(value));
  return values;
}

Status Combine(const SweepOptions& options, SweepReport& sweep) {
  sweep.runs.resize(1);
  for (const std::string_view variation : options.variations) {
    const size_t equals = variation.find('=');
    const std::string key(Trim(variation.substr(0, equals)));
    const std::vector<std::string> values =
        SplitValues(equals == std::string_view::npos ? "" : variation.substr(equals + 1));
    if (key.empty() || std::ranges::count(values, "") > 0) {
      return BadSweep(
          fmt::format("--vary {} lacks its key or a value; write it like transport.kind=mprud,rc",
                      Quote(variation)));
    }
    const auto is_split = [](const std::string& value) {
      return value.starts_with('0') && HasDigitAt(value, 1);
    };
    if (const auto part = std::find_if(values.begin() + 1, values.end(), is_split);
        part != values.end()) {
      return BadSweep(
          fmt::format("--vary {}: {} looks like part of a number that a comma split; "
                      "write 4096, not 4,096, and no leading zero",
                      Quote(key), Quote(*part)));
    }
    const auto is_replaced = [&key](const std::string& earlier) { return Replaces(key, earlier); };
    if (const auto lost = std::ranges::find_if(options.overrides, is_replaced);
        lost != options.overrides.end()) {
      return BadSweep(fmt::format("--vary {} would replace {}, of --set or --seed; keep one",
                                  Quote(key), Quote(*lost)));
    }
    if (const auto lost = std::ranges::find_if(sweep.keys, is_replaced); lost != sweep.keys.end()) {
      return BadSweep(
          fmt::format("--vary has {} twice; give it all its values at once", Quote(*lost)));
    }
    if (sweep.runs.size() * values.size() > kMaxRuns) {
      return BadSweep(fmt::format("--vary makes more than {} runs; use fewer values", kMaxRuns));
    }
    sweep.keys.push_back(key);
    for (const SweepRun& run : std::exchange(sweep.runs, {})) {
      for (const std::string& value : values) sweep.runs.emplace_back(run).values.push_back(value);
    }
  }
  return {};
}

Status ChooseMetrics(const std::vector<std::string>& names, const Scenario& scenario,
                     SweepReport& sweep) {
  for (const std::string& name : names) {
    const auto* metric = std::ranges::find(kMetricNames, Fold(name));
    if (metric == kMetricNames.end()) {
      return BadSweep(fmt::format("--metric {} is unknown; {}", Quote(name),
                                  Suggest(Fold(name), kMetricNames)));
    }
    sweep.shown.push_back(*metric);
  }
  if (!names.empty()) return {};
  if (scenario.jobs.empty()) {
    sweep.shown = {"goodput_gbps", "message_p99_us", "flow_max_us"};
  } else if (std::holds_alternative<Training>(scenario.jobs.front().work)) {
    sweep.shown = {"step_us", "bus_gbps"};
  } else {
    sweep.shown = {"bus_gbps", "collective_us"};
  }
  if (!scenario.hosts.is_free()) sweep.shown.emplace_back("cpu_percent");
  sweep.shown.emplace_back("messages_failed");
  return {};
}

Result<Scenario> ReadRun(const SweepOptions& options, const SweepReport& sweep,
                         const SweepRun& run) {
  std::vector<std::string> overrides = options.overrides;
  for (size_t key = 0; key < sweep.keys.size(); ++key) {
    overrides.push_back(sweep.keys[key] + "=" + run.values[key]);
  }
  Result<Scenario> scenario = ReadScenarioFile(options.file, overrides);
  if (scenario.ok() && options.own_ground) GiveAllTheirGround(*scenario);
  return scenario;
}

// A worker's answer is the metrics' values, and then each failure with a zero after it.
using MetricValues = std::array<MetricValue, kMetricNames.size()>;
static_assert(std::is_trivially_copyable_v<MetricValues>);

std::string RunOne(const Result<Scenario>& scenario) {
  MetricValues values;
  std::string failures;
  if (Result<Outcome> outcome = scenario.ok() ? RunScenario(*scenario) : scenario.error();
      outcome.ok()) {
    const Report report = Judge(*scenario, *std::move(outcome));
    for (size_t i = 0; i < values.size(); ++i) values[i] = report.metrics[i].value;
    for (size_t i = 0; i < std::min(report.failures.size(), kMaxFailuresOfRun); ++i) {
      failures += report.failures[i].text + '\0';
    }
  } else {
    failures = "cannot run: " + outcome.error().message + '\0';
  }
  return std::string(reinterpret_cast<const char*>(&values), sizeof(values)) + failures;
}

void TakeAnswer(const JobResult& result, SweepRun& run) {
  MetricValues values;
  if (result.end == JobResult::End::kReturned) {
    for (size_t at = result.text.copy(reinterpret_cast<char*>(&values), sizeof(values));
         at < result.text.size();) {
      at += run.failures.emplace_back(result.text, at, result.text.find('\0', at) - at).size() + 1;
    }
  } else {
    run.failures.push_back("the simulator " + result.text);
  }
  for (size_t i = 0; i < values.size(); ++i) run.metrics.push_back({kMetricNames[i], values[i]});
}

}  // namespace

Result<SweepReport> Sweep(const SweepOptions& options) {
  SweepReport sweep;
  if (const Status made = Combine(options, sweep); !made.ok()) return made.error();
  for (const SweepRun& run : sweep.runs) {
    const Result<Scenario> scenario = ReadRun(options, sweep, run);
    if (!scenario.ok()) return scenario.error();
    for (const std::string& warning : scenario->warnings) {
      if (std::ranges::count(sweep.warnings, warning) == 0) sweep.warnings.push_back(warning);
    }
    if (&run != sweep.runs.data()) continue;
    sweep.name = scenario->name.empty() ? std::filesystem::path(options.file).stem().string()
                                        : scenario->name;
    sweep.transport = NameOf(scenario->transport.kind);
    if (const Status chosen = ChooseMetrics(options.metrics, *scenario, sweep); !chosen.ok()) {
      return chosen.error();
    }
  }

  // Workers take runs in turn, and one must not get all those of the slowest value.
  std::vector<size_t> order(sweep.runs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, Mix);
  uint64_t done = 0;
  if (options.on_progress) options.on_progress(done, order.size());
  const Status ran = RunIsolated(
      0, order.size() - 1, {.workers = options.workers},
      [&](uint64_t job) { return RunOne(ReadRun(options, sweep, sweep.runs[order[job]])); },
      [&](uint64_t job, const JobResult& result) {
        TakeAnswer(result, sweep.runs[order[job]]);
        if (options.on_progress) options.on_progress(++done, order.size());
      });
  if (!ran.ok()) return ran.error();
  return sweep;
}

}  // namespace mprud::sim
