// The endpoint's spare buffers, each the size of a datagram, shared by all connections.
//
// They hold datagrams that came before their place was ready, and take the chunks that may not land
// in a caller's buffer. A message whose receive is late can keep its buffers for good, and that
// must not stop the repair of another's chunk. So each of the three uses has a quota.
//
// A queued copy may still use a buffer that is given back. It counts as free, and is handed out
// only after that copy.

#ifndef MPRUD_CORE_PLACEMENT_BUFFER_POOL_H_
#define MPRUD_CORE_PLACEMENT_BUFFER_POOL_H_

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/base/fifo.h"
#include "core/base/pool.h"
#include "core/placement/copier.h"
#include "core/placement/memory.h"
#include "core/verbs/address.h"

namespace mprud {

struct Buffer {
  Buffer* next;
  std::byte* data;  // Has room for a GRH in front of it.

  // What is parked here.
  uint64_t name;
  uint32_t offset;
  uint32_t length;

  Copier::Ticket ticket;  // Once it has been given back.
};

class BufferPool {
 public:
  enum Use : uint8_t { kParkedSegment, kParkedChunk, kBounce };

  // Payloads begin on a cache line, if the memory does.
  static constexpr size_t kHeadroom = 64;
  static constexpr size_t Stride(uint32_t mtu) { return kHeadroom + (size_t{mtu} + 63) / 64 * 64; }

  // `memory` is a whole number of strides, in the region that `key` names.
  BufferPool(std::span<std::byte> memory, uint32_t key, uint32_t mtu, Copier& copier)
      : copier_(copier),
        memory_(memory.data()),
        stride_(Stride(mtu)),
        key_(key),
        buffers_(static_cast<uint32_t>(memory.size() / stride_)),
        quota_left_{(capacity() + 1) / 2, capacity(), capacity() - capacity() / 4} {}

  uint32_t key() const { return key_; }
  Memory PayloadOf(const Buffer& buffer) const { return Memory(buffer.data, key_); }
  uint32_t capacity() const { return buffers_.capacity(); }
  uint32_t in_use() const { return buffers_.in_use() - draining_count_; }
  uint32_t available(Use use) const {
    return std::min(quota_left_[use], buffers_.available() + draining_count_);
  }

  Buffer* Take(Use use) {
    assert(available(use) > 0);
    --quota_left_[use];
    if (draining_count_ > 0 &&
        (buffers_.available() == 0 || copier_.HasPassed(draining_.front()->ticket))) {
      copier_.Await(draining_.front()->ticket);
      --draining_count_;
      return draining_.Pop();
    }
    Buffer* buffer = buffers_.Take();
    buffer->data = memory_ + buffers_.IndexOf(buffer) * stride_ + kHeadroom;
    return buffer;
  }

  void Give(Use use, Buffer* buffer) {
    ++quota_left_[use];
    if (copier_.HasPassed(copier_.latest())) return buffers_.Give(buffer);
    buffer->ticket = copier_.latest();
    draining_.Push(buffer);
    ++draining_count_;
  }

 private:
  static_assert(kHeadroom >= verbs::kGrhBytes);

  Copier& copier_;
  std::byte* memory_;
  size_t stride_;
  uint32_t key_;
  Pool<Buffer> buffers_;
  std::array<uint32_t, 3> quota_left_;
  Fifo<Buffer> draining_;
  uint32_t draining_count_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PLACEMENT_BUFFER_POOL_H_
