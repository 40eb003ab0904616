// What the two ends of a connection have settled in the handshake.

#ifndef MPRUD_CORE_TRANSPORT_AGREEMENT_H_
#define MPRUD_CORE_TRANSPORT_AGREEMENT_H_

#include <algorithm>
#include <cstdint>

#include "core/wire/format.h"

namespace mprud {

struct Agreement {
  wire::Terms own;
  wire::Terms peer;
  uint32_t path;  // One over which the peer has been heard.

  uint32_t mtu() const { return std::min(own.mtu, peer.mtu); }
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_AGREEMENT_H_
