// The queues of the in-memory device, and the way of a datagram from one to another. Nothing is
// read or written before every entry of its request has been checked against its key.

#ifndef MPRUD_BACKENDS_MEMORY_QUEUE_PAIR_H_
#define MPRUD_BACKENDS_MEMORY_QUEUE_PAIR_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/memory/descriptor_ring.h"
#include "backends/memory/key_table.h"
#include "backends/memory/network.h"
#include "core/verbs/device.h"

namespace mprud::memory {

class QueuePair;

// What the devices of one network share.
struct Wire {
  Bulk bulk = Bulk::kCopy;
  NetworkCounters counters;
  std::vector<QueuePair*> queue_pairs;  // By number, which is never used twice. Null once gone.
  std::vector<QueuePair*> sending;      // Those with sends to carry out. Has room for all.
};

struct AddressHandle final : verbs::AddressHandle {
  uint32_t host = 0;  // The destination's IPv4 address, or zero if it has none.
  // Made once, so its length field always says a whole MTU. The completion has the true length.
  std::array<std::byte, verbs::kGrhBytes> grh{};
};

class CompletionQueue final : public verbs::CompletionQueue {
 public:
  CompletionQueue(uint32_t depth, NetworkCounters& counters) : ring_(depth), counters_(counters) {}

  size_t Poll(std::span<verbs::Completion> out) override;

  // The place of the next completion. Filling it in place is cheaper than copying one there.
  verbs::Completion& Append() {
    if (ring_.room() > 0) return ring_.Append();
    ++counters_.completions_lost;
    return lost_;
  }

 private:
  DescriptorRing<verbs::Completion> ring_;
  NetworkCounters& counters_;
  verbs::Completion lost_{};
};

class QueuePair final : public verbs::QueuePair {
 public:
  // The completion queues of `config` must be in-memory ones.
  QueuePair(Wire& wire, const KeyTable& keys, uint32_t host, const verbs::QueuePairConfig& config);
  ~QueuePair() override;

  uint32_t number() const override { return number_; }
  size_t PostSends(std::span<const verbs::SendRequest> requests) override;
  size_t PostReceives(std::span<const verbs::ReceiveRequest> requests) override;
  Status SetQKey(uint32_t q_key) override;
  Status Reset(uint32_t q_key) override;

  // Carries out the posted sends. The caller takes the queue pair off Wire::sending.
  void Transmit();

 private:
  [[gnu::always_inline]] verbs::CompletionStatus Send(const verbs::SendRequest& send);
  [[gnu::always_inline]] void Receive(const verbs::SendRequest& send, uint32_t payload_bytes,
                                      const QueuePair& source);
  bool Skips(const verbs::SendEntry& entry) const {
    return skips_bulk_ && !keys_.IsWritable(entry.key);
  }
  void Write(const verbs::SendRequest& send, const verbs::ReceiveRequest& receive) const;

  // Completes the request that failed, and enters the error state.
  void Fail(CompletionQueue& completions, uint64_t id, verbs::CompletionStatus status);
  void Flush();

  Wire& wire_;
  const KeyTable& keys_;
  CompletionQueue& send_completions_;
  CompletionQueue& receive_completions_;
  DescriptorRing<verbs::SendRequest> sends_;
  DescriptorRing<verbs::ReceiveRequest> receives_;
  size_t unsignalled_ = 0;  // Sent, but they keep their places until a later one completes.
  uint32_t host_;
  uint32_t number_;
  uint32_t q_key_;
  bool skips_bulk_;
  bool listed_ = false;  // In Wire::sending.
  bool in_error_ = false;
};

}  // namespace mprud::memory

#endif  // MPRUD_BACKENDS_MEMORY_QUEUE_PAIR_H_
