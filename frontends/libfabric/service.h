// The node and service of fi_getinfo(), which over UDP are a host and a port.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_SERVICE_H_
#define MPRUD_FRONTENDS_LIBFABRIC_SERVICE_H_

#include <rdma/fabric.h>

#include <cstdint>
#include <optional>

#include "frontends/libfabric/name.h"

namespace mprud::fabric {

// A src_addr: where a domain is to receive. Programs copy it as they would a name.
struct Source {
  // Where the endpoint of that name receives, if it has one UDP address.
  static Source Behind(const Name& name);

  // The first endpoint of the domain that receives there.
  std::optional<Name> NameOfFirst() const;

  // Makes it one address of the family, unless it is. False if the host has none.
  bool Settle(int family);

  uint16_t endpoint = 0;  // No name has zero here.
  uint16_t port = 0;      // Zero for any.
  char address[sizeof(Name) - 2 * sizeof(uint16_t)] = {};
};

// With no node that is this host, and under FI_SOURCE all its addresses, or else those of
// MPRUD_ADDRESS. A family of zero is any.
std::optional<Source> FindPlace(const char* node, const char* service, uint64_t flags, int family);

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_SERVICE_H_
