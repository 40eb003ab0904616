// How large a scenario may be. A header or a pattern is held to these before anything is built
// from it.

#ifndef MPRUD_SIM_SCENARIO_BOUNDS_H_
#define MPRUD_SIM_SCENARIO_BOUNDS_H_

#include <cstdint>

namespace mprud::sim {

inline constexpr uint32_t kMaxScenarioHosts = 16'384;
inline constexpr uint32_t kMaxNics = 16;  // Of one host.
inline constexpr uint32_t kMaxSwitches = 4096;
inline constexpr uint32_t kMaxCables = 131'072;
inline constexpr uint64_t kMaxBufferBytes = uint64_t{1} << 40;
inline constexpr uint32_t kMaxFlows = 500'000;
inline constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 40;
// Of all collectives together, where the repeats of a `count` are left out.
inline constexpr uint64_t kMaxCollectiveMessages = 1 << 24;

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_BOUNDS_H_
