// mprud-sim: the flags of each command.

#include <CLI/CLI.hpp>
#include <cstdint>
#include <optional>
#include <string>

#include "sim/report/json.h"
#include "tools/cli/arguments.h"
#include "tools/cli/program.h"
#include "tools/sim/commands.h"
#include "tools/sim/out_of_memory.h"

namespace mprud::sim {
namespace {

constexpr const char* kName = "mprud-sim";
constexpr uint32_t kMaxJobs = 512;

constexpr const char* kExamples = R"(Examples:
  mprud-sim run sim/scenarios/link-failure.yaml
  mprud-sim run my.yaml --seed 7 --set transport.placement=reverse --json
  mprud-sim compare sim/scenarios/link-failure.yaml
  mprud-sim sweep my.yaml --vary workload.0.size=4KiB,1MiB --vary transport.kind=mprud,rc
  mprud-sim search --seeds 1..5000 --out failures

Exit code: 0 if it passed, 1 if the work or a check failed, 2 for bad input or usage.)";

constexpr const char* kRunExamples = R"(Examples:
  mprud-sim run sim/scenarios/link-failure.yaml
  mprud-sim run my.yaml --seed 7 --set transport.placement=reverse --json
  mprud-sim run my.yaml --set transport.kind=rc --set fabric.pfc=true
  mprud-sim run my.yaml --input photo.raw --output copy.raw
  mprud-sim run my.yaml --html report.html
  mprud-sim run my.yaml --pcap receiver.pcap)";

constexpr const char* kCompareExamples = R"(Examples:
  mprud-sim compare sim/scenarios/link-failure.yaml
  mprud-sim compare my.yaml --set fabric.pfc=true --seed 7 --json
  mprud-sim compare my.yaml --own-ground --html report.html

All four run on the same links, faults and seed. The exit code follows mprud's verdict.)";

constexpr const char* kSweepExamples = R"(Examples:
  mprud-sim sweep my.yaml --vary workload.0.size=4KiB,64KiB,1MiB --csv sizes.csv
  mprud-sim sweep my.yaml --vary faults.0.probability=0.1%,1% --vary transport.kind=mprud,rc \
      --own-ground --html loss.html
  mprud-sim sweep my.yaml --vary 'fabric.dimensions=[4,4],[2,8]' --metric flow_max_us)";

constexpr const char* kSearchExamples = R"(Examples:
  mprud-sim search --seeds 1..5000 --out failures
  mprud-sim search --seeds 42..42 --json)";

constexpr const char* kDrawExamples = R"(Examples:
  mprud-sim draw 42 > seed-42.yaml)";

// Unlike an empty string, an optional tells a flag that was left out from one given as "".
CLI::Option* AddText(CLI::App& command, const std::string& flag, const std::string& value_name,
                     std::optional<std::string>& value, const std::string& help) {
  return command
      .add_option_function<std::string>(
          flag, [&value](const std::string& text) { value = text; }, help)
      ->type_name(value_name);
}

void AddScenario(CLI::App& command, ScenarioArguments& arguments) {
  command.add_option("SCENARIO", arguments.scenario, "The scenario, in YAML")
      ->type_name("FILE")
      ->required();
  AddText(command, "--seed", "N", arguments.seed, "Use this seed in place of the file's");
  command.add_option("--set", arguments.overrides, "Override one key of the file; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command.add_flag("--own-ground", arguments.own_ground,
                   "Give baselines PFC, and go-back-N ones a route that keeps order");
  command.add_flag("--json", arguments.json, "Print the report as one JSON object");
  AddText(command, "--html", "FILE", arguments.html, "Also write it as one page with charts");
}

CLI::App* AddRun(CLI::App& app, RunArguments& arguments) {
  CLI::App& run = *app.add_subcommand("run", "Run a scenario file and check the result");
  run.footer(kRunExamples);
  AddScenario(run, arguments);
  AddText(run, "--input", "FILE", arguments.input, "Send this file as the first flow");
  AddText(run, "--output", "FILE", arguments.output, "Write what arrived of --input, if all did");
  AddText(run, "--pcap", "FILE", arguments.pcap,
          "Record the first flow's receiving host as RoCEv2");
  return &run;
}

CLI::App* AddCompare(CLI::App& app, ScenarioArguments& arguments) {
  CLI::App& compare =
      *app.add_subcommand("compare", "Run a scenario with mprud and each baseline, side by side");
  compare.footer(kCompareExamples);
  AddScenario(compare, arguments);
  return &compare;
}

void AddJobs(CLI::App& command, std::optional<uint32_t>& jobs) {
  command.add_option("--jobs", jobs, "Runs at a time; by default one for each core")
      ->type_name("N")
      ->check(CLI::Range(1U, kMaxJobs).description(""));
}

CLI::App* AddSweep(CLI::App& app, SweepArguments& arguments) {
  CLI::App& sweep =
      *app.add_subcommand("sweep", "Run a scenario for each combination of some keys' values");
  sweep.footer(kSweepExamples);
  AddScenario(sweep, arguments);
  sweep.add_option("--vary", arguments.variations, "A key and its values; may be repeated")
      ->type_name("KEY=A,B,...")
      ->allow_extra_args(false)
      ->required();
  sweep
      .add_option("--metric", arguments.metrics,
                  "One to show in the table; the page plots the first")
      ->type_name("NAME")
      ->allow_extra_args(false);
  AddText(sweep, "--csv", "FILE", arguments.csv,
          "Also write a row for each run, with every metric");
  AddJobs(sweep, arguments.jobs);
  return &sweep;
}

CLI::App* AddSearch(CLI::App& app, SearchArguments& arguments) {
  CLI::App& search = *app.add_subcommand("search", "Run a random scenario for each seed");
  search.footer(kSearchExamples);
  search.add_option("--seeds", arguments.seeds, "The seeds to try, both ends included")
      ->type_name("FIRST..LAST")
      ->required();
  AddText(search, "--out", "DIR", arguments.folder,
          "Write each failure there as a minimal scenario");
  AddJobs(search, arguments.jobs);
  search.add_flag("--no-shrink", arguments.no_shrink,
                  "Report failing scenarios as they were drawn");
  search.add_flag("--json", arguments.json, "Print the result as one JSON object");
  return &search;
}

int Main(int argc, char** argv) {
  CLI::App app("Runs the MPRUD transport on a simulated RDMA fabric (ns-3), on real bytes.", kName);
  app.footer(kExamples);
  app.require_subcommand(0, 1);

  RunArguments run_arguments;
  const CLI::App* run = AddRun(app, run_arguments);

  ScenarioArguments compare_arguments;
  const CLI::App* compare = AddCompare(app, compare_arguments);

  SweepArguments sweep_arguments;
  const CLI::App* sweep = AddSweep(app, sweep_arguments);
  SearchArguments search_arguments;
  const CLI::App* search = AddSearch(app, search_arguments);

  std::string seed;
  CLI::App* draw =
      app.add_subcommand("draw", "Print the random scenario that search runs for a seed");
  draw->footer(kDrawExamples)->add_option("SEED", seed, "The seed")->type_name("N")->required();

  if (const std::optional<int> code = cli::ParseArguments(app, argc, argv)) return *code;
  const bool json =
      run_arguments.json || compare_arguments.json || sweep_arguments.json || search_arguments.json;
  ExitWhenOutOfMemory(kOutOfMemory, json ? ErrorToJson(kOutOfMemory) : "");
  if (run->parsed()) return RunCommand(run_arguments);
  if (compare->parsed()) return CompareCommand(compare_arguments);
  if (sweep->parsed()) return SweepCommand(sweep_arguments);
  if (search->parsed()) return SearchCommand(search_arguments);
  if (draw->parsed()) return DrawCommand(seed);
  return cli::Refuse("name a command: run, compare, sweep, search or draw; see `mprud-sim --help`");
}

}  // namespace
}  // namespace mprud::sim

int main(int argc, char** argv) {
  return mprud::cli::RunProgram(mprud::sim::kName, mprud::sim::Main, argc, argv);
}
