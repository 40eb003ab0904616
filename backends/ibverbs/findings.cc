#include "backends/ibverbs/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "backends/ibverbs/cautions.h"

namespace mprud::ibverbs {
namespace {

using Severity = os::Finding::Severity;

constexpr const char* kAddAddress =
    "give the port's network interface an IP address with `ip address add`, and see that the NIC "
    "has RoCEv2 turned on";

const char* TypeName(uint32_t type) {
  if (type == IBV_GID_TYPE_IB) return "InfiniBand";
  return type == IBV_GID_TYPE_ROCE_V2 ? "RoCEv2" : "RoCEv1";
}

const char* Merit(GidKind kind) {
  switch (kind) {
    case GidKind::kInfiniBand:
      return "it is the port's InfiniBand GID";
    case GidKind::kIpv4:
      return "it is RoCEv2 over IPv4, which routers forward";
    case GidKind::kIpv6:
      return "it is RoCEv2 over IPv6, which routers forward";
    case GidKind::kLinkLocal:
      return "it is link-local, so it crosses no router";
    case GidKind::kRoceV1:
    case GidKind::kLinkLocalRoceV1:
      return "it is RoCEv1, so it crosses no router and ECMP cannot spread it";
  }
  return "";
}

os::Finding OfState(const FoundPort& port) {
  const PortState& state = port.state;
  if (!state.active()) {
    const bool unmanaged = state.is_infiniband && state.state != IBV_PORT_DOWN;
    return {Severity::kWarning, port.name(),
            unmanaged ? "the link is up, but no subnet manager has made the port active"
                      : "the port is down",
            unmanaged
                ? "start a subnet manager, such as opensm"
                : "to use it, check the cable and the switch, and `ip link set INTERFACE up`"};
  }
  std::string fact = state.is_infiniband ? fmt::format("active, InfiniBand, LID {}", state.lid)
                                         : "active, Ethernet";
  if (state.rate != Rate{}) {
    fact += fmt::format(", {:g} Gb/s", static_cast<double>(state.rate.bits_per_second) / 1e9);
  }
  return {Severity::kFine, port.name(), fact};
}

os::Finding OfGid(const Choice& choice, const os::DeviceOptions& options) {
  const char* cause = "chosen:";
  if (options.gid_index || !options.addresses.empty()) {
    cause = "used as asked:";
  } else if (choice.is_last_resort()) {
    cause = "chosen for want of a routable RoCEv2 GID:";
  }
  os::Finding finding{
      Severity::kFine, choice.port.name(),
      fmt::format("GID {} ({}{}) is {} {}", choice.entry.index, os::FormatGid(choice.entry.gid),
                  choice.interface ? " on " + choice.interface->name : "", cause,
                  Merit(choice.kind))};
  if (choice.is_last_resort()) {
    finding.severity = Severity::kWarning;
    finding.advice = options.gid_index
                         ? "leave out the GID index to get the best one; the port has " +
                               ListGids(choice.port.state)
                         : kAddAddress;
  }
  return finding;
}

os::Finding OfMtu(const Choice& choice) {
  const PortState& state = choice.port.state;
  os::Finding finding{Severity::kFine, choice.port.name(), fmt::format("MTU {}", choice.mtu)};
  if (choice.mtu >= state.max_mtu) return finding;
  finding.severity = Severity::kWarning;
  finding.fact += fmt::format(", though the port can do {}", state.max_mtu);
  if (choice.interface) {
    finding.fact +=
        fmt::format(": {} has an MTU of {}", choice.interface->name, choice.interface->mtu);
  }
  constexpr uint32_t kHeadroom = 104;
  finding.advice =
      state.is_infiniband
          ? "for more speed, raise the MTU in the subnet manager and the switches"
          : fmt::format(
                "for more speed, `ip link set {} mtu {}` on both hosts, if the switches "
                "carry that",
                choice.interface ? choice.interface->name : "INTERFACE", state.max_mtu + kHeadroom);
  return finding;
}

// Why an active port has no part.
os::Finding OfUnused(const FoundPort& port, const os::DeviceOptions& options) {
  const std::vector<Choice> own = RankGids(port, options.gid_index, {});
  if (own.empty() && options.gid_index) {
    return {Severity::kWarning, port.name(),
            fmt::format("not used: it has no GID {}", *options.gid_index),
            "leave out the GID index, or choose from " + ListGids(port.state)};
  }
  if (own.empty()) return {Severity::kWarning, port.name(), "not used: it has no GID", kAddAddress};
  if (!options.addresses.empty()) {
    return {Severity::kFine, port.name(), "not used: it has none of the addresses asked for"};
  }
  if (own.front().is_last_resort()) {
    return {Severity::kWarning, port.name(),
            "not used: it has no routable RoCEv2 GID, only " + ListGids(port.state), kAddAddress};
  }
  return {Severity::kFine, port.name(),
          "not used: ports of the other link layer are at least as fast; `-d` can name it"};
}

}  // namespace

void ExplainPort(const FoundPort& port, std::span<const Choice> chosen,
                 const os::DeviceOptions& options, std::vector<os::Finding>& findings) {
  findings.push_back(OfState(port));
  std::vector<Choice> own;
  std::ranges::copy_if(chosen, std::back_inserter(own),
                       [&port](const Choice& choice) { return choice.port.name() == port.name(); });
  for (const Choice& choice : own) findings.push_back(OfGid(choice, options));
  if (!own.empty()) {
    findings.push_back(OfMtu(*std::ranges::min_element(own, {}, &Choice::mtu)));
    ExplainDriver(own, options, findings);
  } else if (port.state.active()) {
    findings.push_back(OfUnused(port, options));
  }
}

std::string ListGids(const PortState& port) {
  std::vector<std::string> gids;
  gids.reserve(port.gids.size());
  for (const GidEntry& entry : port.gids) {
    gids.push_back(
        fmt::format("{} ({}, {})", entry.index, os::FormatGid(entry.gid), TypeName(entry.type)));
  }
  return gids.empty() ? "none" : fmt::format("{}", fmt::join(gids, ", "));
}

}  // namespace mprud::ibverbs
