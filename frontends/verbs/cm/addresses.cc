#include "frontends/verbs/cm/addresses.h"

#include <netdb.h>
#include <netinet/in.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "backends/os/descriptor.h"

namespace mprud::preload::cm {
namespace {

// An entry of the list, with room for its addresses.
struct Listed : rdma_addrinfo {
  void Set(bool is_source, const sockaddr* address) {
    if (address == nullptr || SizeOf(address) == 0) return;
    sockaddr_storage& room = is_source ? source : destination;
    std::memcpy(&room, address, SizeOf(address));
    (is_source ? ai_src_addr : ai_dst_addr) = reinterpret_cast<sockaddr*>(&room);
    (is_source ? ai_src_len : ai_dst_len) = SizeOf(address);
    ai_family = address->sa_family;
  }

  sockaddr_storage source;
  sockaddr_storage destination;
};

AddressList ListOf(const rdma_addrinfo& hints, const sockaddr* found) {
  const bool is_datagram = hints.ai_qp_type == IBV_QPT_UD || hints.ai_port_space == RDMA_PS_UDP;
  auto* entry = new Listed{};
  entry->ai_flags = hints.ai_flags;
  entry->ai_qp_type = is_datagram ? IBV_QPT_UD : IBV_QPT_RC;
  entry->ai_port_space = is_datagram ? RDMA_PS_UDP : RDMA_PS_TCP;
  if (hints.ai_qp_type != 0) entry->ai_qp_type = hints.ai_qp_type;
  if (hints.ai_port_space != 0) entry->ai_port_space = hints.ai_port_space;
  entry->Set(/*is_source=*/true, hints.ai_src_addr);
  entry->Set(/*is_source=*/false, hints.ai_dst_addr);
  entry->Set((hints.ai_flags & RAI_PASSIVE) != 0, found);
  return AddressList(entry);
}

}  // namespace

socklen_t SizeOf(const sockaddr* address) {
  if (address->sa_family == AF_INET) return sizeof(sockaddr_in);
  return address->sa_family == AF_INET6 ? sizeof(sockaddr_in6) : 0;
}

// Both families have it in the same place.
__be16 PortOf(const sockaddr* address) {
  return SizeOf(address) == 0 ? 0 : reinterpret_cast<const sockaddr_in*>(address)->sin_port;
}

bool IsWildcard(const sockaddr* address) {
  if (address->sa_family == AF_INET) {
    return reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr == INADDR_ANY;
  }
  return IN6_IS_ADDR_UNSPECIFIED(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
}

int FindSource(sockaddr_storage& destination, sockaddr_storage& source) {
  auto* to = reinterpret_cast<sockaddr*>(&destination);
  const os::Descriptor probe(socket(to->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  socklen_t size = sizeof source;
  if (!probe.valid() || connect(probe.get(), to, SizeOf(to)) != 0 ||
      getsockname(probe.get(), reinterpret_cast<sockaddr*>(&source), &size) != 0) {
    return errno;
  }
  if (IsWildcard(to)) {
    const __be16 port = PortOf(to);
    destination = source;
    reinterpret_cast<sockaddr_in*>(to)->sin_port = port;
  }
  reinterpret_cast<sockaddr_in*>(&source)->sin_port = 0;
  return 0;
}

void FreeAddresses::operator()(rdma_addrinfo* first) const {
  while (first != nullptr) delete static_cast<Listed*>(std::exchange(first, first->ai_next));
}

int LookUp(const char* node, const char* service, const rdma_addrinfo* hints, AddressList& out) {
  const rdma_addrinfo given = hints != nullptr ? *hints : rdma_addrinfo{};
  if (node == nullptr && service == nullptr) {
    if (hints == nullptr) return EAI_NONAME;
    out = ListOf(given, nullptr);
    return 0;
  }
  addrinfo wanted{.ai_family = given.ai_family, .ai_socktype = SOCK_STREAM};
  if (given.ai_flags & RAI_PASSIVE) wanted.ai_flags |= AI_PASSIVE;
  if (given.ai_flags & RAI_NUMERICHOST) wanted.ai_flags |= AI_NUMERICHOST;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(node, service, &wanted, &found)) return error;
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  out = ListOf(given, found->ai_addr);
  return 0;
}

}  // namespace mprud::preload::cm
