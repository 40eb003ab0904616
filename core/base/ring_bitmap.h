// One bit for each number in a sliding window. Numbers kBits apart share a bit, so the owner
// clears what it leaves behind.

#ifndef MPRUD_CORE_BASE_RING_BITMAP_H_
#define MPRUD_CORE_BASE_RING_BITMAP_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "core/base/on_demand.h"

namespace mprud {

template <typename Number, size_t kBits>
class RingBitmap {
  static_assert(std::has_single_bit(kBits) && kBits >= 128);

 public:
  // The widest window. It is a word short, so that its two ends never meet in one word.
  static constexpr int64_t kSpan = kBits - 64;

  // Allocates, so that setting a bit will not.
  void Reserve() { words_.Make(); }

  bool Test(Number n) const { return (word(n) & Bit(n)) != 0; }
  void Set(Number n) { SetInWord(n, Bit(n)); }
  void Clear(Number n) {
    if (Words* words = words_.get()) (*words)[IndexOf(n)] &= ~Bit(n);
  }

  // The word that holds `n`, whose bit 0 is `n` rounded down to a multiple of 64.
  uint64_t word(Number n) const {
    return words_.get() != nullptr ? (*words_.get())[IndexOf(n)] : 0;
  }
  void SetInWord(Number n, uint64_t bits) { words_.Make()[IndexOf(n)] |= bits; }

  void SetRange(Number from, Number to) {
    Words& words = words_.Make();
    for (; from < to; from = NextWord(from)) words[IndexOf(from)] |= Mask(from, to);
  }

  void ClearRange(Number from, Number to) {
    Words* words = words_.get();
    if (words == nullptr) return;
    for (; from < to; from = NextWord(from)) (*words)[IndexOf(from)] &= ~Mask(from, to);
  }

  // Clears them too, and returns how many were set.
  int64_t TakeRange(Number from, Number to) {
    Words* words = words_.get();
    if (words == nullptr) return 0;
    int64_t cleared = 0;
    for (; from < to; from = NextWord(from)) {
      uint64_t& all = (*words)[IndexOf(from)];
      const uint64_t bits = all & Mask(from, to);
      if (bits == 0) continue;
      cleared += std::popcount(bits);
      all &= ~bits;
    }
    return cleared;
  }

  // The first in [from, to), or `to`.
  Number FindSet(Number from, Number to) const { return Find(from, to, 0); }
  Number FindClear(Number from, Number to) const { return Find(from, to, ~uint64_t{0}); }

  static Number WordStart(Number n) { return Number(n.value() & ~uint64_t{63}); }
  static Number NextWord(Number n) { return WordStart(n) + 64; }

  // The bits of [from, to) that lie in the word of `from`, for from < to.
  static uint64_t Mask(Number from, Number to) {
    const uint64_t upwards = ~uint64_t{0} << from.value() % 64;
    return to < NextWord(from) ? upwards & (Bit(to) - 1) : upwards;
  }

 private:
  using Words = std::array<uint64_t, kBits / 64>;

  static size_t IndexOf(Number n) { return n.value() % kBits / 64; }
  static uint64_t Bit(Number n) { return uint64_t{1} << n.value() % 64; }

  Number Find(Number from, Number to, uint64_t invert) const {
    for (; from < to; from = NextWord(from)) {
      const uint64_t bits = (word(from) ^ invert) >> from.value() % 64;
      if (bits != 0) return std::min(to, from + std::countr_zero(bits));
    }
    return to;
  }

  OnDemand<Words> words_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_RING_BITMAP_H_
