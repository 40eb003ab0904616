// The addresses between which a port's datagrams never leave the host.

#ifndef MPRUD_BACKENDS_UDP_HERE_H_
#define MPRUD_BACKENDS_UDP_HERE_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "backends/os/interfaces.h"
#include "core/verbs/address.h"

namespace mprud::udp {

struct Here {
  bool Has(const verbs::Gid& gid) const {
    return os::IsLoopback(gid) || std::ranges::find(own, gid) != own.end();
  }

  std::vector<verbs::Gid> own;  // The port's address, or for the wildcard all of the host's.
  uint32_t pack_bytes = 0;      // What loopback carries, which they all cross.
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_HERE_H_
