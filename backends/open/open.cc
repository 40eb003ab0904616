#include "backends/open/open.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "backends/ibverbs/ibverbs.h"
#include "backends/os/interfaces.h"
#include "backends/os/locked_memory.h"
#include "backends/udp/udp.h"
#include "core/text/text.h"

namespace mprud::backends {
namespace {

constexpr std::string_view kUdpName = "udp";

bool NamesUdp(const os::DeviceOptions& options) { return Fold(options.name) == kUdpName; }

// The survey's gravest findings, which say why it has too few candidates.
std::string Causes(const os::Survey& survey) {
  auto gravest = os::Finding::Severity::kWarning;
  for (const os::Finding& finding : survey.findings) {
    gravest = std::max(gravest, finding.severity);
  }
  std::string causes;
  for (const os::Finding& finding : survey.findings) {
    if (finding.severity != gravest) continue;
    causes += fmt::format("\n  {}: {}; {}", finding.subject, finding.fact, finding.advice);
  }
  return causes.empty() ? "; `mprud doctor` lists the devices and their addresses" : causes;
}

Result<std::vector<os::Candidate>> ListCandidates(Backend backend, const os::DeviceOptions& options,
                                                  const os::Survey& survey) {
  const std::string device = backend == Backend::kUdp ? "UDP"
                             : options.name.empty()   ? "RDMA"
                                                      : "device " + Quote(options.name);
  std::vector<os::Candidate> named;
  for (const verbs::Gid& gid : options.addresses) {
    const auto found = std::ranges::find(survey.candidates, gid, &os::Candidate::gid);
    if (found == survey.candidates.end()) {
      return Error{Code::kInvalidArgument, fmt::format("{} cannot use the address {}{}", device,
                                                       os::FormatGid(gid), Causes(survey))};
    }
    named.push_back(*found);
  }
  if (!named.empty()) return named;
  if (!survey.candidates.empty()) return survey.candidates;
  return Error{options.name.empty() || backend == Backend::kUdp ? Code::kDeviceFailure
                                                                : Code::kInvalidArgument,
               fmt::format("{} cannot be used{}", device, Causes(survey))};
}

std::string NicOf(const os::Candidate& candidate) {
  return candidate.port.substr(0, candidate.port.rfind(':'));
}

// The smallest pools grow with the ports, and each NIC pins them again. With a key, each
// request of a port's sending queues also has a buffer.
size_t LeastPinnedBytes(size_t nics, bool has_key) {
  return nics * (size_t{1600} + nics * (has_key ? 3200 : 256)) * 1024;
}

void KeepWithinMemlock(Choices& choices, bool has_key) {
  const std::optional<size_t> limit = os::RaiseMemlockLimit();
  std::set<std::string> kept;
  const size_t dropped = std::erase_if(choices.rdma, [&](const os::Candidate& candidate) {
    if (!limit || kept.empty() || LeastPinnedBytes(kept.size() + 1, has_key) <= *limit) {
      kept.insert(NicOf(candidate));
    }
    return !kept.contains(NicOf(candidate));
  });
  if (dropped == 0) return;
  choices.notice = fmt::format(
      "the memlock limit of {} bytes allows only {} of the NICs; raise `ulimit -l` to use them all",
      limit.value_or(0), kept.size());
}

}  // namespace

bool Allows(const os::DeviceOptions& options, Backend backend) {
  if (NamesUdp(options)) return backend == Backend::kUdp;
  const bool names_rdma = !options.name.empty() || options.rdma_port || options.gid_index;
  return backend == Backend::kRdma || !names_rdma;
}

os::Survey Survey(Backend backend, const os::DeviceOptions& options) {
  return backend == Backend::kUdp ? udp::Survey(options) : ibverbs::Survey(options);
}

Result<Choices> Choose(const os::DeviceOptions& options, bool has_key) {
  Choices choices;
  choices.named = !Allows(options, Backend::kRdma) || !Allows(options, Backend::kUdp);
  Status failure;
  for (const Backend backend : {Backend::kRdma, Backend::kUdp}) {
    if (!Allows(options, backend)) continue;
    const os::Survey survey = Survey(backend, options);
    auto candidates = ListCandidates(backend, options, survey);
    if (candidates.ok()) {
      (backend == Backend::kUdp ? choices.udp : choices.rdma) = *std::move(candidates);
      choices.one_route += survey.one_route;
    } else {
      failure = candidates.error();
    }
  }
  if (choices.rdma.empty() && choices.udp.empty()) return failure.error();
  if (!choices.rdma.empty() && options.name.empty() && options.addresses.empty()) {
    KeepWithinMemlock(choices, has_key);
  }
  if (choices.rdma.empty() && !choices.named) {
    choices.notice =
        fmt::format("no RDMA device {}, so this runs over UDP; `mprud doctor` says why",
                    options.addresses.empty() ? "can be used" : "has these addresses");
  }
  return choices;
}

Result<std::unique_ptr<os::Device>> Open(Backend backend, const os::DeviceOptions& options) {
  return backend == Backend::kUdp ? udp::Open(options) : ibverbs::Open(options);
}

std::string NameDevice(Backend backend, std::span<const os::Candidate> candidates) {
  if (backend == Backend::kUdp) return std::string(kUdpName);
  std::vector<std::string_view> ports;
  for (const os::Candidate& candidate : candidates) {
    if (std::ranges::count(ports, candidate.port) == 0) ports.emplace_back(candidate.port);
  }
  return fmt::format("{}", fmt::join(ports, ","));
}

uint32_t CountPins(Backend backend, std::span<const os::Candidate> candidates) {
  if (backend == Backend::kUdp) return 0;
  std::set<std::string> nics;
  for (const os::Candidate& candidate : candidates) nics.insert(NicOf(candidate));
  return static_cast<uint32_t>(nics.size());
}

}  // namespace mprud::backends
