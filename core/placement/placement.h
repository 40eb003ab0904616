// The ways in which a slot can be posted.

#ifndef MPRUD_CORE_PLACEMENT_PLACEMENT_H_
#define MPRUD_CORE_PLACEMENT_PLACEMENT_H_

#include <cstdint>

namespace mprud {

enum class Placement : uint8_t {
  kAuto,     // kScatter where the device has two scatter entries, otherwise kReverse.
  kReverse,  // One entry from 40 bytes below the chunk, highest chunk first.
  kScatter,  // Two entries: the GRH to scratch, the payload to the chunk.
  kCopy,     // A bounce buffer.
};

}  // namespace mprud

#endif  // MPRUD_CORE_PLACEMENT_PLACEMENT_H_
