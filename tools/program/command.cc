#include "tools/program/command.h"

#include <fmt/core.h>

#include <chrono>
#include <iostream>
#include <memory>
#include <utility>

#include "frontends/c/environment.h"
#include "frontends/watch/metrics_server.h"
#include "frontends/watch/recorder.h"
#include "tools/cli/program.h"
#include "tools/program/copy.h"
#include "tools/program/doctor.h"
#include "tools/program/interrupt.h"
#include "tools/program/monitor.h"
#include "tools/program/output_file.h"
#include "tools/program/perf.h"
#include "tools/program/perf_side.h"
#include "tools/program/report.h"
#include "tools/program/threads.h"

namespace mprud::tool {
namespace {

constexpr std::chrono::seconds kEndlessRound(5);

Status CheckCopy(const Arguments& arguments) {
  const bool sends = !arguments.listen && !arguments.output && !arguments.common.host.empty();
  const bool receives = arguments.listen && arguments.output && arguments.file.empty();
  if (!sends && !receives) {
    return Invalid(
        "to send, write `mprud copy FILE HOST`; to receive, `mprud copy --listen --output FILE`");
  }
  if (sends && (arguments.listener.stays || arguments.listener.syncs.has_value())) {
    return Invalid("--stay and --sync are for the listener; give them to `mprud copy --listen`");
  }
  const std::string& prometheus = arguments.common.prometheus;
  if (!prometheus.empty() && IsSameFile(prometheus, arguments.output.value_or(arguments.file))) {
    return Invalid(fmt::format("--prometheus '{}' is the file to copy; name another", prometheus));
  }
  return {};
}

Status Check(const std::string& command, const Arguments& arguments) {
  const CommonOptions& common = arguments.common;
  if (!common.host.empty() && common.session.port == 0) {
    return Invalid("-p 0 is for a server; give the port that the server has printed");
  }
  if (!common.prometheus.empty() && (IsSameFile(common.prometheus, "/dev/stdout") ||
                                     IsSameFile(common.prometheus, "/dev/stderr"))) {
    return Invalid(fmt::format("--prometheus '{}' is where this program prints; name another file",
                               common.prometheus));
  }
  return command == "copy" ? CheckCopy(arguments) : CheckPlan(arguments.plan);
}

void CompletePlan(Arguments& arguments) {
  PerfPlan& plan = arguments.plan;
  plan.size = arguments.size.value_or(plan.is_atomic() ? PerfPlan::kAtomicSize : plan.size);
  if (plan.endless && plan.duration == Duration::zero()) plan.duration = kEndlessRound;
}

Status TakeDefaults(Arguments& arguments) {
  const Result<library::Defaults> chosen =
      library::ReadDefaults(library::ListVariables(), arguments.given);
  if (!chosen.ok()) return chosen.error();
  SessionOptions& session = arguments.common.session;
  chosen->ApplyTo(session.device);
  session.paths = chosen->paths;
  session.mtu = chosen->mtu;
  session.placement = chosen->placement;
  session.peer_timeout = chosen->peer_timeout;
  return {};
}

// The library reads these variables only when an endpoint opens, and a server opens one for each
// client. So they are checked here, and the result keeps the metrics' port open between clients.
Result<std::shared_ptr<watch::MetricsServer>> StartWatching() {
  const Result<watch::Outputs> outputs = watch::Outputs::Read();
  if (!outputs.ok()) return outputs.error();
  return watch::MetricsServer::OfVariable();
}

int Examine(const Arguments& arguments) {
  const CommonOptions& common = arguments.common;
  Monitor monitor("doctor", common.prometheus);
  const int code = RunDoctor({common.session, common.host, arguments.listen, common.json});
  monitor.End(code == cli::kExitSuccess);
  return code;
}

}  // namespace

int RunCommand(const std::string& command, Arguments arguments) {
  CommonOptions& common = arguments.common;
  CompletePlan(arguments);
  Status status = Check(command, arguments);
  if (status.ok()) status = TakeDefaults(arguments);
  // Before the pinning, which its thread would inherit.
  const auto metrics = status.ok() ? StartWatching() : status.error();
  if (!metrics.ok()) status = metrics.error();
  // Before any buffer is made, so that its pages are near the core.
  if (status.ok() && arguments.cpu) status = PinToCore(*arguments.cpu);
  if (!status.ok()) return RefuseUsage(command, status.error().message, common.json);

  CatchInterrupts();
  if (command == "doctor") return Examine(arguments);  // Its findings include the warnings.
  for (const std::string& warning : library::WarnOfUnknown()) {
    std::cerr << "warning: " << warning << '\n';
  }
  if (command == "copy") {
    return arguments.listen ? ReceiveCopies(common, *arguments.output, arguments.listener)
                            : SendCopy(common, arguments.file);
  }
  return RunPerf(common, arguments.plan);
}

}  // namespace mprud::tool
