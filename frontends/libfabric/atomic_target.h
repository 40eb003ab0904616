// Carries out a peer's atomic on the memory that the program has registered.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_ATOMIC_TARGET_H_
#define MPRUD_FRONTENDS_LIBFABRIC_ATOMIC_TARGET_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "frontends/libfabric/protocol.h"
#include "frontends/libfabric/region_table.h"

namespace mprud::fabric {

struct AtomicOutcome {
  int error = 0;                 // An FI_* code.
  std::vector<std::byte> found;  // If that was asked for.
};

// For a kAtomic. Nothing if the peer has broken the protocol.
std::optional<AtomicOutcome> CarryOut(const RegionTable& regions, const Header& header,
                                      std::span<const std::byte> body);

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_ATOMIC_TARGET_H_
