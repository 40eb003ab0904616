// The ports that a user's options allow, each on its opened NIC. A device that cannot serve is
// left out with a finding, and never stands in the way of the others.

#ifndef MPRUD_BACKENDS_IBVERBS_INVENTORY_H_
#define MPRUD_BACKENDS_IBVERBS_INVENTORY_H_

#include <memory>
#include <string>
#include <vector>

#include "backends/ibverbs/nic.h"
#include "backends/os/device.h"
#include "core/base/result.h"

namespace mprud::ibverbs {

struct FoundPort {
  std::shared_ptr<Nic> nic;
  PortState state;

  std::string name() const { return nic->name + ":" + std::to_string(state.number); }
};

struct Inventory {
  static Inventory Take(const os::DeviceOptions& options, const System& system);

  // Notes a problem that leaves nothing to open.
  void Refuse(Code code, const std::string& subject, const std::string& fact,
              const std::string& advice);

  std::vector<FoundPort> ports;
  std::vector<os::Finding> findings;
  Status status;  // The first refusal.
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_INVENTORY_H_
