// A lock-free ring from many threads to one.
//
// A single compare-and-swap both claims a slot and fills it, and anyone may then move the tail on.
// So a thread that loses its processor in mid-push holds up nobody, which matters when threads
// outnumber cores. Callers must see to it that the ring never holds more than its capacity.

#ifndef MPRUD_FRONTENDS_C_SUBMISSION_RING_H_
#define MPRUD_FRONTENDS_C_SUBMISSION_RING_H_

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace mprud::library {

inline constexpr size_t kCacheLine = 64;

template <typename T>
class SubmissionRing {
 public:
  explicit SubmissionRing(size_t capacity) : slots_(std::bit_ceil(capacity + 1)) {
    for (uint64_t position = 0; position < slots_.size(); ++position) {
      slots_[position] = Vacant(position);
    }
  }

  void Push(T* item) {
    for (bool pushed = false; !pushed;) {
      uint64_t position = tail_.load();
      uint64_t vacant = Vacant(position);
      pushed = slot(position).compare_exchange_strong(vacant, reinterpret_cast<uintptr_t>(item));
      tail_.compare_exchange_strong(position, position + 1);
    }
  }

  // These two are the reader's.
  bool empty() { return slot(head_).load() == Vacant(head_); }
  T* Pop() {
    const uint64_t word = slot(head_).load();
    if (word == Vacant(head_)) return nullptr;
    slot(head_).store(Vacant(head_ + slots_.size()));
    ++head_;
    return reinterpret_cast<T*>(word);
  }

 private:
  static_assert(alignof(T) > 1);

  // Odd, unlike a pointer. It names its position, so that a push from an earlier lap fails.
  static uint64_t Vacant(uint64_t position) { return position << 1 | 1; }

  std::atomic<uint64_t>& slot(uint64_t position) { return slots_[position & (slots_.size() - 1)]; }

  std::vector<std::atomic<uint64_t>> slots_;
  alignas(kCacheLine) std::atomic<uint64_t> tail_ = 0;
  alignas(kCacheLine) uint64_t head_ = 0;
};

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_SUBMISSION_RING_H_
