// An IP address and a port, as the kernel takes and gives them.

#ifndef MPRUD_BACKENDS_OS_SOCKET_ADDRESS_H_
#define MPRUD_BACKENDS_OS_SOCKET_ADDRESS_H_

#include <netinet/in.h>
#include <sys/socket.h>

#include <bit>
#include <cstdint>
#include <optional>

#include "core/verbs/address.h"

namespace mprud::os {

struct SocketAddress {
  // `scope` is the index of the interface of a link-local IPv6 address.
  static SocketAddress Of(const verbs::Address& address, uint32_t scope = 0) {
    if (const std::optional<uint32_t> number = verbs::Ipv4FromGid(address.gid)) {
      return {.ipv4 = {AF_INET, htons(address.lid), {htonl(*number)}}};
    }
    return {.ipv6 = {AF_INET6, htons(address.lid), 0, std::bit_cast<in6_addr>(address.gid), scope}};
  }

  bool is_ipv4() const { return any.sa_family == AF_INET; }
  verbs::Gid gid() const {
    if (is_ipv4()) return verbs::GidFromIpv4(ntohl(ipv4.sin_addr.s_addr));
    return std::bit_cast<verbs::Gid>(ipv6.sin6_addr);
  }
  verbs::Address address() const {
    return {gid(), ntohs(is_ipv4() ? ipv4.sin_port : ipv6.sin6_port)};
  }
  socklen_t size() const { return is_ipv4() ? sizeof(ipv4) : sizeof(ipv6); }

  union {
    sockaddr any;
    sockaddr_in ipv4;
    sockaddr_in6 ipv6;
  };
};

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_SOCKET_ADDRESS_H_
