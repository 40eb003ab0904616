#include "backends/ibverbs/cautions.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace mprud::ibverbs {
namespace {

using Entropy = Driver::Entropy;

size_t CountAddresses(std::span<const Choice> choices, GidKind kind) {
  std::set<verbs::Gid> addresses;
  for (const Choice& choice : choices) {
    if (choice.kind == kind) addresses.insert(choice.entry.gid);
  }
  return addresses.size();
}

os::Finding OfFixedPort(std::span<const Choice> own) {
  const size_t ipv4 = CountAddresses(own, GidKind::kIpv4);
  const size_t addresses = ipv4 > 0 ? ipv4 : CountAddresses(own, GidKind::kIpv6);
  os::Finding finding{os::Finding::Severity::kFine, own.front().port.name(),
                      "the NIC sends every datagram from one UDP port, so "};
  if (addresses > 1) {
    finding.fact += fmt::format("routes differ by its {} addresses", addresses);
    return finding;
  }
  finding.severity = os::Finding::Severity::kWarning;
  finding.advice = "give its interface several addresses of one subnet, on both hosts";
  if (ipv4 > 0) {
    finding.fact +=
        "all paths from its one IPv4 address to an address of the peer share one route, with no "
        "spreading and no failover";
    finding.advice += ", or use IPv6 where the switches hash the flow label";
  } else {
    finding.fact += "its paths share one route unless the switches hash IPv6's flow label";
    finding.advice = "if they do not, " + finding.advice;
  }
  return finding;
}

os::Finding OfRoutes(std::span<const Choice> own) {
  const FoundPort& port = own.front().port;
  const Entropy entropy = port.nic->driver.entropy;
  if (entropy == Entropy::kNone) return OfFixedPort(own);
  return {os::Finding::Severity::kFine, port.name(),
          entropy == Entropy::kFlowLabel ? "each path has a UDP source port of its own"
          : entropy == Entropy::kQueuePair
              ? "each of up to four sending queue pairs has a UDP source port of its own"
              : "whether this NIC varies the UDP source port is unknown; if it does not, only "
                "several addresses give several routes"};
}

// Only NVIDIA's own driver package has these files. A NIC takes a datagram's priority from its
// DSCP or from its service level, as it has been set to.
void AddEcn(const Choice& choice, const os::DeviceOptions& options,
            std::vector<os::Finding>& findings) {
  const Nic& nic = *choice.port.nic;
  if (!options.ecn) return;
  if (nic.driver.clears_ecn) {
    findings.push_back({os::Finding::Severity::kFine, choice.port.name(),
                        "the NIC sends UD without ECN, so only delay and loss show congestion"});
    return;
  }
  for (const int priority : {options.traffic_class >> 5, options.service_level & 7}) {
    const std::string file = fmt::format("ecn/roce_rp/enable/{}", priority);
    if (nic.system->ReadInterface(choice.entry.interface, file).value_or(0) == 0) continue;
    findings.push_back(
        {os::Finding::Severity::kWarning, choice.port.name(),
         fmt::format("the NIC's own congestion control (DCQCN) is on for priority {}, so a marked "
                     "datagram slows the sender twice: in the NIC and in MPRUD",
                     priority),
         fmt::format("if no other traffic needs it, write 0 to /sys/class/net/INTERFACE/{}; or set "
                     "MPRUD_ECN=off, so that nothing is marked",
                     file)});
    return;
  }
}

}  // namespace

void ExplainDriver(std::span<const Choice> own, const os::DeviceOptions& options,
                   std::vector<os::Finding>& findings) {
  if (own.front().kind == GidKind::kInfiniBand || own.front().is_last_resort()) return;
  findings.push_back(OfRoutes(own));
  AddEcn(own.front(), options, findings);
}

std::string WarnOfOneRoute(std::span<const Choice> chosen) {
  if (CountAddresses(chosen, GidKind::kIpv4) != 1) return {};
  const FoundPort& port = chosen.front().port;
  const auto is_there = [&port](const Choice& other) { return other.port.name() == port.name(); };
  if (port.nic->driver.entropy != Entropy::kNone || !std::ranges::all_of(chosen, is_there)) {
    return {};
  }
  const os::Finding finding = OfFixedPort(chosen);
  return fmt::format("{}: {}; {}", finding.subject, finding.fact, finding.advice);
}

}  // namespace mprud::ibverbs
