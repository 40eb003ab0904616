// The ports that the core sees, each a part of one physical port. Their GIDs never change, but
// where a GID stands in its table does, and it may be missing for a while.

#ifndef MPRUD_BACKENDS_IBVERBS_PORTS_H_
#define MPRUD_BACKENDS_IBVERBS_PORTS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backends/ibverbs/choice.h"
#include "backends/ibverbs/nic.h"
#include "core/verbs/device.h"

namespace mprud::ibverbs {

struct Port {
  struct Source {
    GidEntry entry;  // As last seen.
    uint8_t prefix_bits = 128;
    bool present = true;
  };

  // Null if the GID is not one of the port's.
  const Source* Find(const verbs::Gid& gid) const;

  // Where the NIC pays a flow label no heed, only another address gives another route. These are
  // the sources that may stand in for `own`, itself first: those of its interface and subnet.
  std::vector<const Source*> StandIns(const Source& own) const;

  // Takes in a new reading, and returns the GIDs whose address handles no longer hold.
  std::vector<verbs::Gid> Update(const PortState& state);

  // Whether anything can be sent from it.
  bool up() const;

  Nic* nic = nullptr;
  uint8_t number = 0;
  bool is_infiniband = false;
  bool active = false;
  uint16_t lid = 0;
  uint32_t mtu = 0;
  Rate rate;
  uint32_t link_mtu = 0;  // As last seen. It falls below `mtu` if the interface's is lowered.
  std::vector<Source> sources;
};

// One port for each physical port. The core lets ports take turns when it lists their addresses;
// if `keep_order` and that would not give the order of `choices`, one port for each choice.
std::vector<Port> LayOutPorts(std::span<const Choice> choices, bool keep_order);

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_PORTS_H_
