#include "tools/program/run.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <cstdio>
#include <filesystem>
#include <system_error>

#include "core/text/text.h"
#include "tools/cli/program.h"
#include "tools/program/run_child.h"
#include "tools/program/run_tally.h"
#include "tools/program/run_variables.h"
#include "tools/program/run_verbs.h"

namespace mprud::tool {
namespace {

std::string WarningOf(const Tally::Sum& sum, bool suggests_verbs) {
  const std::string warning = "warning: no byte crossed MPRUD";
  if (sum.endpoints > 0) return warning + ": its endpoints were opened, but not used";
  return warning +
         ", as far as is known: no endpoint was closed here, or on a host that shares the home "
         "folder" +
         (suggests_verbs ? "; for a verbs program inside a script, add `--verbs on`" : "");
}

}  // namespace

int RunOverMprud(const RunOptions& options) {
  const std::filesystem::path prefix =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  const bool verbs = options.verbs ? *options.verbs : NamesVerbsProgram(options.command);
  Ending ending;
  {
    const Tally tally;
    if (const Status status = SetAdapterVariables(prefix, options.command, verbs); !status.ok()) {
      return cli::Refuse(status.error().message);
    }
    ending = RunChild(options.command);
    if (ending.error != 0) {
      fmt::print(stderr, "error: cannot run {}: {}\n", Quote(options.command.front()),
                 std::generic_category().message(ending.error));
    } else if (const auto sum = tally.Read(); sum && !sum->has_bytes && WIFEXITED(ending.status)) {
      std::fprintf(stderr, "%s\n", WarningOf(*sum, !verbs && ending.status == 0).c_str());
    }
  }
  return EndLike(ending);
}

}  // namespace mprud::tool
