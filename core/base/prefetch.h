// Asks for memory that will soon be needed, so that its cache misses overlap instead of following
// one another. It changes nothing but the time taken.

#ifndef MPRUD_CORE_BASE_PREFETCH_H_
#define MPRUD_CORE_BASE_PREFETCH_H_

#include <array>
#include <cstddef>
#include <span>
#include <utility>

namespace mprud {

inline void PrefetchBytes(const void* start, size_t bytes) {
  constexpr size_t kLineBytes = 64;
  constexpr int kIntoSecondLevel = 2;
  const auto* first = static_cast<const std::byte*>(start);
  for (size_t at = 0; at < bytes; at += kLineBytes) {
    __builtin_prefetch(first + at, 0, kIntoSecondLevel);
  }
  __builtin_prefetch(first + bytes - 1, 0, kIntoSecondLevel);  // `start` may lie within a line.
  asm volatile("");  // GCC drops calls of a function that only prefetches.
}

inline void PrefetchBetween(const void* start, const void* end) {
  PrefetchBytes(start, static_cast<const std::byte*>(end) - static_cast<const std::byte*>(start));
}

template <typename T>
void PrefetchObject(const T* object) {
  if (object != nullptr) PrefetchBytes(object, sizeof(T));
}

// The lengths of what has lately come into buffers that go round. The next buffers have left the
// cache by then, and what comes next is likely to be as long. So they are fetched during a wait.
class RecentLengths {
 public:
  void Add(size_t bytes) {
    if (count_ < lengths_.size()) lengths_[count_++] = bytes;
  }
  bool empty() const { return count_ == 0; }

  // The first few since the last call. Good until the next Add().
  std::span<const size_t> Take() { return std::span(lengths_).first(std::exchange(count_, 0)); }

 private:
  std::array<size_t, 6> lengths_{};
  size_t count_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_PREFETCH_H_
