// A collective as messages. It says nothing of time: a message is sent as soon as its bytes are
// ready and those before it on its connection have been, so steps overlap as far as they can.

#ifndef MPRUD_SIM_COLLECTIVE_PLAN_H_
#define MPRUD_SIM_COLLECTIVE_PLAN_H_

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "sim/collective/rings.h"
#include "sim/scenario/job.h"

namespace mprud::sim {

struct Transfer {
  uint64_t offset = 0;  // In the sender's buffer.
  uint64_t bytes = 0;
  // How many ranks' values must have been summed there. With zero, it is of the sender's own input.
  uint32_t needs = 0;
  bool adds = false;  // To what the receiver has, in place of replacing it.
  uint64_t to_offset = offset;
};

// A one-way connection. Two ranks have several where messages must not wait for each other.
struct Channel {
  uint32_t from = 0;
  uint32_t to = 0;
  uint32_t lane = 0;

  friend auto operator<=>(const Channel&, const Channel&) = default;
};

using Plan = std::map<Channel, std::vector<Transfer>>;

// For any algorithm but kSwitch. The root of a broadcast is rank 0.
Plan MakePlan(const Collective& collective, std::span<const Ring> rings, uint64_t slice_bytes);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_COLLECTIVE_PLAN_H_
