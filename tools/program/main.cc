// mprud: its commands, and their flags handed to the parser.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/cli/arguments.h"
#include "tools/cli/program.h"
#include "tools/program/command.h"
#include "tools/program/flags.h"
#include "tools/program/report.h"
#include "tools/program/run.h"

namespace mprud::tool {
namespace {

constexpr const char* kName = "mprud";

constexpr const char* kPerfExamples = R"(
  mprud perf bw                                   # the server; the client's flags decide
  mprud perf bw 10.0.0.2 -D 10 --report_gbits
  mprud perf bw 10.0.0.2 -d udp -s 1MiB -b --verify --json
  mprud perf bw 10.0.0.2 --op read -s 1MiB
  mprud perf lat                                  # the server
  mprud perf lat 10.0.0.2 -a)";

constexpr const char* kCopyExamples = R"(
  mprud copy --listen --output data.bin           # on 10.0.0.2; prints a key for one copy
  MPRUD_KEY=THAT-KEY mprud copy data.bin 10.0.0.2 --paths 8
  tar c folder | MPRUD_KEY=THAT-KEY mprud copy - 10.0.0.2
  export MPRUD_KEY_FILE=~/.mprud-key              # or a lasting key, on both hosts
  mprud copy --listen --output backup --stay      # on 10.0.0.2; serves one sender after another
  mprud copy folder 10.0.0.2                      # run it again to resume)";

constexpr const char* kDoctorExamples = R"(
  mprud doctor
  mprud doctor --listen                           # on 10.0.0.2
  mprud doctor 10.0.0.2)";

constexpr const char* kRunExamples = R"(
  mprud run mpirun --host h1,h2 ./solver
  mprud run torchrun --nnodes 2 train.py          # on each host
  mprud run ib_write_bw 10.0.0.2)";

std::string Footer(const std::string& examples) {
  return "Examples:" + examples +
         "\n\nExit code: 0 if it passed, 1 if the work or a check failed, 2 for bad input or "
         "usage.";
}

void AddFlags(CLI::App& command, const std::vector<Flag>& flags) {
  for (const Flag& flag : flags) {
    const auto take = [flag](const std::string& text) {
      const Status status = flag.take(text);
      if (status.ok()) return;
      const std::string& message = status.error().message;
      if (message.starts_with(flag.names)) throw CLI::ValidationError(message);
      throw CLI::ValidationError(flag.names, message);
    };
    const bool is_switch = flag.names.starts_with('-') && flag.value.empty();
    CLI::Option* option =
        is_switch ? command.add_flag_callback(
                        flag.names, [take] { take(""); }, flag.help)
                  : command.add_option_function<std::string>(flag.names, take, flag.help)
                        ->type_name(flag.value);
    // As with getopt, so that a script can add to a command line.
    if (flag.names.starts_with('-')) option->take_last();
    if (!flag.excludes.empty()) option->excludes(flag.excludes);
  }
}

CLI::App& AddCommand(CLI::App& parent, const std::string& name, const std::string& help,
                     const std::string& examples) {
  CLI::App& command = *parent.add_subcommand(name, help);
  command.footer(Footer(examples));
  command.set_version_flag("--version", std::string(kName) + " " + std::string(kRelease));
  return command;
}

void AddRun(CLI::App& app, RunOptions& options) {
  CLI::App& run =
      AddCommand(app, "run", "Run an MPI, NCCL, libfabric, verbs or uDAPL program over MPRUD", "");
  run.footer(std::string("The command follows the options, or a `--`.\n\nExamples:") +
             kRunExamples + "\n\nExit code: the command's.");
  const auto take = [&options](const std::string& text) -> Status {
    if (text != "on" && text != "off") return Invalid("it must be on or off");
    options.verbs = text == "on";
    return {};
  };
  AddFlags(run,
           {{"--verbs", "on|off",
             "Preload the verbs library; by default, if the command names a verbs program", take}});
}

// Takes off what `mprud run` is to run, whose flags are not for the parser.
std::vector<std::string> TakeCommand(int& argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  if (argc < 2 || words[1] != "run") return {};
  int end = 2;
  while (end < argc && words[end].starts_with('-') && words[end] != "--") {
    end += words[end] == "--verbs" ? 2 : 1;
  }
  if (end >= argc) return {};
  argc = end;
  return {words.begin() + end + (words[end] == "--" ? 1 : 0), words.end()};
}

int Main(int argc, char** argv) {
  CLI::App app("Reliable multipath transfers over RoCE, InfiniBand or UDP.", kName);
  app.footer(Footer(std::string(kDoctorExamples) + kPerfExamples + kCopyExamples + kRunExamples));
  app.require_subcommand(0, 1);

  Arguments arguments;
  const auto add_flags = [&arguments](CLI::App& command, const std::vector<Flag>& own) {
    AddFlags(command, own);
    AddFlags(command, SharedFlags(arguments));
  };
  CLI::App& perf = AddCommand(app, "perf", "Measure bandwidth or latency", kPerfExamples);
  add_flags(AddCommand(perf, "bw", "Measure bandwidth, as ib_send_bw does", kPerfExamples),
            PerfFlags(arguments, /*latency=*/false));
  CLI::App& lat = AddCommand(perf, "lat", "Measure latency, as ib_send_lat does", kPerfExamples);
  add_flags(lat, PerfFlags(arguments, /*latency=*/true));
  lat.preparse_callback([&arguments](size_t /*remaining*/) {
    arguments.plan = {.latency = true, .size = PerfPlan::kLatencySize};
  });
  add_flags(AddCommand(app, "copy", "Copy a file or folder to another host", kCopyExamples),
            CopyFlags(arguments));
  add_flags(AddCommand(app, "doctor", "Check this host, and the paths to a peer", kDoctorExamples),
            DoctorFlags(arguments));
  RunOptions run = {.command = TakeCommand(argc, argv)};
  AddRun(app, run);

  // A mistake may stop the parser before it has come to --json.
  const auto refuse = [&](std::string_view message) {
    const bool json = std::ranges::count(std::span(argv, argc), std::string_view("--json")) > 0;
    return RefuseUsage(cli::NameOfCommand(app), message, json);
  };
  if (const std::optional<int> code = cli::ParseArguments(app, argc, argv, refuse)) return *code;
  const std::string command = cli::NameOfCommand(app);
  if (command.empty()) {
    return refuse("name a command: perf, copy, doctor or run; see `mprud --help`");
  }
  if (command == "perf") return refuse("name a test: bw or lat; see `mprud perf --help`");
  if (command == "run") {
    return run.command.empty() ? refuse("name a command to run; see `mprud run --help`")
                               : RunOverMprud(run);
  }
  return RunCommand(command, arguments);
}

}  // namespace
}  // namespace mprud::tool

int main(int argc, char** argv) {
  return mprud::cli::RunProgram(mprud::tool::kName, mprud::tool::Main, argc, argv);
}
