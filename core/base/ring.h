// A queue of fixed capacity whose items can also be read by position.

#ifndef MPRUD_CORE_BASE_RING_H_
#define MPRUD_CORE_BASE_RING_H_

#include <array>
#include <bit>
#include <cassert>
#include <cstdint>

#include "core/base/on_demand.h"

namespace mprud {

template <typename T, uint32_t kCapacity>
class Ring {
  static_assert(std::has_single_bit(kCapacity));

 public:
  // Allocates, so that Push() will not.
  void Reserve() { items_.Make(); }

  uint32_t size() const { return tail_ - head_; }
  bool empty() const { return head_ == tail_; }
  bool full() const { return size() == kCapacity; }

  // Counted from the front.
  const T& operator[](uint32_t position) const {
    assert(position < size());
    return (*items_.get())[(head_ + position) % kCapacity];
  }
  T& operator[](uint32_t position) {
    assert(position < size());
    return (*items_.get())[(head_ + position) % kCapacity];
  }
  const T& front() const { return (*this)[0]; }

  void Push(const T& item) {
    assert(!full());
    items_.Make()[tail_++ % kCapacity] = item;
  }
  void Pop() {
    assert(!empty());
    ++head_;
  }

 private:
  uint32_t head_ = 0;
  uint32_t tail_ = 0;
  OnDemand<std::array<T, kCapacity>> items_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_RING_H_
