#include "backends/ibverbs/choice.h"

#include <algorithm>

namespace mprud::ibverbs {
namespace {

constexpr uint32_t kLeastMtu = 256;

GidKind KindOf(const PortState& port, const GidEntry& entry) {
  if (port.is_infiniband) return GidKind::kInfiniBand;
  const bool link_local = os::IsLinkLocal(entry.gid);
  if (entry.type != IBV_GID_TYPE_ROCE_V2) {
    return link_local ? GidKind::kLinkLocalRoceV1 : GidKind::kRoceV1;
  }
  if (link_local) return GidKind::kLinkLocal;
  return verbs::Ipv4FromGid(entry.gid) ? GidKind::kIpv4 : GidKind::kIpv6;
}

// A port's MTU follows its own interface, but a GID may belong to a VLAN with a smaller one.
uint32_t FitMtu(uint32_t mtu, const os::Interface& interface) {
  constexpr uint32_t kTransportBytes = 8 + 12 + 8 + 4 + 4;  // UDP, BTH, DETH, immediate, ICRC.
  const uint32_t headers = kTransportBytes + (verbs::Ipv4FromGid(interface.gid) ? 20 : 40);
  while (interface.mtu > 0 && mtu > kLeastMtu && mtu + headers > interface.mtu) mtu /= 2;
  return mtu;
}

}  // namespace

std::vector<Choice> RankGids(const FoundPort& port, std::optional<uint32_t> gid_index,
                             std::span<const os::Interface> interfaces) {
  std::vector<Choice> choices;
  for (const GidEntry& entry : port.state.gids) {
    if (gid_index.value_or(entry.index) != entry.index) continue;
    Choice choice{port, entry, KindOf(port.state, entry), port.state.mtu};
    const auto interface = std::ranges::find(interfaces, entry.gid, &os::Interface::gid);
    if (interface != interfaces.end() && !port.state.is_infiniband) {
      choice.interface = *interface;
      choice.mtu = FitMtu(choice.mtu, *interface);
    }
    choices.push_back(std::move(choice));
  }
  std::ranges::stable_sort(choices, {}, &Choice::kind);
  return choices;
}

}  // namespace mprud::ibverbs
