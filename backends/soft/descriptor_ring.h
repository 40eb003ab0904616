// A ring of work requests or completions. Its memory is not touched until it is used, so that the
// many deep queues of an idle endpoint cost next to nothing.

#ifndef MPRUD_BACKENDS_SOFT_DESCRIPTOR_RING_H_
#define MPRUD_BACKENDS_SOFT_DESCRIPTOR_RING_H_

#include <algorithm>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace mprud::soft {

template <typename T>
class DescriptorRing {
 public:
  explicit DescriptorRing(uint32_t depth)
      : depth_(depth),
        mask_(std::bit_ceil(depth_) - 1),
        items_(std::make_unique_for_overwrite<T[]>(mask_ + 1)) {}

  bool empty() const { return head_ == tail_; }
  size_t size() const { return tail_ - head_; }
  size_t room() const { return depth_ - size(); }

  // Counted from the oldest.
  const T& operator[](size_t index) const {
    assert(index < size());
    return items_[(head_ + index) & mask_];
  }

  // Adds an item, for the caller to fill in.
  T& Append() {
    assert(room() > 0);
    return items_[tail_++ & mask_];
  }

  // The item stays good until the next Append().
  const T& Pop() {
    assert(!empty());
    return items_[head_++ & mask_];
  }

  // The same for many, at far less cost for each.
  void PopInto(std::span<T> out) {
    assert(out.size() <= size());
    for (size_t count = 0; !out.empty(); out = out.subspan(count), head_ += count) {
      const std::span<T> row = InARow(head_, out.size());
      std::copy_n(row.data(), count = row.size(), out.data());
    }
  }

  // The oldest items, and the places of the next ones, as far as each lie in a row.
  std::span<const T> oldest() const { return InARow(head_, size()); }
  std::span<T> places() { return InARow(tail_, room()); }
  void Drop(size_t count) { head_ += count; }
  void Fill(size_t count) { tail_ += count; }

  void Clear() { head_ = tail_; }

  // If it is empty, the next items go where the last ones went, which is still in the cache.
  void Rewind() {
    if (empty()) head_ = tail_ = 0;
  }

 private:
  std::span<T> InARow(size_t from, size_t most) const {
    return {&items_[from & mask_], std::min(most, mask_ + 1 - (from & mask_))};
  }

  size_t depth_;
  size_t mask_;
  std::unique_ptr<T[]> items_;
  size_t head_ = 0;
  size_t tail_ = 0;
};

}  // namespace mprud::soft

#endif  // MPRUD_BACKENDS_SOFT_DESCRIPTOR_RING_H_
