// The ranges of memory that peers' one-sided operations are using, or waiting for.
//
// A slot posted for one write can catch any chunk, so nothing else may read or write its range
// until that write is done. Reads share. A claim is granted when no older one conflicts with it, so
// none starves, and none that is granted ever waits for another.

#ifndef MPRUD_CORE_TRANSPORT_CLAIMS_H_
#define MPRUD_CORE_TRANSPORT_CLAIMS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

namespace mprud {

struct Operation;

struct Claim {
  uintptr_t begin;  // Addresses, so that two regions over one memory exclude each other too.
  uintptr_t end;
  uint64_t serial;
  uint64_t key;  // Of the exposure.
  Operation* operation;
  uint32_t connection;
  bool is_exclusive;
  bool is_held;
  bool is_granted;
};

class Claims {
 public:
  explicit Claims(uint32_t capacity) {
    by_begin_.reserve(capacity);
    woken_.reserve(capacity);
  }

  // The caller has filled in the range, the key, the operation, the connection and is_exclusive.
  void Add(Claim& claim);

  // Afterwards it counts as granted.
  void Release(Claim& claim);

  // Any claim under that key, or null.
  Claim* FindUnder(uint64_t key) const;

  // Connections whose claims have been granted after a wait. The caller clears it.
  std::vector<uint32_t>& woken() { return woken_; }
  bool has_woken() const { return !woken_.empty(); }

 private:
  using Iterator = std::vector<Claim*>::const_iterator;

  Iterator FirstThatMayOverlap(const Claim& claim) const;
  bool MustWait(const Claim& claim) const;

  std::vector<Claim*> by_begin_;
  std::vector<uint32_t> woken_;
  uintptr_t longest_ = 0;  // Since there were last none.
  uint64_t serial_ = 0;
  uint32_t waiting_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_CLAIMS_H_
