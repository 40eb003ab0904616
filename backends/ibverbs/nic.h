// One opened RDMA device, and what it says of its ports and their GID tables.

#ifndef MPRUD_BACKENDS_IBVERBS_NIC_H_
#define MPRUD_BACKENDS_IBVERBS_NIC_H_

#include <infiniband/verbs.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backends/ibverbs/driver.h"
#include "backends/ibverbs/owned.h"
#include "backends/ibverbs/system.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/verbs/address.h"

namespace mprud::ibverbs {

struct GidEntry {
  verbs::Gid gid{};
  uint32_t index = 0;
  uint32_t type = 0;       // An ibv_gid_type.
  uint32_t interface = 0;  // The index of its network interface, on RoCE.
};

struct PortState {
  uint8_t number = 0;  // Counted from 1.
  ibv_port_state state = IBV_PORT_DOWN;
  bool is_infiniband = false;
  uint16_t lid = 0;
  uint32_t mtu = 0;
  uint32_t max_mtu = 0;
  Rate rate;
  std::vector<GidEntry> gids;

  bool active() const { return state == IBV_PORT_ACTIVE || state == IBV_PORT_ACTIVE_DEFER; }
};

struct Nic {
  // Refuses a device that lacks what the transport needs. The message does not name the device.
  static Result<std::shared_ptr<Nic>> Open(ibv_device& device, const System& system);

  // Slow. The message does not name the device.
  Result<std::vector<PortState>> ReadPorts() const;

  // For a call that failed with that errno.
  Error Refusal(std::string_view what, int error) const;

  std::string name;
  ibv_device_attr limits{};
  Driver driver;
  const System* system = nullptr;
  Owned<ibv_context> context;
  Owned<ibv_pd> domain;
  Owned<ibv_comp_channel> channel;  // Only in event mode.
  uint32_t index = 0;               // Among the NICs of its device.

  // It has failed for good. What is made on it from then on exists in software alone.
  std::atomic<bool> dead = false;
};

std::string ErrnoText(int error);

// What to do about a call of libibverbs that failed with that errno.
std::string AdviseOn(int error);

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_NIC_H_
