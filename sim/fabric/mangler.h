// An attacker on the path, who has no key. It records what any host is sent, and where a `mangle`
// fault strikes, it changes a datagram or sends others along with it.

#ifndef MPRUD_SIM_FABRIC_MANGLER_H_
#define MPRUD_SIM_FABRIC_MANGLER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/random.h"
#include "sim/nic/datagram.h"

namespace mprud::sim {

class Mangler {
 public:
  explicit Mangler(uint64_t seed) : random_(seed) {}

  // It keeps the first few, which open connections, and a changing sample of the rest.
  void Record(const Datagram& datagram);

  // Changes the datagram, or else returns another that is to arrive just before it.
  std::optional<Datagram> Strike(Datagram& datagram);

 private:
  void Alter(Datagram& datagram);
  Datagram Replay(const Datagram& like);

  Random random_;
  std::vector<Datagram> recorded_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_MANGLER_H_
