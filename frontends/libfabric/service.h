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
  // Nothing if it has no src_addr, or one that is something else.
  static std::optional<Source> Of(const fi_info& info);

  uint16_t endpoint = 0;  // No name has zero here.
  uint16_t port = 0;      // Zero for any.
  char address[sizeof(Name) - 2 * sizeof(uint16_t)] = {};
};

// With no node, all addresses, or else those of MPRUD_ADDRESS.
std::optional<Source> FindSource(const char* node, const char* service, uint64_t flags);

// The first endpoint of the domain that receives there. With no node, that is on this host.
std::optional<Name> FindDestination(const char* node, const char* service, uint64_t flags);

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_SERVICE_H_
