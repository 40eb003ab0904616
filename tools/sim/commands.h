// The commands of mprud-sim, apart from the parsing of their flags. Each prints its result and
// returns the program's exit code. Bad input is refused before any file is touched.

#ifndef MPRUD_TOOLS_SIM_COMMANDS_H_
#define MPRUD_TOOLS_SIM_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mprud::sim {

// What `run`, `compare` and `sweep` all take.
struct ScenarioArguments {
  std::string scenario;
  std::optional<std::string> seed;
  std::vector<std::string> overrides;
  std::optional<std::string> html;
  bool own_ground = false;
  bool json = false;
};

struct RunArguments : ScenarioArguments {
  std::optional<std::string> input;
  std::optional<std::string> output;
  std::optional<std::string> pcap;
};

struct SweepArguments : ScenarioArguments {
  std::vector<std::string> variations;
  std::vector<std::string> metrics;
  std::optional<std::string> csv;
  std::optional<uint32_t> jobs;
};

struct SearchArguments {
  std::string seeds;
  std::optional<std::string> folder;
  std::optional<uint32_t> jobs;
  bool no_shrink = false;
  bool json = false;
};

int RunCommand(const RunArguments& arguments);
int CompareCommand(const ScenarioArguments& arguments);
int SweepCommand(const SweepArguments& arguments);
int SearchCommand(const SearchArguments& arguments);
int DrawCommand(const std::string& seed);

// Says why on standard error, and with `json` as the one object on standard output too.
int Refuse(std::string_view message, bool json);

}  // namespace mprud::sim

#endif  // MPRUD_TOOLS_SIM_COMMANDS_H_
