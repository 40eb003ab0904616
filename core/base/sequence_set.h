// The numbers that have arrived: all below a base, and any within kSpan above it. Bits are
// cleared as the base passes them, so none is left for a later lap to find. While numbers come in
// order the bits are not even read, which spares a seldom used set a cache miss.

#ifndef MPRUD_CORE_BASE_SEQUENCE_SET_H_
#define MPRUD_CORE_BASE_SEQUENCE_SET_H_

#include <algorithm>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>

#include "core/base/ring_bitmap.h"

namespace mprud {

template <typename Number, size_t kBits, size_t kFirstBits = kBits>
class SequenceSet {
 public:
  using Bitmap = RingBitmap<Number, kBits, kFirstBits>;
  static constexpr int64_t kSpan = Bitmap::kSpan;

  explicit SequenceSet(Number first) : base_(first), bits_end_(first) {}

  void Reserve() { bits_.Reserve(); }

  Number base() const { return base_; }
  Number end() const { return std::max(base_, bits_end_); }  // No member is as high.
  Number limit() const { return base_ + kSpan; }

  bool Contains(Number n) const {
    assert(n < limit());
    return n < base_ || (n < bits_end_ && bits_.Test(n));
  }

  // `to` if none is missing.
  Number FirstMissing(Number from, Number to) const {
    from = std::max(from, base_);
    const Number last = std::min(to, bits_end_);
    return from < last ? bits_.FindClear(from, last) : std::min(from, to);
  }

  // For numbers not yet contained.
  void InsertRange(Number from, Number to) {
    assert(from >= base_ && to <= limit());
    Reach(to);
    bits_.SetRange(from, to);
  }
  void Insert(Number n) {
    assert(!Contains(n));
    Reach(n + 1);
    bits_.Set(n);
  }

  // Moves the base up to the first number that is missing.
  void Advance() {
    if (base_ < bits_end_ && bits_.Test(base_)) InsertBelow(bits_.FindClear(base_, bits_end_));
  }

  // Inserts every number below `to`, and returns how many were new.
  int64_t InsertBelow(Number to) {
    if (to <= base_) return 0;
    assert(to <= limit());
    const int64_t added =
        (to - base_) - (base_ < bits_end_ ? bits_.TakeRange(base_, std::min(to, bits_end_)) : 0);
    base_ = to;
    return added;
  }

  // The members at or above the base, in the word that begins at `start`.
  uint64_t word(Number start) const {
    return std::max(base_, start) < bits_end_ ? bits_.word(start) : 0;
  }

  // Inserts those of a word's members that lie below `end`, and returns how many were new.
  int64_t InsertWord(Number start, uint64_t members, Number end) {
    const Number from = std::max(start, base_);
    if (from >= end || from >= start + 64) return 0;
    const uint64_t added = members & Bitmap::Mask(from, end) & ~word(start);
    if (added == 0) return 0;
    Reach(start + (64 - std::countl_zero(added)));
    bits_.SetInWord(start, added);
    return std::popcount(added);
  }

 private:
  void Reach(Number end) {
    if (end <= bits_end_) return;
    bits_.Widen(base_, end - base_);
    bits_end_ = end;
  }

  Number base_;
  Number bits_end_;  // One past the highest whose bit was ever set.
  Bitmap bits_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_SEQUENCE_SET_H_
