#include "backends/udp/survey.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <utility>

#include "backends/os/interfaces.h"
#include "backends/udp/header.h"
#include "backends/udp/socket.h"
#include "backends/udp/udp.h"

namespace mprud::udp {
namespace {

using Severity = os::Finding::Severity;

constexpr uint32_t kEthernetMtu = 1500;
constexpr uint32_t kLeastMtu = 256;

os::Candidate CandidateOn(const os::Interface& interface, const verbs::Gid& gid) {
  return {gid, interface.prefix_bits, MtuWithin(interface.mtu, gid), interface.name};
}

os::Candidate Named(const verbs::Gid& gid, const std::vector<os::Interface>& interfaces) {
  auto found = std::ranges::find(interfaces, gid, &os::Interface::gid);
  if (found == interfaces.end()) {
    // All of 127.0.0.0/8 is local, though only one address is listed.
    found = std::ranges::find_if(interfaces, [&](const os::Interface& interface) {
      return interface.loopback && os::InSubnet(gid, interface.gid, interface.prefix_bits);
    });
  }
  if (found != interfaces.end()) return CandidateOn(*found, gid);
  return {.gid = gid, .mtu = MtuWithin(kEthernetMtu, gid)};
}

os::Finding DescribeAddress(const os::Candidate& candidate) {
  return {Severity::kFine, candidate.port.empty() ? "udp" : candidate.port,
          "UDP from " + os::FormatGid(candidate.gid) + ", with up to " +
              std::to_string(candidate.mtu) + " bytes in a datagram"};
}

// Without privilege, a socket's buffer stops at this setting.
void CheckBufferLimit(const std::string& name, std::vector<os::Finding>& findings) {
  int64_t bytes = 0;
  if (!(std::ifstream("/proc/sys/net/core/" + name) >> bytes)) return;
  os::Finding finding{Severity::kFine, "socket buffers",
                      "net.core." + name + " is " + std::to_string(bytes)};
  if (bytes < kSocketBufferBytes) {
    finding.severity = Severity::kWarning;
    finding.fact += ", which slows UDP on fast or long links";
    finding.advice =
        "as root, run: sysctl -w net.core." + name + "=" + std::to_string(kSocketBufferBytes);
  }
  findings.push_back(std::move(finding));
}

}  // namespace

Result<std::vector<os::Candidate>> ListCandidates(const os::DeviceOptions& options) {
  Result<std::vector<os::Interface>> found = os::FindInterfaces();
  if (!found.ok() && options.addresses.empty()) return found.error();
  // Named addresses work without the list, with Ethernet's MTU.
  auto interfaces = found.ok() ? *std::move(found) : std::vector<os::Interface>();
  std::vector<os::Candidate> candidates;
  candidates.reserve(options.addresses.size());
  for (const verbs::Gid& gid : options.addresses) candidates.push_back(Named(gid, interfaces));
  if (!candidates.empty()) return candidates;

  std::ranges::stable_sort(interfaces, {}, [](const os::Interface& interface) {
    return std::pair(interface.loopback, !verbs::Ipv4FromGid(interface.gid));
  });
  for (const os::Interface& interface : interfaces) {
    const os::Candidate candidate = CandidateOn(interface, interface.gid);
    if (interface.running && !os::IsLinkLocal(interface.gid) && candidate.mtu >= kLeastMtu) {
      candidates.push_back(candidate);
    }
  }
  return candidates;
}

os::Survey Survey(const os::DeviceOptions& options) {
  os::Survey survey;
  const Result<std::vector<os::Candidate>> candidates = ListCandidates(options);
  if (!candidates.ok()) {
    survey.findings.push_back({Severity::kProblem, "udp", candidates.error().message,
                               "mend that, or name the addresses to use"});
    return survey;
  }
  const bool are_named = !options.addresses.empty();
  for (const os::Candidate& candidate : *candidates) {
    const auto socket = Socket::ForReceiving({candidate.gid, candidate.port}, 0);
    const bool is_foreign = socket.code() == Code::kInvalidArgument;
    // If a named address is not to blame, opening the device will say what is.
    if (socket.ok() || (are_named && !is_foreign)) survey.candidates.push_back(candidate);
    survey.findings.push_back(
        socket.ok()
            ? DescribeAddress(candidate)
            : os::Finding{are_named ? Severity::kProblem : Severity::kWarning, "udp",
                          socket.error().message,
                          is_foreign ? "check the address" : "check this process's limits"});
  }
  if (survey.findings.empty()) {
    survey.findings.push_back({Severity::kProblem, "udp", "no running interface has an IP address",
                               "bring one up; `ip address` lists them"});
  }
  CheckBufferLimit("rmem_max", survey.findings);
  CheckBufferLimit("wmem_max", survey.findings);
  return survey;
}

}  // namespace mprud::udp
