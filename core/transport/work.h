// What a caller asks of an endpoint: operations, the regions that peers may reach, and the manner
// of a connection.

#ifndef MPRUD_CORE_TRANSPORT_WORK_H_
#define MPRUD_CORE_TRANSPORT_WORK_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/verbs/device.h"

namespace mprud {

// A buffer up to this size is only ever copied, so it needs no region.
inline constexpr uint32_t kMaxUnregistered = 128;

inline constexpr uint32_t kMaxParts = 16;

struct Part {
  std::span<const std::byte> bytes;
  const verbs::MemoryRegion* region = nullptr;
};

struct Work {
  enum class Kind : uint8_t { kSend, kWrite, kRead, kFetchAdd, kCompareSwap };

  // How many of EndpointConfig::operations it takes.
  uint32_t cost() const {
    return static_cast<uint32_t>(std::max<size_t>(parts.size(), 1) * (is_answered() ? 2 : 1));
  }
  bool is_answered() const { return kind != Kind::kSend && kind != Kind::kWrite; }
  bool is_atomic() const { return kind == Kind::kFetchAdd || kind == Kind::kCompareSwap; }

  Kind kind = Kind::kSend;

  // Up to kMaxParts, and for an atomic none. A read needs writable regions. The parts of a write or
  // read lie one after another at the peer, and another connection's operation may come between
  // two.
  std::span<const Part> parts;

  uint64_t key = 0;  // Of the peer's region.
  uint64_t address = 0;
  std::optional<uint32_t> immediate;  // Of a send or a write.
  uint64_t operand = 0;               // To add, or to swap in
  uint64_t expected = 0;              // if this is found.
  uint64_t tag = 0;
};

// Registered memory that peers may reach.
struct Exposure {
  static constexpr uint8_t kRead = 1;
  static constexpr uint8_t kWrite = 2;  // These two need a writable region.
  static constexpr uint8_t kAtomic = 4;

  const verbs::MemoryRegion* region = nullptr;
  uint64_t key = 0;   // Whoever knows it has the rights, so draw it from the system's randomness.
  uint64_t base = 0;  // The address that peers give for the first byte.
  uint8_t rights = 0;

  // Writes are copied in, so that a byte never holds anything but its old value or its new one,
  // unless the owner promises that nobody looks at a write's range until the write is known to have
  // succeeded. The range may then hold other bytes of the same connection until it has.
  bool zero_copy_writes = false;

  // What peers may reach of the region, and what `base` counts from. Empty for all of it.
  std::span<const std::byte> part;
};

struct ConnectionOptions {
  uint8_t priority = 0;          // Below verbs::kPriorities. The connecting side's holds for both.
  bool shares_receives = false;  // With no receive of its own, it takes a shared one.
  uint16_t pool = 0;             // The pool that it takes those from.

  // If either side asks for it: nothing takes effect that was posted behind an operation that
  // fails. All of that ends as kCancelled, and so do the receives of the side that refused.
  bool stops_at_failure = false;

  // These two can be changed later.
  bool patient = false;  // Silence ends it only while a message is under way, or it is closing.
  uint8_t denied = 0;    // Rights, as in Exposure, that the peer has in no region.

  // The owner lets all of a receive's or read's buffer be overwritten, even past the end of its
  // message and even if it fails. Messages then need not wait a round trip for their slots, as long
  // as they fill their buffers or keep to one size.
  bool whole_buffers = false;

  uint64_t tag = 0;  // For kConnected and kClosed.
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_WORK_H_
