// Datagrams of one connection that have arrived before their place was ready, in order.
//
// Dropping one would cost a round trip, so it is copied to a spare buffer until its turn. One stuck
// connection must not take all of those. So each may have a quarter of the pool, and never more
// than it leaves free.

#ifndef MPRUD_CORE_PLACEMENT_PARKING_H_
#define MPRUD_CORE_PLACEMENT_PARKING_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/base/fifo.h"
#include "core/placement/buffer_pool.h"
#include "core/placement/copier.h"

namespace mprud {

class Parking {
 public:
  Parking(BufferPool& pool, Copier& copier, BufferPool::Use use)
      : pool_(pool), copier_(copier), use_(use), quota_((pool.capacity() + 3) / 4) {}
  Parking(const Parking&) = delete;
  Parking& operator=(const Parking&) = delete;
  ~Parking() { Clear(); }

  Copier& copier() const { return copier_; }
  bool empty() const { return size_ == 0; }
  uint32_t size() const { return size_; }
  uint32_t room() const {
    const uint32_t free = pool_.available(use_);
    return free > size_ ? std::min(quota_ - size_, (free - size_ + 1) / 2) : 0;
  }

  // False if there is no room.
  bool Park(uint64_t name, uint32_t offset, Memory from, size_t bytes);

  // The same, but the caller fills the buffer. Null if there is no room.
  const Buffer* Reserve(uint64_t name, uint32_t offset, size_t bytes);

  // Calls `use(buffer)` for each datagram parked under `name`, and frees it.
  template <typename Use>
  void Collect(uint64_t name, const Use& use) {
    Buffer* previous = Before(name);
    for (Buffer* buffer = After(previous); buffer != nullptr && buffer->name == name;
         buffer = After(previous)) {
      use(*buffer);
      Free(parked_.RemoveAfter(previous));
    }
  }

  const Buffer& lowest() const { return *parked_.front(); }
  void FreeLowest() { Free(parked_.Pop()); }

  void Clear();

 private:
  // The last buffer with a lower name, or null.
  Buffer* Before(uint64_t name) const;
  Buffer* After(Buffer* previous) const {
    return previous != nullptr ? previous->next : parked_.front();
  }
  void Free(Buffer* buffer);

  BufferPool& pool_;
  Copier& copier_;
  BufferPool::Use use_;
  uint32_t quota_;
  uint32_t size_ = 0;
  Fifo<Buffer> parked_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PLACEMENT_PARKING_H_
