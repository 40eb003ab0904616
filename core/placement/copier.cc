#include "core/placement/copier.h"

#include <atomic>
#include <cassert>
#include <cstring>

namespace mprud {
namespace {

template <typename T = std::byte>
T* At(Memory place) {
  assert(place.address() % alignof(T) == 0);
  return reinterpret_cast<T*>(place.address());
}

template <typename T>
void PublishLast(Memory to, Memory from, size_t bytes) {
  const size_t before = bytes - sizeof(T);
  std::memcpy(At(to), At(from), before);
  T last;
  std::memcpy(&last, At(from + before), sizeof(T));
  std::atomic_ref(*At<T>(to + before)).store(last, std::memory_order_release);
}

}  // namespace

void HostCopier::Copy(Memory to, Memory from, size_t bytes) {
  if (bytes > 0) std::memcpy(At(to), At(from), bytes);
}

void HostCopier::Publish(Memory to, Memory from, size_t bytes) {
  if (bytes >= sizeof(uint64_t) && (to + bytes).address() % sizeof(uint64_t) == 0) {
    PublishLast<uint64_t>(to, from, bytes);
  } else if (bytes > 0) {
    PublishLast<std::byte>(to, from, bytes);
  }
}

uint64_t HostCopier::FetchAdd(Memory word, uint64_t operand) {
  return std::atomic_ref(*At<uint64_t>(word)).fetch_add(operand);
}

uint64_t HostCopier::CompareSwap(Memory word, uint64_t expected, uint64_t operand) {
  std::atomic_ref(*At<uint64_t>(word)).compare_exchange_strong(expected, operand);
  return expected;
}

}  // namespace mprud
