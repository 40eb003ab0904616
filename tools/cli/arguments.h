// Parses a command line so that every program answers --help, --version and a mistake alike.
// CLI11 is slow to compile: include this only from the one file that declares a program's flags.

#ifndef MPRUD_TOOLS_CLI_ARGUMENTS_H_
#define MPRUD_TOOLS_CLI_ARGUMENTS_H_

#include <CLI/CLI.hpp>
#include <optional>
#include <string>

#include "tools/cli/program.h"

namespace mprud::cli {

// Adds --version to `app`, then parses. Returns an exit code if the program has nothing left to
// do, because it has printed help, its version or a mistake.
inline std::optional<int> ParseArguments(CLI::App& app, int argc, char** argv) {
  app.set_version_flag("--version", app.get_name() + " " + std::string(kVersion));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::string command = app.get_name();
    for (const CLI::App* subcommand : app.get_subcommands()) {
      command += " " + subcommand->get_name();
    }
    return Refuse(std::string(error.what()) + "; see `" + command + " --help`");
  }
  return std::nullopt;
}

}  // namespace mprud::cli

#endif  // MPRUD_TOOLS_CLI_ARGUMENTS_H_
