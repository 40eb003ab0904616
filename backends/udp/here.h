// The addresses between which a port's datagrams never leave the host.

#ifndef MPRUD_BACKENDS_UDP_HERE_H_
#define MPRUD_BACKENDS_UDP_HERE_H_

#include <algorithm>
#include <vector>

#include "backends/os/interfaces.h"
#include "core/verbs/address.h"

namespace mprud::udp {

struct Here {
  bool Has(const verbs::Gid& gid) const {
    return os::IsLoopback(gid) || std::ranges::find(own, gid) != own.end();
  }

  std::vector<verbs::Gid> own;  // The port's address, or for the wildcard all of the host's.
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_HERE_H_
