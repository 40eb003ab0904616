// Socket addresses, and rdma_getaddrinfo().

#ifndef MPRUD_FRONTENDS_VERBS_CM_ADDRESSES_H_
#define MPRUD_FRONTENDS_VERBS_CM_ADDRESSES_H_

#include <rdma/rdma_cma.h>
#include <sys/socket.h>

#include <memory>

namespace mprud::preload::cm {

// Zero unless it is IPv4 or IPv6.
socklen_t SizeOf(const sockaddr* address);

__be16 PortOf(const sockaddr* address);  // Zero likewise.
bool IsWildcard(const sockaddr* address);

// Makes a wildcard the loopback address, and finds the local address that leads there, with port 0.
// It sends nothing, and returns an errno.
int FindSource(sockaddr_storage& destination, sockaddr_storage& source);

struct FreeAddresses {
  void operator()(rdma_addrinfo* first) const;
};
using AddressList = std::unique_ptr<rdma_addrinfo, FreeAddresses>;

// Returns what getaddrinfo() does. It throws if memory runs out.
int LookUp(const char* node, const char* service, const rdma_addrinfo* hints, AddressList& out);

}  // namespace mprud::preload::cm

#endif  // MPRUD_FRONTENDS_VERBS_CM_ADDRESSES_H_
