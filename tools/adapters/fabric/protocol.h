// What two endpoints of the provider say to each other, inside MPRUD's messages. Little-endian.
//
// A short message travels with its header, and is copied if no receive awaits it. A long one is
// offered; once it meets a receive, the receiver reads it straight into that and says so.
//
// Messages that travel whole spend their connection's credit, which the receiver renews as they
// arrive. If it is keeping too many, it says kHold instead. The sender then offers short messages
// too, so that they can still be matched in any order while their bytes stay with the sender.

#ifndef MPRUD_TOOLS_ADAPTERS_FABRIC_PROTOCOL_H_
#define MPRUD_TOOLS_ADAPTERS_FABRIC_PROTOCOL_H_

#include <cstddef>
#include <cstdint>

#include "tools/adapters/fabric/name.h"

namespace mprud::fabric {

inline constexpr uint32_t kProtocolVersion = 1;

// The private data of a connection. One of another version is rejected with kProtocolVersion as the
// private data.
struct Greeting {
  uint32_t version = kProtocolVersion;
  uint32_t to = 0;  // The number of an endpoint in its domain.
  Name from;
};

struct Header {
  enum class Type : uint8_t {
    kWhole = 1,  // The message follows.
    kOffer,      // An Offer follows.
    kTaken,      // `tag` is the offer's ticket, and `data` zero or the FI_* code of a failure.
    kCredit,     // Of `data` bytes.
    kHold,
  };
  static constexpr uint8_t kTagged = 1;
  static constexpr uint8_t kHasData = 2;

  Type type{};
  uint8_t flags = 0;
  uint8_t reserved[6] = {};
  uint64_t tag = 0;
  uint64_t data = 0;
};

struct Offer {
  uint64_t ticket = 0;
  uint64_t length = 0;
  uint64_t key = 0;  // Of a region that holds just the message, from address zero.
};

// The most that MPRUD sends without asking the receiver first.
inline constexpr size_t kSlotBytes = 16384;
inline constexpr size_t kMaxWhole = kSlotBytes - sizeof(Header);

// What a connection starts with. The receiver answers once half is spent, so a sender that cannot
// afford a message always has an answer coming.
inline constexpr size_t kCreditBytes = size_t{256} << 10;

// It covers the receiver's record too, so that empty messages are not free.
constexpr size_t CostOf(size_t length) { return length + 128; }

static_assert(CostOf(kMaxWhole) <= kCreditBytes / 2);

}  // namespace mprud::fabric

#endif  // MPRUD_TOOLS_ADAPTERS_FABRIC_PROTOCOL_H_
