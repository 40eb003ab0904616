// What an endpoint knows of one connection, and all that waits on it.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_LINK_H_
#define MPRUD_FRONTENDS_LIBFABRIC_LINK_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "frontends/libfabric/info.h"
#include "frontends/libfabric/landing.h"
#include "frontends/libfabric/name.h"
#include "frontends/libfabric/protocol.h"
#include "frontends/libfabric/request.h"

namespace mprud::fabric {

struct OpenOffer {
  Buffer buffer;
  Completion completion;
  std::vector<std::byte> copy;  // Of an injected message.
  Window window;
  bool is_long = false;
};

// The bytes that a receiver has asked for.
struct Push {
  uint64_t ticket = 0;
  size_t length = 0;
  size_t sent = 0;
};

struct OpenAtomic {
  Buffer result;
  Completion completion;
};

// A kFound that waits for a slot.
struct Finding {
  Header header;
  std::vector<std::byte> bytes;
};

struct Outbound {
  size_t credit = kCreditBytes;
  size_t notices = kCreditNotices;
  size_t accesses = 0;  // Open reads and writes.
  size_t reads = 0;
  bool is_held = false;
  bool is_stalled = false;                         // It is among those that wait for a slot.
  std::list<Request> backlog;                      // Messages that wait for credit or a slot.
  std::list<Completion> unconfirmed;               // They wait for kDelivered.
  std::unordered_map<uint64_t, OpenOffer> offers;  // By ticket.
  std::list<Push> pushes;
  std::list<OpenAtomic> atomics;
  std::list<Finding> findings;
};

// An offer that is taken up: for a stash if it has one, and otherwise for a receive.
struct Fetch {
  enum class State : uint8_t { kWantsKey, kWantsBytes, kReading };

  Offer offer;
  Landing landing;
  std::shared_ptr<Stash> stash;
  State state = State::kWantsKey;
  size_t copied = 0;
};

// A whole message that comes in parts. If its first has met no receive, it is put together here.
struct Arrival {
  Header header;
  size_t length = 0;
  size_t arrived = 0;
  std::optional<Landing> landing;
  std::vector<std::byte> bytes;
};

struct Inbound {
  size_t owed = 0;  // Credit that is spent, and not renewed.
  size_t notices_owed = 0;
  bool is_holding = false;
  bool is_withheld = false;  // It is among those whose renewal waits.

  // What waits for receives.
  size_t kept_bytes = 0;  // As CostOf() counts.
  size_t kept_messages = 0;
  size_t kept_offers = 0;
  size_t allowance = kQueueSize;    // Of messages, however full the budget is.
  bool has_awaited_offers = false;  // There may be some that are held, and that the sender awaits.
  uint32_t idle_ticks = 0;  // In which the program has waited, and none of these came or went.

  std::optional<Arrival> arrival;
  std::list<Fetch> queued;
  std::unordered_map<uint64_t, Fetch> fetches;  // Under way, by ticket.
};

struct Link {
  bool awaits_peer() const {
    return !out.backlog.empty() || !out.unconfirmed.empty() || !out.offers.empty() ||
           !out.atomics.empty() || !in.fetches.empty() || in.arrival;
  }

  mprud_connection connection = 0;
  Peer peer;
  uint32_t wishes = 0;      // The peer's.
  bool is_patient = true;   // Silence does not end it.
  bool is_heard = false;    // A message has come over it.
  bool is_leaving = false;  // The peer has said kClosing.
  bool is_broken = false;   // The peer has broken the protocol.
  Outbound out;
  Inbound in;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_LINK_H_
