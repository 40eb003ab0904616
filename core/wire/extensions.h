// What a handshake says beyond its fixed Terms.
//
// A feature that only some connections use should not cost a new version of the wire format. So an
// offer and an Accept can carry a list of extensions, each a kind, a length and that many bytes. A
// peer passes over a kind that it does not know, unless the kind's top bit says that it is
// required. Then the connection is refused, as for another version.

#ifndef MPRUD_CORE_WIRE_EXTENSIONS_H_
#define MPRUD_CORE_WIRE_EXTENSIONS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/wire/format.h"

namespace mprud::wire {

// So that an Accept fits the smallest MTU.
inline constexpr size_t kMaxExtensionBytes =
    kMinMtu - sizeof(Header) - sizeof(Accept) - kMaxPrivateData;

inline constexpr uint32_t kMaxChunkMargin = 64;

// A default takes no room on the wire.
struct Extensions {
  friend bool operator==(const Extensions&, const Extensions&) = default;

  uint8_t chunk_margin = 0;  // How much shorter than the MTU a chunk must be. The larger holds.
  bool requires_unknown = false;
};

std::vector<std::byte> EncodeExtensions(const Extensions& extensions);

// Reads those that `terms` announces off the front of `bytes`. Nothing if they make no sense.
std::optional<Extensions> TakeExtensions(const Terms& terms, Bytes& bytes);

}  // namespace mprud::wire

#endif  // MPRUD_CORE_WIRE_EXTENSIONS_H_
