#include "backends/os/interfaces.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <memory>

#include "backends/os/descriptor.h"
#include "backends/os/socket_address.h"
#include "backends/os/system_error.h"

namespace mprud::os {
namespace {

constexpr size_t kIpv4Offset = 12;

std::optional<verbs::Gid> GidOf(const sockaddr* address) {
  if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) {
    return std::nullopt;
  }
  SocketAddress copy{.any = *address};
  std::memcpy(&copy, address, copy.size());
  return copy.gid();
}

uint8_t PrefixBits(const sockaddr* netmask) {
  const std::optional<verbs::Gid> mask = GidOf(netmask);
  if (!mask) return 128;
  const size_t first = netmask->sa_family == AF_INET ? kIpv4Offset : 0;
  size_t bits = 8 * first;
  for (size_t i = first; i < mask->size(); ++i) bits += std::popcount((*mask)[i]);
  return static_cast<uint8_t>(bits);
}

// Zero if the interface has just gone.
uint32_t MtuOf(const Descriptor& socket, std::string_view name) {
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  return ioctl(socket.get(), SIOCGIFMTU, &request) == 0 ? request.ifr_mtu : 0;
}

}  // namespace

Result<std::vector<Interface>> FindInterfaces() {
  const std::string deed = "list the network interfaces";
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return Cannot(deed, errno);
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket.valid()) return Cannot(deed, errno);
  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const std::optional<verbs::Gid> gid = GidOf(entry->ifa_addr);
    if (!gid) continue;
    interfaces.push_back(
        {.name = entry->ifa_name,
         .gid = *gid,
         .prefix_bits = PrefixBits(entry->ifa_netmask),
         .mtu = MtuOf(socket, entry->ifa_name),
         .running = (entry->ifa_flags & IFF_RUNNING) != 0,
         .loopback = (entry->ifa_flags & IFF_LOOPBACK) != 0,
         .has_neighbours = (entry->ifa_flags & (IFF_NOARP | IFF_POINTOPOINT)) == 0});
  }
  return interfaces;
}

std::vector<Interface> ListInterfaces() {
  Result<std::vector<Interface>> found = FindInterfaces();
  return found.ok() ? *std::move(found) : std::vector<Interface>();
}

std::optional<verbs::Gid> ParseGid(std::string_view text) {
  const std::string terminated(text);
  if (in_addr ipv4{}; inet_pton(AF_INET, terminated.c_str(), &ipv4) == 1) {
    return verbs::GidFromIpv4(ntohl(ipv4.s_addr));
  }
  verbs::Gid gid{};
  if (inet_pton(AF_INET6, terminated.c_str(), gid.data()) == 1) return gid;
  return std::nullopt;
}

std::string FormatGid(const verbs::Gid& gid) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool is_ipv4 = verbs::Ipv4FromGid(gid).has_value();
  inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &gid[is_ipv4 ? kIpv4Offset : 0], text.data(),
            text.size());
  return text.data();
}

bool IsLinkLocal(const verbs::Gid& gid) {
  if (const std::optional<uint32_t> ipv4 = verbs::Ipv4FromGid(gid)) return *ipv4 >> 16 == 0xa9fe;
  return gid[0] == 0xfe && (gid[1] & 0xc0) == 0x80;
}

bool IsLoopback(const verbs::Gid& gid) {
  if (const std::optional<uint32_t> ipv4 = verbs::Ipv4FromGid(gid)) return *ipv4 >> 24 == 127;
  return gid == std::bit_cast<verbs::Gid>(in6addr_loopback);
}

bool IsUnicast(const verbs::Gid& gid) {
  if (const std::optional<uint32_t> ipv4 = verbs::Ipv4FromGid(gid)) {
    return *ipv4 != INADDR_ANY && *ipv4 != INADDR_BROADCAST && !IN_MULTICAST(*ipv4);
  }
  return gid != verbs::Gid{} && gid[0] != 0xff;
}

bool InSubnet(const verbs::Gid& a, const verbs::Gid& b, uint32_t prefix_bits) {
  for (size_t i = 0; i < a.size() && 8 * i < prefix_bits; ++i) {
    const auto bits = static_cast<uint32_t>(std::min<size_t>(8, prefix_bits - 8 * i));
    if ((a[i] ^ b[i]) >> (8 - bits) != 0) return false;
  }
  return true;
}

}  // namespace mprud::os
