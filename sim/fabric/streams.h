// The fabric's randomness. Each use in each place has a stream of its own, drawn from the
// scenario's seed, so a draw in one place never changes those of another.

#ifndef MPRUD_SIM_FABRIC_STREAMS_H_
#define MPRUD_SIM_FABRIC_STREAMS_H_

#include <cstdint>

#include "core/base/random.h"

namespace mprud::sim {

enum class Stream : uint8_t { kGrhRubbish, kHashSalt, kSpray, kEcn, kFault, kMangler };

// `place` is the node or link, and `instance` tells apart several streams of one use there.
constexpr uint64_t StreamSeed(uint64_t seed, Stream use, uint32_t place, uint64_t instance = 0) {
  const uint64_t name = uint64_t{place} << 8 | static_cast<uint8_t>(use);
  return Mix(Mix(Random(seed).Next() + name) + instance);
}

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_STREAMS_H_
