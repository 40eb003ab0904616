// Fetches an object into the cache, ahead of its use.

#ifndef MPRUD_SIM_FABRIC_PREFETCH_H_
#define MPRUD_SIM_FABRIC_PREFETCH_H_

#include <cstddef>

namespace mprud::sim {

// Always inlined, or GCC takes it for a function without effect and drops the call.
template <typename T>
[[gnu::always_inline]] inline void PrefetchObject(const T& object) {
  constexpr size_t kCacheLine = 64;
  for (size_t offset = 0; offset < sizeof(T); offset += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const char*>(&object) + offset);
  }
}

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_PREFETCH_H_
