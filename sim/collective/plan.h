// A collective as messages. It says nothing of time: a message is sent as soon as its bytes are
// ready, its turn has come, and those before it on its connection have been sent. So steps
// overlap as far as they can.

#ifndef MPRUD_SIM_COLLECTIVE_PLAN_H_
#define MPRUD_SIM_COLLECTIVE_PLAN_H_

#include <cstdint>
#include <map>
#include <span>
#include <tuple>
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
  // The bytes that each end must have been given first. That keeps the ranks in step where several
  // send to one, which would otherwise be an incast.
  uint64_t sender_has = 0;
  uint64_t receiver_has = 0;
};

// A one-way connection. Two ranks have several where messages must not wait for each other.
struct Channel {
  uint32_t from = 0;
  uint32_t to = 0;
  uint32_t lane = 0;

  // Each rank begins with the one after it, so that they do not all begin with the same.
  friend bool operator<(const Channel& one, const Channel& other) {
    return std::tuple(one.from, one.to - one.from, one.lane) <
           std::tuple(other.from, other.to - other.from, other.lane);
  }
};

using Plan = std::map<Channel, std::vector<Transfer>>;

struct Slicing {
  uint64_t most_bytes = 0;
  // What a rank can send while one packet travels to another. Trees and chains are cut by it.
  uint64_t route_bytes = 0;
};

// For any algorithm but kSwitch. The root of a broadcast is rank 0.
Plan MakePlan(const Collective& collective, std::span<const Ring> rings, Slicing slicing);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_COLLECTIVE_PLAN_H_
