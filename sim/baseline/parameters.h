// The baselines' settings. Each is a published default; docs/baselines.md gives the sources.

#ifndef MPRUD_SIM_BASELINE_PARAMETERS_H_
#define MPRUD_SIM_BASELINE_PARAMETERS_H_

#include <chrono>
#include <cstdint>

#include "core/base/units.h"

namespace mprud::sim::rc {

inline constexpr Duration kAckTimeout(4096 << 14);  // timeout = 14: 67 ms.
inline constexpr uint32_t kRetryCount = 7;
inline constexpr Duration kRnrDelay = std::chrono::microseconds(640);  // min_rnr_timer = 12.
inline constexpr uint32_t kPacketsPerAck = 64;
inline constexpr Duration kNakInterval = std::chrono::microseconds(500);

// The most queue pairs of a striped connection, where they are not pinned to paths.
inline constexpr uint32_t kMaxStripes = 16;

// Selective repeat. The timeout is a power of two times NVIDIA's least, and doubles each time it
// expires. The rest are guesses, since NVIDIA does not publish how its NICs find a loss.
inline constexpr Duration kLeastTimeout = std::chrono::microseconds(4);
inline constexpr Duration kFirstTimeout = 256 * kLeastTimeout;  // Before any round trip is known.
inline constexpr uint32_t kPacketsPerSelectiveAck = 8;          // While there is a gap.

// DCQCN, with the timers of its paper. The shorter ones of later NICs do far worse here.
inline constexpr Duration kCnpInterval = std::chrono::microseconds(50);
inline constexpr Duration kCutInterval = std::chrono::microseconds(50);
inline constexpr Duration kAlphaInterval = std::chrono::microseconds(50);
inline constexpr double kAlphaGain = 1.0 / 256;
inline constexpr Duration kIncreaseInterval = std::chrono::microseconds(55);
inline constexpr uint64_t kIncreaseBytes = uint64_t{32767} * 64;
inline constexpr uint32_t kFastRecoverySteps = 1;

// As shares of the line rate.
inline constexpr double kAdditiveStep = 5.0 / 25'000;
inline constexpr double kHyperStep = 50.0 / 25'000;
inline constexpr double kMinRate = 100.0 / 100'000;

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_PARAMETERS_H_
