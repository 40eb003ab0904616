// A fixed number of items, reserved at the start and handed out through their `next` members.
// The item given back last is taken first, so only as much memory is touched as is ever in use.

#ifndef MPRUD_CORE_BASE_POOL_H_
#define MPRUD_CORE_BASE_POOL_H_

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <deque>
#include <vector>

namespace mprud {

template <typename T>
class Pool {
 public:
  explicit Pool(uint32_t capacity) : Pool(capacity, capacity) {}

  // Items beyond the `usual` are allocated when they are needed, and have no index.
  Pool(uint32_t capacity, uint32_t usual) : capacity_(capacity), available_(capacity) {
    items_.reserve(std::min(capacity, usual));
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  uint32_t capacity() const { return capacity_; }
  uint32_t available() const { return available_; }
  uint32_t in_use() const { return capacity_ - available_; }

  // Whether Take() has one at hand, and so need not allocate.
  bool has_spare() const { return free_ != nullptr && available_ > 0; }

  // The item holds whatever its last user left in it.
  T* Take() {
    assert(available_ > 0);
    --available_;
    if (free_ == nullptr) [[unlikely]] {
      return items_.size() < items_.capacity() ? &items_.emplace_back() : &further_.emplace_back();
    }
    T* item = free_;
    free_ = item->next;
    return item;
  }

  void Give(T* item) {
    item->next = free_;
    free_ = item;
    ++available_;
  }

  // Keeps items back without taking them, for an item that may have to be split.
  void Reserve(uint32_t count) {
    assert(available_ >= count);
    available_ -= count;
  }
  void Unreserve(uint32_t count) { available_ += count; }

  // Slow.
  std::vector<const T*> ListInUse() const {
    std::vector<const T*> used;
    used.reserve(items_.size());
    for (const T& item : items_) used.push_back(&item);
    for (const T* item = free_; item != nullptr; item = item->next) used[IndexOf(item)] = nullptr;
    std::erase(used, nullptr);
    return used;
  }

  uint32_t IndexOf(const T* item) const { return static_cast<uint32_t>(item - items_.data()); }

 private:
  std::vector<T> items_;  // Never grows past its reservation, so items stay where they are.
  std::deque<T> further_;
  T* free_ = nullptr;
  uint32_t capacity_;
  uint32_t available_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_POOL_H_
