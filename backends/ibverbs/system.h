// What the backend asks of the host beside the calls that every libibverbs has. Any thread may
// ask, and every answer is slow.

#ifndef MPRUD_BACKENDS_IBVERBS_SYSTEM_H_
#define MPRUD_BACKENDS_IBVERBS_SYSTEM_H_

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <string>

#include "backends/ibverbs/neighbour.h"
#include "core/base/units.h"

namespace mprud::ibverbs {

class System {
 public:
  static const System& OfHost();

  System() = default;
  System(const System&) = delete;
  System& operator=(const System&) = delete;
  virtual ~System() = default;

  // What the port can carry, with all members of a bond. Zero unless the library and driver say.
  virtual Rate QueryPortRate(ibv_context& context, uint8_t port) const = 0;

  // The number in a file such as "speed" of the network interface with that index.
  virtual std::optional<int64_t> ReadInterface(uint32_t index, const std::string& file) const = 0;

  virtual Neighbour FindNeighbour(const Hop& hop) const = 0;
  virtual bool CallNeighbour(const Hop& hop) const = 0;
};

// From an interface's folder in sysfs or, for a VLAN or bond that lacks the file, from one below.
std::optional<int64_t> ReadInterfaceFile(const std::string& folder, const std::string& file);

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_SYSTEM_H_
