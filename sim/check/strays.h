// Finds the bytes of a buffer that have no business there, at any moment of a transfer.
//
// A NIC may put a datagram in the wrong place, and the watch over it judges that as it happens. The
// CPU knows where bytes belong. So every other byte holds its old value or its new one, and
// anything else, such as a byte of another connection, is a stray.

#ifndef MPRUD_SIM_CHECK_STRAYS_H_
#define MPRUD_SIM_CHECK_STRAYS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "sim/check/buffer_ring.h"
#include "sim/check/findings.h"
#include "sim/measure/content.h"
#include "sim/nic/byte_ranges.h"

namespace mprud::sim {

// A larger buffer is searched only when its operation fails.
inline constexpr uint64_t kMostScannedBytes = 8 << 20;

// A message that may have been put into some bytes, wholly or in part.
struct Layer {
  const Content* content = nullptr;  // Null for kPoison.
  uint64_t message = 0;
  uint64_t offset = 0;                    // In the message, of the first of the bytes.
  const ByteRanges* misplaced = nullptr;  // Where in the message's range the NIC has put others.
};

// How many of `bytes` none of the layers accounts for.
uint64_t CountStrays(std::span<const Layer> layers, std::span<const std::byte> bytes);

// For a buffer in which a message may arrive. Objects to any change past the message's end, and to
// any at all if the message must not take effect.
void CheckUntouched(const Buffer& sink, Findings& findings);

// The same, and objects to strays. Returns how many bytes it has looked at.
uint64_t CheckForStrays(const Content& content, const Buffer& sink, Findings& findings);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_STRAYS_H_
