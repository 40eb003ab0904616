#include "tools/program/doctor_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <optional>

#include "backends/os/interfaces.h"
#include "backends/os/kernel_files.h"
#include "backends/os/locked_memory.h"
#include "frontends/c/environment.h"
#include "tools/setup/endpoint.h"

namespace mprud::tool {
namespace {

using backends::Backend;
using os::Finding;
using Severity = Finding::Severity;

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kAmpleMemlock = 256 * kMiB;
constexpr double kHarmfulLoss = 0.1;

constexpr const char* kRaiseMemlock =
    "add `* - memlock unlimited` to /etc/security/limits.conf and log in again, or give a "
    "container `--ulimit memlock=-1`";

// What stops a backend is no problem if a transfer would use the other one.
void AddSurvey(Backend backend, const os::DeviceOptions& options, bool is_spare,
               std::vector<Finding>& findings) {
  if (!backends::Allows(options, backend)) return;
  for (Finding& finding : backends::Survey(backend, options).findings) {
    if (is_spare) finding.severity = std::min(finding.severity, Severity::kWarning);
    findings.push_back(std::move(finding));
  }
}

Finding CheckMemlock(std::optional<size_t> limit, bool uses_rdma) {
  if (!limit) return {Severity::kFine, "memlock", "no limit applies to this process"};
  const std::string fact = fmt::format("the limit is {} KiB", *limit / 1024);
  if (!uses_rdma) return {Severity::kFine, "memlock", fact + "; UDP needs none of it"};
  if (*limit >= kAmpleMemlock) return {Severity::kFine, "memlock", fact};
  return {Severity::kWarning, "memlock", fact + ", which keeps RDMA's queues and buffers small",
          kRaiseMemlock};
}

// Only making one shows that the queues can be had, and fit under the memlock limit.
Finding TryEndpoint(const os::DeviceOptions& options) {
  const Result<setup::OwnedEndpoint> endpoint = setup::OpenEndpoint(options, {});
  if (!endpoint.ok()) {
    return {Severity::kProblem, "endpoint", endpoint.error().message,
            "mend that, name fewer devices with -d, or use `-d udp`"};
  }
  const size_t room = setup::CounterOf(endpoint->get(), 0, "registrable_bytes");
  return {Severity::kFine, "endpoint",
          room == SIZE_MAX
              ? "one can be made"
              : fmt::format("one can be made, with {} KiB left for buffers", room / 1024)};
}

Finding CheckHugePages(bool uses_rdma) {
  const uint64_t reserved = os::ReadFigure("/proc/meminfo", "HugePages_Free:").value_or(0);
  std::string modes;
  std::getline(std::ifstream("/sys/kernel/mm/transparent_hugepage/enabled"), modes);
  const bool transparent = !modes.empty() && modes.find("[never]") == std::string::npos;
  const std::string fact = fmt::format("{} reserved ones are free, and transparent ones are {}",
                                       reserved, transparent ? "on" : "off");
  if (reserved > 0 || transparent || !uses_rdma) return {Severity::kFine, "huge pages", fact};
  return {Severity::kWarning, "huge pages", fact,
          "for more speed with large buffers, as root, run: sysctl -w vm.nr_hugepages=256"};
}

void CheckVariables(std::vector<Finding>& findings) {
  const std::vector<std::string> variables = library::ListVariables();
  if (variables.empty()) {
    findings.push_back({Severity::kFine, "environment", "no MPRUD_* variable is set"});
  }
  for (const std::string& variable : variables) {
    const std::vector<std::string> warnings = library::WarnOfUnknown({&variable, 1});
    findings.push_back(
        warnings.empty()
            ? Finding{Severity::kFine, "environment", library::ShowVariable(variable)}
            : Finding{Severity::kWarning, "environment", warnings[0], "rename it or unset it"});
  }
}

Finding CheckDeadPath(const setup::Link& link, const setup::LinkPath& path) {
  // Addresses that merely look like neighbours are often not meant to be a path.
  const bool is_guess = link.backend == Backend::kUdp && !link.named_addresses && link.mtu != 0;
  return {is_guess ? Severity::kWarning : Severity::kProblem, "",
          path.out.largest == 0 ? "no datagram crosses and comes back"
                                : "the peer's datagrams get no answer",
          setup::AdviseOnDeadPath(link.backend)};
}

Finding CheckLivePath(const setup::LinkPath& path) {
  const setup::ProbeResult& out = path.out;
  Finding finding{
      Severity::kFine, "",
      fmt::format("{} bytes cross; round trip {:.1f} us; {} of {} lost", path.largest(),
                  Nanoseconds(out.round_trip.value_or(Duration{})) / 1e3, out.lost, out.samples)};
  if (out.lost > 0) {
    finding.severity =
        out.lost >= kHarmfulLoss * out.samples ? Severity::kProblem : Severity::kWarning;
    finding.advice = "look for errors and drops on its NICs and switch ports (`ethtool -S`)";
  }
  if (path.largest() < out.tried) {
    finding.severity = Severity::kProblem;
    finding.fact += fmt::format(
        "; full-size datagrams of {} bytes are dropped (the most is {} "
        "outward and {} inward), so every path will use smaller ones",
        out.tried, out.largest, path.largest_in);
    finding.advice += finding.advice.empty() ? "" : "; ";
    finding.advice +=
        "raise the MTU of the switches and routers on the way, or lower that of "
        "the two interfaces to match";
  }
  return finding;
}

}  // namespace

HostCheck CheckHost(const os::DeviceOptions& options) {
  const std::optional<size_t> limit = os::RaiseMemlockLimit();
  const Result<backends::Choices> choices = backends::Choose(options);
  const bool uses_rdma =
      choices.ok() ? choices->best() == Backend::kRdma : !backends::Allows(options, Backend::kUdp);
  HostCheck check;
  std::vector<Finding>& findings = check.findings;
  AddSurvey(Backend::kRdma, options, !uses_rdma, findings);
  AddSurvey(Backend::kUdp, options, uses_rdma, findings);
  findings.push_back(CheckMemlock(limit, uses_rdma));
  findings.push_back(CheckHugePages(uses_rdma));
  CheckVariables(findings);
  if (!choices.ok()) {
    findings.push_back({Severity::kProblem, "device",
                        options.name.empty()
                            ? "there is none that a transfer could use"
                            : fmt::format("a transfer cannot use '{}'", options.name),
                        "mend what is listed above, or choose another with -d or --address"});
    return check;
  }
  if (uses_rdma) findings.push_back(TryEndpoint(options));
  check.device = backends::NameDevice(choices->best(), choices->rdma);
  findings.push_back({Severity::kFine, "device", "transfers will use " + check.device});
  return check;
}

std::vector<Finding> CheckPaths(const setup::Link& link) {
  std::vector<Finding> findings;
  for (const setup::LinkPath& path : link.paths) {
    Finding finding = path.largest() == 0 ? CheckDeadPath(link, path) : CheckLivePath(path);
    finding.subject = fmt::format("path {}", findings.size());
    finding.fact = fmt::format("{} to {}: {}", os::FormatGid(path.local.gid),
                               os::FormatGid(path.remote.gid), finding.fact);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace mprud::tool
