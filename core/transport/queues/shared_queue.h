// A port's shared queue: the receiving queue pair that takes all datagrams with a header, for every
// connection.
//
// If a stuck connection could keep its buffers, nobody's reports or probes would get in. So the
// buffers form a ring, and each is posted again as soon as its datagram has been read. Whoever
// needs the bytes for longer copies them.

#ifndef MPRUD_CORE_TRANSPORT_QUEUES_SHARED_QUEUE_H_
#define MPRUD_CORE_TRANSPORT_QUEUES_SHARED_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "core/base/counters.h"
#include "core/base/units.h"
#include "core/placement/buffer_pool.h"
#include "core/transport/queues/receive_id.h"
#include "core/verbs/device.h"
#include "core/wire/format.h"

namespace mprud {

class SharedQueue {
 public:
  static size_t MemoryBytes(uint32_t depth, uint32_t mtu) {
    return depth * BufferPool::Stride(mtu);
  }

  SharedQueue(std::unique_ptr<verbs::QueuePair> queue_pair, uint32_t port, uint32_t mtu,
              std::span<std::byte> memory, uint32_t key, EndpointCounters& counters);

  uint32_t number() const { return number_; }

  // It came out of a reset with another number than the one that peers know.
  bool is_lost() const { return next_try_ == kNever; }

  // The GRH and payload of a completion, good until the next Refill(). Nothing for a failure.
  std::optional<std::span<const std::byte>> Take(const verbs::Completion& completion);

  // What kind of datagram Take() would give, if any.
  std::optional<wire::Type> Peek(const verbs::Completion& completion) const {
    if (completion.id != id_.value() || posted_ == 0 ||
        completion.status != verbs::CompletionStatus::kOk ||
        completion.length <= verbs::kGrhBytes) {
      return std::nullopt;
    }
    return static_cast<wire::Type>(BufferAt(oldest_)[verbs::kGrhBytes]);
  }

  // Posts all free buffers, after a reset if the queue pair has broken.
  void Refill(Time now) {
    if (posted_ < depth_) PostFree(now);
  }
  Time deadline() const { return posted_ < depth_ ? next_try_ : kNever; }

 private:
  std::byte* BufferAt(uint32_t index) const {
    return memory_ + index * stride_ + BufferPool::kHeadroom - verbs::kGrhBytes;
  }
  void PostFree(Time now);

  std::unique_ptr<verbs::QueuePair> queue_pair_;
  EndpointCounters& counters_;
  ReceiveId id_;
  std::byte* memory_;
  size_t stride_;
  uint32_t number_;
  uint32_t key_;
  uint32_t buffer_bytes_;
  uint32_t depth_;
  uint32_t oldest_ = 0;
  uint32_t posted_ = 0;
  bool broken_ = false;
  Time next_try_ = kAtOnce;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_QUEUES_SHARED_QUEUE_H_
