// The ranges of memory that peers' one-sided operations are using, or waiting for.
//
// The chunks of a write arrive in any order, so two writes to one range would mix, and a read could
// see half of one. Each operation therefore claims its range first. Reads share, and writes and
// atomics do not. A claim is granted when no older one conflicts with it, so none starves. One that
// waits is linked to a claim in its way, so a release looks only at those.

#ifndef MPRUD_CORE_TRANSPORT_CLAIMS_H_
#define MPRUD_CORE_TRANSPORT_CLAIMS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/transport/peer.h"

namespace mprud {

struct Operation;

// A connection, as the holder of claims.
struct Claimant {
  // Whether it may be what another connection waits for.
  bool is_in_the_way() const { return obstructing > 0 && granted > 0; }

  Peer& peer;
  uint32_t connection;
  bool is_fenced = false;  // Its writes land one after the other, so need not wait for each other.
  uint32_t granted = 0;
  uint32_t obstructing = 0;  // Claims of other connections that are linked to one of its own.
};

struct Claim {
  uintptr_t begin;  // Addresses, so that two regions over one memory exclude each other too.
  uintptr_t end;
  uint64_t serial;
  Operation* operation;
  Claimant* claimant;
  Claim* blocker;  // What it waits for.
  Claim* first_waiter;
  Claim* next_waiter;
  Claim** link;  // What points to it among the waiters.
  bool is_exclusive;
  bool is_held;
  bool is_granted;
  bool is_yielded;  // It is in nobody's way, and its operation leaves the range alone.
};

class Claims {
 public:
  explicit Claims(uint32_t capacity) {
    by_begin_.reserve(capacity);
    woken_.reserve(2 * size_t{capacity});
  }

  // The caller has filled in the range, the operation, the claimant and is_exclusive.
  void Add(Claim& claim);

  // Afterwards it counts as granted.
  void Release(Claim& claim);

  // Lets others pass a claim that is held.
  void Yield(Claim& claim);

  // In the order of their addresses, and good until the next Add() or Release().
  const std::vector<Claim*>& all() const { return by_begin_; }

  // Connections whose claims have been granted after a wait, or have come to be in the way. The
  // caller clears it.
  std::vector<uint32_t>& woken() { return woken_; }
  bool has_woken() const { return !woken_.empty(); }

 private:
  Claim* FindBlocker(const Claim& claim) const;
  void WaitOrGrant(Claim& claim);
  void StepAside(Claim& claim);
  static void Unlink(Claim& claim);

  std::vector<Claim*> by_begin_;  // And among equals, by serial.
  std::vector<uint32_t> woken_;
  uintptr_t longest_ = 0;  // Since there were last none.
  uint64_t serial_ = 0;
  uint32_t exclusive_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_CLAIMS_H_
