// What the rounds of one side of `perf` share: the plan, and the memory that it needs.

#ifndef MPRUD_TOOLS_PROGRAM_PERF_SIDE_H_
#define MPRUD_TOOLS_PROGRAM_PERF_SIDE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/base/result.h"
#include "tools/program/options.h"
#include "tools/program/session.h"

namespace mprud::tool {

struct PerfSide {
  // Whether it posts the plan's operations, and whether the peer does.
  bool sends() const { return is_client || plan.both_ways || plan.is_ping_pong(); }
  bool receives() const { return !is_client || plan.both_ways || plan.is_ping_pong(); }

  // What a receive must hold, unless a note is larger.
  uint64_t ReceiveSize(uint64_t size) const {
    return receives() && plan.op == PerfOp::kSend ? size : 0;
  }

  // The most messages that the exposed area need hold.
  uint64_t exposed_depth() const;

  PerfPlan plan;
  bool is_client = false;
  std::span<std::byte> send_area;  // The local end of every operation, and so where reads land.
  std::span<std::byte> receive_area;
  mprud_region* region = nullptr;     // Of those two.
  std::span<std::byte> exposed_area;  // Its first byte is the peer's address 0.
  uint64_t key = 0;
};

// Refuses a size that does not suit the operation.
Status CheckPlan(const PerfPlan& plan);

// Cuts the plan's depths to what the endpoint can hold, and makes the areas.
Status Equip(PerfSide& side, Session& session);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_PERF_SIDE_H_
