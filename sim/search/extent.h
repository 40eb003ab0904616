// How large a random scenario may grow. Most are small, since a fault's first moments are the ones
// that find bugs; the few large ones reach what takes many paths, flows or packets.

#ifndef MPRUD_SIM_SEARCH_EXTENT_H_
#define MPRUD_SIM_SEARCH_EXTENT_H_

#include <chrono>
#include <cstdint>

#include "core/base/units.h"
#include "core/wire/format.h"
#include "sim/search/dice.h"

namespace mprud::sim {

struct Extent {
  uint64_t datagrams;  // Of the whole workload, before any is sent again.
  uint32_t flows;
  uint32_t paths;
  Duration longest_fault;
  bool has_full_pools;  // The endpoint's defaults, which take longer to set up than a small run.
};

inline Extent DrawExtent(Dice& dice) {
  using std::chrono::microseconds;
  if (dice.OneIn(100)) {
    return {dice.Scale(512, 4095), 20, wire::kMaxPaths, microseconds(8000), true};
  }
  if (dice.OneIn(16)) return {dice.Scale(128, 1023), 8, 16, microseconds(3000), dice.OneIn(2)};
  return {dice.Scale(16, 127), 4, 4, microseconds(500), false};
}

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SEARCH_EXTENT_H_
