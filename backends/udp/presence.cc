#include "backends/udp/presence.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <set>
#include <tuple>

namespace mprud::udp {
namespace {

// So many fit the 64 bytes of a libfabric name.
constexpr size_t kMostOfferedIpv4 = 8;
constexpr size_t kMostOfferedIpv6 = 2;

// How far a network is likely to reach. Best first.
enum class Reach : uint8_t { kOrdinary, kOverlay, kGuests, kItself };

// The bridges of containers and virtual machines, whose addresses are often the same on all hosts.
constexpr auto kGuestNetworks = std::to_array<std::string_view>(
    {"docker", "podman", "virbr", "lxcbr", "lxdbr", "incusbr", "cni", "cbr", "flannel", "cali",
     "vxlan.calico", "cilium_", "weave", "kube-", "nodelocaldns", "ovn-k8s"});
constexpr auto kOverlays = std::to_array<std::string_view>(
    {"tun", "tap", "veth", "wg", "tailscale", "zt", "vboxnet", "vmnet"});

bool BeginsWithAny(std::string_view name, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [name](auto prefix) { return name.starts_with(prefix); });
}

// Docker names a network's bridge after the first 12 digits of its id.
bool IsForGuests(std::string_view name) {
  return BeginsWithAny(name, kGuestNetworks) ||
         (name.starts_with("br-") && name.size() == 15 &&
          name.find_first_not_of("0123456789abcdef", 3) == std::string_view::npos);
}

Reach ReachOf(const os::Interface& interface) {
  if (os::IsLoopback(interface.gid)) return Reach::kItself;
  if (IsForGuests(interface.name)) return Reach::kGuests;
  const bool is_overlay =
      interface.loopback || !interface.has_neighbours || BeginsWithAny(interface.name, kOverlays);
  return is_overlay ? Reach::kOverlay : Reach::kOrdinary;
}

bool IsIpv4(const verbs::Gid& gid) { return verbs::Ipv4FromGid(gid).has_value(); }

struct Ranked {
  auto rank() const {
    return std::tuple(std::max(reach, Reach::kOverlay), !IsIpv4(candidate.gid), is_second, reach,
                      !has_default_route);
  }

  os::Candidate candidate;
  Reach reach;
  bool has_default_route;
  bool is_second;  // Its interface has an earlier address of the family.
};

}  // namespace

std::string FindDefaultRoute() {
  std::ifstream routes("/proc/net/route");
  std::string interface;
  std::string destination;
  for (std::string rest; routes >> interface >> destination && std::getline(routes, rest);) {
    if (destination == "00000000") return interface;
  }
  return {};
}

Presence ChoosePresence(std::vector<os::Candidate> candidates,
                        std::span<const os::Interface> interfaces, std::string_view default_route) {
  std::vector<Ranked> ranked;
  std::set<std::pair<std::string, bool>> seen;
  for (os::Candidate& candidate : candidates) {
    const auto found = std::ranges::find(interfaces, candidate.gid, &os::Interface::gid);
    Reach reach = found != interfaces.end() ? ReachOf(*found) : Reach::kOrdinary;
    const bool has_default_route = candidate.port == default_route;
    if (has_default_route && reach == Reach::kGuests) reach = Reach::kOrdinary;
    const bool is_second = !seen.emplace(candidate.port, IsIpv4(candidate.gid)).second;
    ranked.push_back({std::move(candidate), reach, has_default_route, is_second});
  }
  std::ranges::stable_sort(ranked, {}, &Ranked::rank);
  const Ranked best = ranked.front();
  const bool is_ipv4 = IsIpv4(best.candidate.gid);
  std::erase_if(ranked, [&](const Ranked& one) {
    return IsIpv4(one.candidate.gid) != is_ipv4 || one.reach == Reach::kItself;
  });
  if (ranked.size() <= 1) return {best.candidate, {best.candidate.gid}};

  Presence presence{{.gid = is_ipv4 ? verbs::GidFromIpv4(0) : verbs::Gid{}}};
  for (const Ranked& one : ranked) {
    // Guests reach the host at its other addresses too.
    if (one.reach == Reach::kGuests && best.reach != Reach::kGuests) break;
    if (presence.offered.size() == (is_ipv4 ? kMostOfferedIpv4 : kMostOfferedIpv6)) break;
    presence.offered.push_back(one.candidate.gid);
    if (one.reach > best.reach) continue;
    presence.bound.mtu = std::max(presence.bound.mtu, one.candidate.mtu);
  }
  return presence;
}

std::vector<Contact> OrderByReach(std::vector<Contact> offered, std::span<const verbs::Gid> bound,
                                  std::span<const os::Interface> interfaces) {
  const auto is_own = [&](const Contact& contact) {
    return std::ranges::count(interfaces, contact.address.gid, &os::Interface::gid) > 0;
  };
  // Unless the peer is on this host, an address that both have leads only back here.
  if (std::ranges::all_of(offered, is_own)) return {offered.front()};
  std::erase_if(offered, is_own);

  const auto sends_from = [&](const os::Interface& interface) {
    return std::ranges::any_of(bound, [&](const verbs::Gid& own) {
      return verbs::IsWildcard(own) || own == interface.gid;
    });
  };
  std::ranges::stable_partition(offered, [&](const Contact& contact) {
    return std::ranges::any_of(interfaces, [&](const os::Interface& interface) {
      return interface.running && ReachOf(interface) == Reach::kOrdinary && sends_from(interface) &&
             os::InSubnet(contact.address.gid, interface.gid, interface.prefix_bits);
    });
  });
  return offered;
}

}  // namespace mprud::udp
