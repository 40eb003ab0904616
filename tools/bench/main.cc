// mprud-bench: the flags of each command.

#include <CLI/CLI.hpp>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "core/base/index_set.h"
#include "tools/bench/command.h"
#include "tools/cli/arguments.h"
#include "tools/cli/program.h"

namespace mprud::bench {
namespace {

constexpr const char* kName = "mprud-bench";

constexpr uint64_t kStreamBytes = 1 << 20;
constexpr uint64_t kMessageBytes = 64;
constexpr uint64_t kMaxBytes = uint64_t{1} << 40;
constexpr uint64_t kMaxCount = 1'000'000'000'000;
constexpr uint64_t kMaxDepth = 65536;
constexpr uint64_t kMaxPeers = 100'000;

constexpr const char* kExamples = R"(Examples:
  mprud-bench stream
  mprud-bench stream --size 4MiB --count 100 --placement reverse --verify
  mprud-bench messages --size 64 --count 1000000 --json
  mprud-bench messages --peers 10000
  mprud-bench cores
  mprud-bench sealed
  valgrind --tool=callgrind mprud-bench stream --size 1048576 --count 200

Exit code: 0 if it passed, 1 if the work or a check failed, 2 for bad input or usage.)";

const std::map<std::string, Placement>& Placements() {
  static const std::map<std::string, Placement> placements = {{"auto", Placement::kAuto},
                                                              {"reverse", Placement::kReverse},
                                                              {"scatter", Placement::kScatter},
                                                              {"copy", Placement::kCopy}};
  return placements;
}

// CLI11 would read a leading zero as octal.
std::string WithoutLeadingZeros(std::string text) {
  while (text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9') text.erase(0, 1);
  return text;
}

template <typename Number>
CLI::Option* AddNumber(CLI::App& command, const std::string& flag, Number& value, uint64_t least,
                       uint64_t most, const std::string& help) {
  return command.add_option(flag, value, help)
      ->type_name("N")
      ->check(CLI::Range(least, most).description(""))
      ->transform(WithoutLeadingZeros);
}

void AddCommand(CLI::App& app, const std::string& name, const std::string& help,
                uint64_t default_bytes, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(name, help);
  Workload& workload = arguments.workload;
  command.footer(kExamples);
  command.preparse_callback([&arguments, name, default_bytes](size_t /*remaining*/) {
    arguments.command = name;
    arguments.workload.size = default_bytes;
  });
  AddNumber(command, "--size", workload.size, 0, kMaxBytes,
            "Bytes in a message, such as 4096 or 1MiB; by default " + std::to_string(default_bytes))
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->transform(WithoutLeadingZeros);  // The transform added last runs first.
  AddNumber(command, "--count", workload.count, 1, kMaxCount,
            "Messages; by default 1 GiB of them, up to 250000");
  AddNumber(
      command, "--depth", workload.depth, 1, kMaxDepth,
      "Messages posted at a time; by default 8 MiB of them, from 2 to 256, or to 64 with --peers");
  AddNumber(command, "--peers", workload.peers, 1, kMaxPeers,
            "Connections that take the messages in turn; their memory is then weighed when idle");
  AddNumber(command, "--paths", workload.paths, 1, IndexSet::kCapacity,
            "Paths of a connection; by default " + std::to_string(workload.paths));
  command
      .add_option("--placement", arguments.placement, "auto (default), reverse, scatter or copy")
      ->type_name("NAME")
      ->check(CLI::IsMember(Placements()).description(""));
  command.add_flag("--verify", workload.verify, "Really copy the payload, and compare every byte");
  command.add_flag("--memcpy", arguments.times_memcpy,
                   "Also time a copy of 4 KiB from cold memory");
  command.add_flag("--json", arguments.json, "Print the result as one JSON object");
}

void AddCoresCommand(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("cores", "Compare several cores with one, when every byte is copied");
  Workload& workload = arguments.workload;
  command.preparse_callback([&arguments](size_t /*remaining*/) {
    arguments.command = "cores";
    arguments.placement = "copy";
    arguments.workload = {.size = kStreamBytes, .count = 32, .depth = 32, .cores = 2};
  });
  AddNumber(command, "--cores", workload.cores, 2, os::Crew::kMostCores, "By default 2");
  AddNumber(command, "--size", workload.size, 64 << 10, kMaxBytes,
            "Bytes in a message; by default 1MiB")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->transform(WithoutLeadingZeros);
  AddNumber(command, "--count", workload.count, 1, kMaxCount, "Messages in a round; by default 32");
  AddNumber(command, "--depth", workload.depth, 1, kMaxDepth,
            "Messages posted at a time; by default 32");
  command.add_flag("--verify", workload.verify,
                   "The device copies the payload too, on the first core; compare every byte");
  command.add_flag("--json", arguments.json, "Print the result as one JSON object");
}

void AddSealedCommand(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("sealed", "Compare each end's rate with a key to the cipher's alone");
  Workload& workload = arguments.workload;
  command.preparse_callback([&arguments](size_t /*remaining*/) {
    arguments.command = "sealed";
    arguments.workload = {.size = kStreamBytes, .count = 64, .depth = 0};
  });
  AddNumber(command, "--size", workload.size, 1, kMaxBytes, "Bytes in a message; by default 1MiB")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->transform(WithoutLeadingZeros);
  AddNumber(command, "--count", workload.count, 1, kMaxCount, "Messages in a round; by default 64");
  AddNumber(command, "--depth", workload.depth, 1, kMaxDepth,
            "Messages posted at a time; by default 8 MiB of them");
  command.add_flag("--verify", workload.verify, "Compare every byte");
  command.add_flag("--json", arguments.json, "Print the result as one JSON object");
}

int Main(int argc, char** argv) {
  CLI::App app("Measures the CPU cost of the MPRUD core on an in-memory device, with no NIC.",
               kName);
  app.footer(kExamples);
  app.require_subcommand(0, 1);

  Arguments arguments{.workload = {.count = 0, .depth = 0}};
  AddCommand(app, "stream", "Send large messages, which cross on lanes", kStreamBytes, arguments);
  AddCommand(app, "messages", "Send small messages", kMessageBytes, arguments);
  AddCoresCommand(app, arguments);
  AddSealedCommand(app, arguments);

  if (const std::optional<int> code = cli::ParseArguments(app, argc, argv)) return *code;
  if (arguments.command.empty()) {
    return cli::Refuse(
        "name a command: stream, messages, cores or sealed; see `mprud-bench --help`");
  }
  const CLI::Option* peers = app.get_subcommand(arguments.command)->get_option_no_throw("--peers");
  arguments.has_peers = peers != nullptr && peers->count() > 0;
  arguments.workload.placement = Placements().at(arguments.placement);
  return RunCommand(arguments);
}

}  // namespace
}  // namespace mprud::bench

int main(int argc, char** argv) {
  return mprud::cli::RunProgram(mprud::bench::kName, mprud::bench::Main, argc, argv);
}
