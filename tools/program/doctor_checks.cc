#include "tools/program/doctor_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <optional>

#include "backends/os/interfaces.h"
#include "backends/os/kernel_files.h"
#include "backends/os/locked_memory.h"
#include "frontends/c/environment.h"
#include "frontends/watch/explain.h"
#include "tools/program/doctor_library.h"
#include "tools/setup/endpoint.h"

namespace mprud::tool {
namespace {

using backends::Backend;
using os::Finding;
using Severity = Finding::Severity;

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kAmpleMemlock = 256 * kMiB;
constexpr double kHarmfulLoss = 0.1;
constexpr uint64_t kSlowFactor = 3;
constexpr int kFarFactor = 3;
constexpr Duration kNearOverRdma = std::chrono::microseconds(20);  // Any less is no matter.
constexpr Duration kNearOverUdp = std::chrono::microseconds(300);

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

std::string ShowRate(uint64_t bits_per_second) {
  const auto rate = static_cast<double>(bits_per_second);
  return rate < 999.5e6 ? fmt::format("{:.3g} Mb/s", rate / 1e6)
                        : fmt::format("{:.3g} Gb/s", rate / 1e9);
}

void Warn(Finding& finding, const std::string& fact, std::string_view advice) {
  finding.severity = std::max(finding.severity, Severity::kWarning);
  finding.fact += "; " + fact;
  finding.advice.append(finding.advice.empty() ? "" : "; ").append(advice);
}

// A rate that a busy host set says nothing against its path.
void CheckRate(const PathRate& rate, std::span<const std::optional<PathRate>> all,
               Finding& finding) {
  finding.fact += fmt::format("; {} out and {} in", ShowRate(rate.out.bits_per_second),
                              ShowRate(rate.in.bits_per_second));
  if (rate.out.is_of_hosts && rate.in.is_of_hosts) finding.fact += ", all that the CPUs could do";
  for (const auto way : {&PathRate::out, &PathRate::in}) {
    uint64_t best = 0;
    for (const std::optional<PathRate>& other : all) {
      if (other) best = std::max(best, ((*other).*way).bits_per_second);
    }
    if ((rate.*way).is_of_hosts || (rate.*way).bits_per_second >= best / kSlowFactor) continue;
    return Warn(finding,
                fmt::format("much slower than the best path, which carries {} {}", ShowRate(best),
                            way == &PathRate::out ? "out" : "in"),
                "check the speed of its links (`ethtool`) and what else uses them, or leave its "
                "address out of --address and MPRUD_ADDRESS");
  }
}

void CheckDistance(const setup::Link& link, const setup::LinkPath& path, Finding& finding) {
  const Duration own = path.out.round_trip.value_or(Duration{});
  Duration least = own;
  for (const setup::LinkPath& other : link.paths) {
    least = std::min(least, other.out.round_trip.value_or(least));
  }
  if (own <= kFarFactor * least + (link.backend == Backend::kUdp ? kNearOverUdp : kNearOverRdma)) {
    return;
  }
  Warn(finding, "much farther than the nearest path, whose round trip is " + watch::Roughly(least),
       "look for a detour or a standing queue on its route, or leave its address out; messages "
       "wait for the farthest path that they use");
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
  findings.push_back(CheckLibraryAddress(options));
  findings.push_back({Severity::kFine, "device", "transfers will use " + check.device});
  return check;
}

std::vector<Finding> CheckPaths(const setup::Link& link,
                                std::span<const std::optional<PathRate>> rates) {
  std::vector<Finding> findings;
  for (const setup::LinkPath& path : link.paths) {
    Finding finding = path.largest() == 0 ? CheckDeadPath(link, path) : CheckLivePath(path);
    if (const auto& rate = rates[findings.size()]) CheckRate(*rate, rates, finding);
    if (path.largest() != 0 && !os::IsLoopback(path.remote.gid)) CheckDistance(link, path, finding);
    finding.subject = fmt::format("path {}", findings.size());
    finding.fact = fmt::format("{} to {}: {}", os::FormatGid(path.local.gid),
                               os::FormatGid(path.remote.gid), finding.fact);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace mprud::tool
