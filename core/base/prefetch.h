// Asks for memory that will soon be needed, so that its cache misses overlap instead of following
// one another. It changes nothing but the time taken.

#ifndef MPRUD_CORE_BASE_PREFETCH_H_
#define MPRUD_CORE_BASE_PREFETCH_H_

#include <cstddef>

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

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_PREFETCH_H_
