// The orders in which a group's ranks form rings.
//
// One ring leaves a server by one NIC, and would leave the others idle. So where every server has
// the same number of ranks there are as many rings, each with a part of the data, as in NCCL. Each
// leaves a server by another NIC, and enters the next on the same rail.

#ifndef MPRUD_SIM_COLLECTIVE_RINGS_H_
#define MPRUD_SIM_COLLECTIVE_RINGS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace mprud::sim {

using Ring = std::vector<uint32_t>;  // Ranks.

// `servers` is by rank, and has nothing for one that is in none or is not to be moved.
std::vector<Ring> MakeRings(std::span<const std::optional<uint32_t>> servers);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_COLLECTIVE_RINGS_H_
