// Whether the kernel knows the Ethernet address that a datagram would be sent to first. If it does,
// an address handle is made at once; if not, the call waits up to a second for an answer.

#ifndef MPRUD_BACKENDS_IBVERBS_NEIGHBOUR_H_
#define MPRUD_BACKENDS_IBVERBS_NEIGHBOUR_H_

#include <cstdint>

#include "core/verbs/address.h"

namespace mprud::ibverbs {

struct Hop {
  uint32_t interface = 0;
  verbs::Gid source{};
  verbs::Gid destination{};
};

enum class Neighbour : uint8_t {
  kKnown,
  kAwaited,
  kNoVerdict,  // There is no route, or the kernel would not say. The handle's own call will tell.
};

// The neighbour is the route's gateway, or else the destination. Needs no privilege.
Neighbour FindNeighbour(const Hop& hop);

// Has the kernel look for it. Without privilege the only way is to send something, so this sends
// an empty datagram to the destination's discard port. False if the host would not send it.
bool CallNeighbour(const Hop& hop);

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_NEIGHBOUR_H_
