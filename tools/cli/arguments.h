// Parses a command line so that every program answers --help, --version and a mistake alike.
// CLI11 is slow to compile: include this only from the one file that declares a program's flags.

#ifndef MPRUD_TOOLS_CLI_ARGUMENTS_H_
#define MPRUD_TOOLS_CLI_ARGUMENTS_H_

#include <CLI/CLI.hpp>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tools/cli/program.h"

namespace mprud::cli {

// The subcommands that were given, such as "perf bw".
inline std::string NameOfCommand(const CLI::App& app) {
  std::string name;
  for (const CLI::App* level = &app; !level->get_subcommands().empty();) {
    level = level->get_subcommands().front();
    name += (name.empty() ? "" : " ") + level->get_name();
  }
  return name;
}

// Adds --version to `app`, then parses. Returns an exit code if the program has nothing left to
// do, because it has printed help, its version or a mistake.
inline std::optional<int> ParseArguments(
    CLI::App& app, int argc, char** argv,
    const std::function<int(std::string_view)>& refuse = Refuse) {
  app.set_version_flag("--version", app.get_name() + " " + std::string(kRelease));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string command = NameOfCommand(app);
    return refuse(std::string(error.what()) + "; see `" + app.get_name() +
                  (command.empty() ? "" : " ") + command + " --help`");
  }
  return std::nullopt;
}

}  // namespace mprud::cli

#endif  // MPRUD_TOOLS_CLI_ARGUMENTS_H_
