// A route of the UDP device.

#ifndef MPRUD_BACKENDS_UDP_ADDRESS_HANDLE_H_
#define MPRUD_BACKENDS_UDP_ADDRESS_HANDLE_H_

#include <cstdint>
#include <memory>

#include "backends/os/socket_address.h"
#include "backends/udp/header.h"
#include "backends/udp/source_ports.h"
#include "core/base/units.h"
#include "core/verbs/device.h"

namespace mprud::udp {

struct AddressHandle final : verbs::AddressHandle {
  // Whether datagrams of the two may travel together. No switch hashes those that stay here.
  bool GoesWith(const AddressHandle& other) const {
    if (this == &other) return true;
    const bool is_same_way =
        stays_here ? source->port() == other.source->port() : source == other.source;
    return is_same_way && traffic_class == other.traffic_class &&
           destination.address() == other.destination.address();
  }

  mutable std::shared_ptr<SourcePort> source;  // A busy route moves to its twin.
  os::SocketAddress destination{};
  uint8_t traffic_class = 0;
  bool stays_here = false;     // Its datagrams do not leave the host.
  mutable uint32_t sends = 0;  // Calls of the system, until it has moved.

  // What sending has shown about the route.
  mutable uint32_t pack_bytes = kSafePackBytes;  // The most, for a pack of several datagrams.
  mutable bool takes_bundles = true;
  mutable Time crowded_since = kNever;  // The host's queue has taken nothing since.
};

inline const AddressHandle& HandleOf(const verbs::SendRequest& send) {
  return static_cast<const AddressHandle&>(*send.handle);
}

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_ADDRESS_HANDLE_H_
