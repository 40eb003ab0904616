// What two endpoints of the provider say to each other, inside MPRUD's messages. Little-endian.
//
// A short message travels with its header, and is copied if no receive awaits it. A long one is
// offered; once it meets a receive, the receiver reads it straight into that and says so. An offer
// may leave out the key, so that nothing is registered until then. Where registering costs more
// than copying, or fails, the receiver asks for the bytes instead.
//
// Messages and offers spend their connection's credit, which the receiver renews as they arrive. If
// it is keeping too many, it renews with kHold. The sender then offers short messages too, so that
// they can still be matched in any order while their bytes stay with the sender. Writes with CQ
// data spend a credit of their own, since no message may hold them up.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_PROTOCOL_H_
#define MPRUD_FRONTENDS_LIBFABRIC_PROTOCOL_H_

#include <cstddef>
#include <cstdint>

#include "frontends/libfabric/name.h"

namespace mprud::fabric {

inline constexpr uint32_t kProtocolVersion = 5;

// The private data of a connection. One of another version is rejected with kProtocolVersion as the
// private data.
struct Greeting {
  uint32_t version = kProtocolVersion;
  uint32_t to = 0;  // The number of an endpoint in its domain.
  Name from;
  uint32_t wishes = 0;  // The private data of an acceptance is only these.
};

// Tell with kAccessed of each read and write that has succeeded. MPRUD itself hides them.
inline constexpr uint32_t kWishAccesses = 1;

// In what follows an offer, `tag` is its ticket.
struct Header {
  enum class Type : uint8_t {
    kWhole = 1,  // The message follows, but for `rest` bytes.
    kOffer,      // An Offer follows.
    kTaken,      // `data` is zero, or the FI_* code of a failure.
    kCredit,     // Of `data` bytes.
    kHold,       // Likewise.
    kWantKey,    // Of an offer that had none.
    kKey,        // The Offer follows again. It still has none if the bytes cannot be registered.
    kWantBytes,  // The first `data` of them.
    kPiece,      // The next of those follow.
    kDelivered,  // Of the oldest message that asked for it.
    kNotices,    // Credit for `data` writes with CQ data.
    kClosing,    // The endpoint sends only what it has been given, and cannot wait for receives.
    kAtomic,     // An AtomicOrder follows, then the operands, then what they are compared with.
    kFound,      // Of the oldest atomic. `data` is as in kTaken, and what it fetches follows.
    kPart,       // The next bytes of the rest of a whole message follow.
    kAccessed,   // `data` is FI_REMOTE_READ or FI_REMOTE_WRITE.
  };
  static constexpr uint8_t kTagged = 1;
  static constexpr uint8_t kHasData = 2;
  static constexpr uint8_t kConfirm = 4;      // Of a whole message: answer with kDelivered.
  static constexpr uint8_t kHeld = 8;         // Of an offer: it is one only because of kHold.
  static constexpr uint8_t kUnawaited = 16;   // Its program counts it as sent.
  static constexpr uint8_t kFetches = 32;     // Of an atomic.
  static constexpr uint8_t kCollective = 64;  // It is a step of one.
  static constexpr uint8_t kCopied = 128;     // Of an offer: its sender keeps a copy of the bytes.

  Type type{};
  uint8_t flags = 0;
  uint8_t reserved[2] = {};
  uint32_t rest = 0;
  uint64_t tag = 0;
  uint64_t data = 0;
};

struct Offer {
  uint64_t ticket = 0;
  uint64_t length = 0;
  uint64_t key = 0;      // Of a region that holds the message, or zero,
  uint64_t address = 0;  // and where in it.
};

struct AtomicOrder {
  uint64_t key = 0;
  uint64_t address = 0;
  uint64_t bytes = 0;
  uint32_t datatype = 0;
  uint32_t op = 0;
};

// The most that MPRUD sends without asking the receiver first.
inline constexpr size_t kSlotBytes = 16384;
inline constexpr size_t kMaxWhole = kSlotBytes - sizeof(Header);

// Where nothing is pinned, up to this size may go whole in parts, which spares two trips.
inline constexpr size_t kMaxInParts = size_t{64} << 10;

inline constexpr size_t kMaxAtomicBytes = 8128;
inline constexpr size_t kMaxOpenAtomics = 256;  // On one connection.

static_assert(sizeof(AtomicOrder) + 2 * kMaxAtomicBytes <= kMaxWhole);

// Keeping a message of up to this size costs about as much as keeping its offer, so it is not held.
inline constexpr size_t kMaxTiny = 104;

// What a connection starts with. The receiver answers once half is spent, so a sender that cannot
// afford a message is always owed an answer.
inline constexpr size_t kCreditBytes = size_t{256} << 10;
inline constexpr size_t kCreditNotices = 4096;

// It covers the receiver's record too, so that offers and empty messages are not free.
constexpr size_t CostOf(size_t length) { return length + 256; }

static_assert(CostOf(kMaxInParts) <= kCreditBytes / 2);

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_PROTOCOL_H_
