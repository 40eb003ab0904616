#include "tools/sim/commands.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <iostream>
#include <memory>
#include <span>
#include <utility>

#include "core/text/quantity.h"
#include "frontends/watch/recorder.h"
#include "sim/page/page.h"
#include "sim/report/comparison.h"
#include "sim/report/json.h"
#include "sim/report/report.h"
#include "sim/report/summary.h"
#include "sim/report/wording.h"
#include "sim/run/file_transfer.h"
#include "sim/run/run.h"
#include "sim/scenario/names.h"
#include "sim/scenario/reader.h"
#include "sim/scenario/writer.h"
#include "sim/search/draw.h"
#include "sim/search/isolate.h"
#include "sim/search/search.h"
#include "sim/sweep/own_ground.h"
#include "sim/sweep/sweep.h"
#include "tools/cli/program.h"
#include "tools/program/output_file.h"
#include "tools/sim/out_of_memory.h"

namespace mprud::sim {
namespace {

using FileNames = std::vector<std::optional<std::string>>;
using PageFile = std::unique_ptr<tool::OutputFile>;

Error BadInput(std::string message) { return {Code::kInvalidArgument, std::move(message)}; }

Result<uint64_t> ParseSeed(std::string_view flag, std::string_view text) {
  Result<uint64_t> seed = ParseCount(text);
  if (seed.ok()) return seed;
  return BadInput(fmt::format("{}: {}", flag, seed.error().message));
}

Result<std::vector<std::string>> OverridesOf(const ScenarioArguments& arguments) {
  std::vector<std::string> overrides = arguments.overrides;
  // The reader needs the seed, to draw the workload.
  if (arguments.seed) {
    const Result<uint64_t> seed = ParseSeed("--seed", *arguments.seed);
    if (!seed.ok()) return seed.error();
    overrides.push_back(fmt::format("seed={}", *seed));
  }
  return overrides;
}

void Warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) std::cerr << "warning: " << ShowText(warning) << '\n';
}

Result<Scenario> LoadScenario(const ScenarioArguments& arguments) {
  const Result<std::vector<std::string>> overrides = OverridesOf(arguments);
  if (!overrides.ok()) return overrides.error();
  Result<Scenario> scenario = ReadScenarioFile(arguments.scenario, *overrides);
  if (!scenario.ok()) return scenario;
  if (scenario->name.empty()) scenario->name = std::filesystem::path(arguments.scenario).stem();
  Warn(scenario->warnings);
  if (scenario->has_payload) {
    const std::string message = fmt::format("{}, or set payload: none", kOutOfMemory);
    ExitWhenOutOfMemory(message, arguments.json ? ErrorToJson(message) : "");
  }
  return scenario;
}

std::string ShowProgress(TransportKind kind, const RunProgress& progress) {
  constexpr size_t kWidth = 20;
  constexpr std::array kStages = {"building", "connecting", "running", "checking"};
  const double share = std::clamp(progress.share, 0.0, 1.0);
  return fmt::format("{}: {:<10} [{:<{}}] {:3.0f}%, {} simulated", NameOf(kind),
                     kStages.at(static_cast<size_t>(progress.stage)),
                     std::string(static_cast<size_t>(share * kWidth), '#'), kWidth, 100 * share,
                     ShowTime(progress.elapsed));
}

Result<Outcome> RunWithProgress(const std::string& file, const Scenario& scenario,
                                RunOptions options) {
  cli::ProgressLine line;
  options.on_progress = [&](const RunProgress& progress) {
    line.Show(ShowProgress(scenario.transport.kind, progress));
  };
  const Result<watch::Outputs> outputs = watch::Outputs::Read();
  if (!outputs.ok()) return outputs.error();
  Time origin = kNever;
  std::deque<watch::Recorder> recorders;
  if (outputs->any() && scenario.transport.kind == TransportKind::kMprud) {
    options.on_start = [&origin](Time zero) { origin = zero; };
    options.tracer_of = [&](const std::string& host) {
      const auto number = static_cast<uint32_t>(recorders.size() + 1);
      return &recorders.emplace_back(
          *outputs, watch::Recorder::Subject{host, host + " (simulated)", number, &origin});
    };
  }
  Result<Outcome> outcome = RunScenario(scenario, options);
  if (outcome.ok()) return outcome;
  return BadInput(fmt::format("cannot run {}: {}", file, outcome.error().message));
}

Status CheckName(std::string_view flag, const std::string& name, const FileNames& others) {
  if (name.empty()) return BadInput(fmt::format("{} is empty; name the file to write", flag));
  for (const std::optional<std::string>& other : others) {
    if (other && SameFile(name, *other)) {
      return BadInput(
          fmt::format("{} '{}' would overwrite '{}'; name another file", flag, name, *other));
    }
  }
  return {};
}

Status CheckFiles(const RunArguments& arguments) {
  if (arguments.output && !arguments.input) {
    return BadInput("--output needs --input; name the file to send");
  }
  if (arguments.output && SameFile(*arguments.output, arguments.scenario)) {
    return BadInput(
        fmt::format("--output '{}' is the scenario file; name another", *arguments.output));
  }
  if (!arguments.pcap) return {};
  return CheckName("--pcap", *arguments.pcap,
                   {arguments.scenario, arguments.input, arguments.output});
}

// Null if none is wanted.
Result<PageFile> OpenPage(const std::optional<std::string>& name, const FileNames& others,
                          std::string_view flag = "--html") {
  if (!name) return PageFile();
  if (const Status free = CheckName(flag, *name, others); !free.ok()) return free.error();
  return tool::OutputFile::Open(*name);
}

Status WritePage(const std::string& html, tool::OutputFile& file) {
  const Status written = file.Write(std::as_bytes(std::span(html)), tool::Cancellation());
  return written.ok() ? file.Commit() : written;
}

Status CheckTrace(const FileNames& others) {
  const std::string name(watch::ValueOfVariable("MPRUD_TRACE"));
  return name.empty() ? Status() : CheckName("MPRUD_TRACE", name, others);
}

Result<Report> RunAndJudge(const RunArguments& arguments) {
  if (const Status files = CheckFiles(arguments); !files.ok()) return files.error();
  const Status trace = CheckTrace(
      {arguments.scenario, arguments.input, arguments.output, arguments.pcap, arguments.html});
  if (!trace.ok()) return trace.error();
  Result<Scenario> scenario = LoadScenario(arguments);
  if (!scenario.ok()) return scenario.error();
  if (arguments.own_ground) GiveAllTheirGround(*scenario);
  if (arguments.input && scenario->workload.empty()) {
    return BadInput(
        "--input needs a flow to carry it, and the workload has only collectives; add one");
  }
  std::unique_ptr<FileTransfer> transfer;
  if (arguments.input) {
    auto opened =
        FileTransfer::Open(*arguments.input, arguments.output, scenario->workload.front().sizes);
    if (!opened.ok()) return opened.error();
    transfer = *std::move(opened);
    RemoveWhenOutOfMemory(transfer->temporary_path());
  }

  Result<Outcome> outcome =
      RunWithProgress(arguments.scenario, *scenario,
                      {.first_flow = transfer.get(), .pcap_path = arguments.pcap.value_or("")});
  if (!outcome.ok()) return outcome.error();
  if (const Status copied = transfer ? transfer->Finish() : Status(); !copied.ok()) {
    outcome->file_errors.push_back(copied.error().message);
  }
  return Judge(*std::move(scenario), *std::move(outcome));
}

Result<Comparison> RunEachTransport(const ScenarioArguments& arguments) {
  if (const Status trace = CheckTrace({arguments.scenario, arguments.html}); !trace.ok()) {
    return trace.error();
  }
  Result<Scenario> scenario = LoadScenario(arguments);
  if (!scenario.ok()) return scenario.error();
  Comparison comparison;
  // The baselines go first, since they may refuse the scenario.
  for (size_t kind = kTransportKindNames.size(); kind-- > 0;) {
    Scenario own = *scenario;
    own.transport.kind = static_cast<TransportKind>(kind);
    if (arguments.own_ground) GiveAllTheirGround(own);
    Result<Outcome> outcome = RunWithProgress(arguments.scenario, own, {});
    if (!outcome.ok()) return outcome.error();
    comparison.reports.push_back(Judge(std::move(own), *std::move(outcome)));
  }
  std::ranges::reverse(comparison.reports);
  return comparison;
}

void AddFailure(Report& report, const std::string& text) {
  report.failures.push_back({"file", text});
}
void AddFailure(Comparison& all, const std::string& text) { AddFailure(all.reports.front(), text); }
void AddFailure(SweepReport& sweep, const std::string& text) {
  sweep.runs.front().failures.push_back(text);
}

// A page that cannot be written fails the run, whose figures are printed all the same.
template <typename Verdict>
int Publish(Result<Verdict> verdict, const PageFile& page, bool json) {
  if (!verdict.ok()) return Refuse(verdict.error().message, json);
  if (const Status written = page ? WritePage(ToHtml(*verdict), *page) : Status(); !written.ok()) {
    AddFailure(*verdict, written.error().message);
  }
  std::cout << (json ? ToJson(*verdict) : Summarize(*verdict));
  return verdict->passed() ? cli::kExitSuccess : cli::kExitFailure;
}

Result<SweepReport> RunSweep(const SweepArguments& arguments) {
  Result<std::vector<std::string>> overrides = OverridesOf(arguments);
  if (!overrides.ok()) return overrides.error();
  cli::ProgressLine line;
  return Sweep({.file = arguments.scenario,
                .overrides = *std::move(overrides),
                .variations = arguments.variations,
                .metrics = arguments.metrics,
                .own_ground = arguments.own_ground,
                .workers = arguments.jobs.value_or(CountCores()),
                .on_progress = [&line](uint64_t done, uint64_t all) {
                  line.Show(fmt::format("{} of {} runs done", done, all));
                }});
}

Status ParseSeeds(std::string_view text, SearchOptions& options) {
  const size_t dots = text.find("..");
  const Result<uint64_t> first = ParseCount(text.substr(0, dots));
  const Result<uint64_t> last =
      dots == std::string_view::npos ? first : ParseCount(text.substr(dots + 2));
  if (!first.ok() || !last.ok() || text.find("...") != std::string_view::npos) {
    return BadInput(fmt::format(
        "--seeds '{}' is not a range of whole numbers below 2^64; write it like 1..5000", text));
  }
  if (*first > *last) {
    return BadInput(fmt::format("--seeds '{}' is empty; write {}..{}", text, *last, *first));
  }
  options.first_seed = *first;
  options.last_seed = *last;
  return {};
}

Result<SearchReport> SearchSeeds(const SearchArguments& arguments) {
  SearchOptions options{.workers = arguments.jobs.value_or(CountCores()),
                        .shrink = !arguments.no_shrink,
                        .folder = arguments.folder.value_or("")};
  if (const Status seeds = ParseSeeds(arguments.seeds, options); !seeds.ok()) return seeds.error();
  if (arguments.folder == "") return BadInput("--out is empty; name a folder");

  cli::ProgressLine line;
  options.on_progress = [&line](const SearchProgress& progress) {
    line.Show(fmt::format("{} seeds tried, {} failed, {} shrunk", progress.runs, progress.failures,
                          progress.shrunk));
  };
  return Search(options);
}

}  // namespace

int Refuse(std::string_view message, bool json) {
  if (json) std::cout << ErrorToJson(message);
  return cli::Refuse(message);
}

int RunCommand(const RunArguments& arguments) {
  const Result<PageFile> page = OpenPage(
      arguments.html, {arguments.scenario, arguments.input, arguments.output, arguments.pcap});
  if (!page.ok()) return Refuse(page.error().message, arguments.json);
  return Publish(RunAndJudge(arguments), *page, arguments.json);
}

int CompareCommand(const ScenarioArguments& arguments) {
  const Result<PageFile> page = OpenPage(arguments.html, {arguments.scenario});
  if (!page.ok()) return Refuse(page.error().message, arguments.json);
  return Publish(RunEachTransport(arguments), *page, arguments.json);
}

int SweepCommand(const SweepArguments& arguments) {
  const Result<PageFile> page = OpenPage(arguments.html, {arguments.scenario, arguments.csv});
  if (!page.ok()) return Refuse(page.error().message, arguments.json);
  const Result<PageFile> csv = OpenPage(arguments.csv, {arguments.scenario}, "--csv");
  if (!csv.ok()) return Refuse(csv.error().message, arguments.json);
  Result<SweepReport> sweep = RunSweep(arguments);
  if (!sweep.ok()) return Refuse(sweep.error().message, arguments.json);
  Warn(sweep->warnings);
  if (const Status written = *csv ? WritePage(ToCsv(*sweep), **csv) : Status(); !written.ok()) {
    AddFailure(*sweep, written.error().message);
  }
  return Publish(std::move(sweep), *page, arguments.json);
}

int SearchCommand(const SearchArguments& arguments) {
  const Result<SearchReport> report = SearchSeeds(arguments);
  if (!report.ok()) {
    const int refused = Refuse(report.error().message, arguments.json);
    return report.code() == Code::kInvalidArgument ? refused : cli::kExitFailure;
  }
  std::cout << (arguments.json ? ToJson(*report) : Summarize(*report));
  return report->failures.empty() ? cli::kExitSuccess : cli::kExitFailure;
}

int DrawCommand(const std::string& seed) {
  const Result<uint64_t> number = ParseSeed("SEED", seed);
  if (!number.ok()) return cli::Refuse(number.error().message);
  std::cout << WriteScenario(DrawScenario(*number));
  return cli::kExitSuccess;
}

}  // namespace mprud::sim
