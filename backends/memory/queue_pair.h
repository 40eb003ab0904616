// The queue pairs of the in-memory device, and the way of a datagram from one to another. Nothing
// is read or written before every entry of its request has been checked against its key.

#ifndef MPRUD_BACKENDS_MEMORY_QUEUE_PAIR_H_
#define MPRUD_BACKENDS_MEMORY_QUEUE_PAIR_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "backends/memory/network.h"
#include "backends/soft/queues.h"
#include "core/verbs/device.h"

namespace mprud::memory {

class QueuePair;

// What the devices of one network share.
struct Wire {
  Bulk bulk = Bulk::kCopy;
  NetworkCounters counters;
  std::vector<QueuePair*> queue_pairs;  // By number, which is never used twice. Null once gone.
  std::vector<QueuePair*> sending;      // Those with sends to carry out. Has room for all.
  std::map<uint32_t, uint32_t> live;    // Queue pairs, by host.
};

struct AddressHandle final : verbs::AddressHandle {
  uint32_t host = 0;  // The destination's IPv4 address, or zero if it has none.
  // Made once, so its length field always says a whole MTU. The completion has the true length.
  std::array<std::byte, verbs::kGrhBytes> grh{};
};

class QueuePair final : public soft::QueuePair {
 public:
  QueuePair(Wire& wire, const soft::KeyTable& keys, uint32_t host,
            const verbs::QueuePairConfig& config);
  ~QueuePair() override;

  size_t PostSends(std::span<const verbs::SendRequest> requests) override;

  // Carries out the posted sends. The caller takes the queue pair off Wire::sending.
  void Transmit();

 private:
  QueuePair* TargetOf(const verbs::SendRequest& send) const;
  size_t Carry(QueuePair& target);
  void Miscarry(QueuePair* target);
  bool Skips(const verbs::SendEntry& entry) const {
    return skips_bulk_ && !keys().IsWritable(entry.key);
  }
  void Write(const verbs::SendRequest& send, const verbs::ReceiveRequest& receive) const;

  Wire& wire_;
  uint32_t host_;
  bool skips_bulk_;
  bool listed_ = false;  // In Wire::sending.
};

}  // namespace mprud::memory

#endif  // MPRUD_BACKENDS_MEMORY_QUEUE_PAIR_H_
