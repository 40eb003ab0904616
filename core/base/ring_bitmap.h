// One bit for each number in a sliding window. Numbers a whole ring apart share a bit, so the owner
// clears what it leaves behind. The ring has kFirstBits until the owner widens it, up to kBits.

#ifndef MPRUD_CORE_BASE_RING_BITMAP_H_
#define MPRUD_CORE_BASE_RING_BITMAP_H_

#include <algorithm>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace mprud {

template <typename Number, size_t kBits, size_t kFirstBits = kBits>
class RingBitmap {
  static_assert(std::has_single_bit(kBits) && std::has_single_bit(kFirstBits));
  static_assert(kBits >= kFirstBits && kFirstBits >= 128);

 public:
  // The widest window. It is a word short, so that its two ends never meet in one word.
  static constexpr int64_t kSpan = kBits - 64;

  // Allocates, so that setting a bit will not.
  void Reserve() { Make(); }

  // Makes room for a window of `width`. No bit is set below `lowest`.
  void Widen(Number lowest, int64_t width) {
    if (width > int64_t{last_word_} * 64) [[unlikely]] {
      Grow(lowest, width);
    }
  }

  bool Test(Number n) const { return (word(n) & Bit(n)) != 0; }
  void Set(Number n) { SetInWord(n, Bit(n)); }
  void Clear(Number n) {
    if (words_ != nullptr) words_[IndexOf(n)] &= ~Bit(n);
  }

  // The word that holds `n`, whose bit 0 is `n` rounded down to a multiple of 64.
  uint64_t word(Number n) const { return words_ != nullptr ? words_[IndexOf(n)] : 0; }
  void SetInWord(Number n, uint64_t bits) { Make()[IndexOf(n)] |= bits; }

  void SetRange(Number from, Number to) {
    uint64_t* words = Make();
    for (; from < to; from = NextWord(from)) words[IndexOf(from)] |= Mask(from, to);
  }

  void ClearRange(Number from, Number to) {
    if (words_ == nullptr) return;
    for (; from < to; from = NextWord(from)) words_[IndexOf(from)] &= ~Mask(from, to);
  }

  // Clears them too, and returns how many were set.
  int64_t TakeRange(Number from, Number to) {
    if (words_ == nullptr) return 0;
    int64_t cleared = 0;
    for (; from < to; from = NextWord(from)) {
      uint64_t& all = words_[IndexOf(from)];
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
  using Words = uint64_t[];  // NOLINT(*-c-arrays): its size changes, and a vector is larger.

  uint64_t* Make() {
    if (words_ == nullptr) [[unlikely]] {
      Allocate();
    }
    return words_.get();
  }
  [[gnu::cold, gnu::noinline]] void Allocate() { words_ = std::make_unique<Words>(last_word_ + 1); }

  [[gnu::cold, gnu::noinline]] void Grow(Number lowest, int64_t width) {
    assert(width <= kSpan);
    const std::unique_ptr<Words> old = std::move(words_);
    const uint32_t old_last =
        std::exchange(last_word_, std::bit_ceil(static_cast<uint32_t>((width + 63) / 64 + 1)) - 1);
    if (old == nullptr) return;
    Allocate();
    const uint64_t first = lowest.value() / 64;
    for (uint64_t i = first; i <= first + old_last; ++i) words_[i & last_word_] = old[i & old_last];
  }

  size_t IndexOf(Number n) const { return n.value() / 64 & last_word_; }
  static uint64_t Bit(Number n) { return uint64_t{1} << n.value() % 64; }

  Number Find(Number from, Number to, uint64_t invert) const {
    for (; from < to; from = NextWord(from)) {
      const uint64_t bits = (word(from) ^ invert) >> from.value() % 64;
      if (bits != 0) return std::min(to, from + std::countr_zero(bits));
    }
    return to;
  }

  std::unique_ptr<Words> words_;
  uint32_t last_word_ = kFirstBits / 64 - 1;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_RING_BITMAP_H_
