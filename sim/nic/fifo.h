// A first-in, first-out queue that takes no memory until it is used, and none for each item once
// it has grown. A large simulation has hundreds of thousands of queues, nearly all of them empty.

#ifndef MPRUD_SIM_NIC_FIFO_H_
#define MPRUD_SIM_NIC_FIFO_H_

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace mprud::sim {

template <typename T>
class Fifo {
 public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

  // Index 0 is the oldest item.
  const T& operator[](size_t index) const { return ring_[Place(index)]; }
  T& operator[](size_t index) { return ring_[Place(index)]; }

  void Push(T item) {
    if (size_ == capacity_) Grow();
    ring_[Place(size_++)] = std::move(item);
  }

  // The queue must not be empty.
  T Pop() {
    --size_;
    return std::move(ring_[std::exchange(head_, Place(1))]);
  }

  // Takes back the item pushed last. The queue must not be empty.
  T PopNewest() { return std::move(ring_[Place(--size_)]); }

 private:
  size_t Place(size_t index) const { return (head_ + index) & (capacity_ - 1); }

  void Grow() {
    std::rotate(ring_.begin(), ring_.begin() + static_cast<std::ptrdiff_t>(head_), ring_.end());
    head_ = 0;
    capacity_ = std::max<size_t>(4, 2 * capacity_);
    ring_.resize(capacity_);
  }

  std::vector<T> ring_;
  size_t capacity_ = 0;  // Zero or a power of two.
  size_t head_ = 0;
  size_t size_ = 0;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_FIFO_H_
