// What a peer must be told, out of band, before it can connect to an endpoint.

#ifndef MPRUD_CORE_WIRE_ENDPOINT_ADDRESS_H_
#define MPRUD_CORE_WIRE_ENDPOINT_ADDRESS_H_

#include <cstdint>
#include <vector>

#include "core/verbs/address.h"

namespace mprud {

// One way into an endpoint: an address of one of its ports, and that port's shared queue. In a
// request, the wildcard stands for the address that the request came from.
struct Contact {
  verbs::Address address;
  uint8_t port = 0;
  uint32_t shared_queue = 0;

  friend bool operator==(const Contact&, const Contact&) = default;
};

struct EndpointAddress {
  uint32_t mtu = 0;  // The smallest among its ports, or less if so configured.
  std::vector<Contact> contacts;

  // For Connect(): the contacts differ only in their GIDs, and are alternatives, best first. All
  // paths go to the one that answers.
  bool is_choice = false;

  friend bool operator==(const EndpointAddress&, const EndpointAddress&) = default;
};

}  // namespace mprud

#endif  // MPRUD_CORE_WIRE_ENDPOINT_ADDRESS_H_
