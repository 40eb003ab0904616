// The datagrams of endpoints that have a key; docs/security.md tells how they are used.
//
// Each is a SealHeader, the encrypted datagram of format.h, and a trailer that depends on its kind.
// The header and the trailer are authenticated but not encrypted. The core only has to recognise a
// request of this form, so that an endpoint without a key can refuse it.

#ifndef MPRUD_CORE_WIRE_SEALED_H_
#define MPRUD_CORE_WIRE_SEALED_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/verbs/address.h"
#include "core/wire/format.h"

namespace mprud::wire {

using Block = std::array<uint8_t, 16>;

// It lies where a Header has its version, and is never one.
enum class SealKind : uint8_t {
  kPlain = 0x80,  // No trailer.
  kAsking,        // A Probe, Ping or Close. The trailer is the sender's shared queue.
  kHello,         // A Connect. The trailer is a Hello.
  kWelcome,       // Whatever a listener sends until it is heard. The trailer is a Welcome.
  kChallenge,     // Only a Cookie follows, and the counter is that of the Hello.
  kUnknown,       // Nothing follows. The id is one that the sender does not know.
};

struct SealHeader {
  static constexpr uint8_t kMark = 0x80;
  static constexpr uint64_t kCounters = uint64_t{1} << 48;

  static constexpr SealHeader Of(SealKind kind, uint32_t path, uint64_t counter, uint64_t id) {
    return {static_cast<uint8_t>(kMark | path), kind, static_cast<uint16_t>(counter >> 32),
            static_cast<uint32_t>(counter), id};
  }
  constexpr uint32_t path() const { return marked_path & (kMaxPaths - 1); }
  constexpr uint64_t counter() const { return uint64_t{counter_high} << 32 | counter_low; }

  uint8_t marked_path;  // With kMark, so that it is never a Type. On a lane the path is zero.
  SealKind kind;
  uint16_t counter_high;
  uint32_t counter_low;
  uint64_t id;  // The front of the receiver's salt; in a Hello, of the sender's.
  Block tag{};
};

inline constexpr uint32_t kSealBytes = sizeof(SealHeader);

// A listener's word that it was running when it heard a request.
struct Cookie {
  uint64_t serial;  // Zero for none.
  Block tag;
};

struct Welcome {
  Block salt;
  Block place;  // Stands for the sender's address, and is the same after a restart there.
  uint32_t shared_queue;
};

struct Hello {
  Cookie cookie;
  Block salt;
  Block place;

  // Where it was sent. No other endpoint takes it.
  verbs::Gid asked;
  uint32_t asked_lid;
  uint32_t asked_queue;

  // Wildcards, or the ends of another path, for a challenge that cannot come back over this one.
  verbs::Gid from;
  verbs::Gid to;
  uint32_t to_queue;
  uint32_t to_lid;

  uint32_t is_urgent;
  uint32_t shared_queue;
};

// A listener that cannot open a Hello sends a Reject in the clear, with the id as index and token.
inline std::optional<Origin> OriginOfHello(Bytes datagram) {
  const std::optional<SealHeader> header = Take<SealHeader>(datagram);
  if (!header || header->kind != SealKind::kHello || datagram.size() < sizeof(Hello)) {
    return std::nullopt;
  }
  datagram = datagram.last(sizeof(uint32_t));
  return Origin{static_cast<uint32_t>(header->id), static_cast<uint32_t>(header->id >> 32),
                Take<uint32_t>(datagram).value_or(0)};
}

}  // namespace mprud::wire

#endif  // MPRUD_CORE_WIRE_SEALED_H_
