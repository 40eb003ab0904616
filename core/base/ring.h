// A queue of limited capacity whose items can also be read by position. It has room for kFirst,
// and doubles that when it must.

#ifndef MPRUD_CORE_BASE_RING_H_
#define MPRUD_CORE_BASE_RING_H_

#include <bit>
#include <cassert>
#include <cstdint>
#include <memory>
#include <utility>

namespace mprud {

template <typename T, uint32_t kCapacity, uint32_t kFirst = kCapacity>
class Ring {
  static_assert(std::has_single_bit(kCapacity) && std::has_single_bit(kFirst) &&
                kFirst <= kCapacity);

 public:
  // Allocates, so that Push() will not.
  void Reserve() {
    if (items_ == nullptr) Grow();
  }

  uint32_t size() const { return tail_ - head_; }
  bool empty() const { return head_ == tail_; }
  bool full() const { return size() == kCapacity; }

  // Counted from the front.
  const T& operator[](uint32_t position) const {
    assert(position < size());
    return items_[(head_ + position) & (room_ - 1)];
  }
  T& operator[](uint32_t position) {
    assert(position < size());
    return items_[(head_ + position) & (room_ - 1)];
  }
  const T& front() const { return (*this)[0]; }

  void Push(const T& item) {
    assert(!full());
    if (size() == room_) [[unlikely]] {
      Grow();
    }
    items_[tail_++ & (room_ - 1)] = item;
  }
  void Pop() {
    assert(!empty());
    ++head_;
  }

 private:
  using Items = T[];  // NOLINT(*-c-arrays): its size changes, and a vector is larger.

  [[gnu::cold, gnu::noinline]] void Grow() {
    const uint32_t room = room_ == 0 ? kFirst : 2 * room_;
    auto items = std::make_unique<Items>(room);
    for (uint32_t i = 0; i < size(); ++i) items[(head_ + i) & (room - 1)] = (*this)[i];
    items_ = std::move(items);
    room_ = room;
  }

  uint32_t head_ = 0;
  uint32_t tail_ = 0;
  uint32_t room_ = 0;
  std::unique_ptr<Items> items_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_RING_H_
