// The segments or chunks that must be sent out of their turn, because they were lost or passed
// over. The lowest goes first, since the receiver can deliver nothing behind it.

#ifndef MPRUD_CORE_RECOVERY_BACKLOG_H_
#define MPRUD_CORE_RECOVERY_BACKLOG_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/base/ring_bitmap.h"

namespace mprud {

template <typename Number, size_t kBits, size_t kFirstBits = kBits>
class Backlog {
 public:
  void Reserve() { bits_.Reserve(); }

  bool empty() const { return size_ == 0; }
  bool Contains(Number n) const { return size_ > 0 && n >= low_ && n < high_ && bits_.Test(n); }

  // All members must lie within one window.
  void Add(Number from, Number to) {
    if (from >= to) return;
    if (empty()) low_ = high_ = from;
    high_ = std::max(high_, to);
    bits_.Widen(low_, high_ - std::min(low_, from));
    low_ = std::min(low_, from);
    size_ += (to - from) - bits_.TakeRange(from, to);
    bits_.SetRange(from, to);
  }

  // For a backlog that is not empty.
  Number Lowest() { return low_ = bits_.FindSet(low_, high_); }

  // For a member.
  void Remove(Number n) {
    bits_.Clear(n);
    --size_;
  }

  // Must be called as the window moves, before its bits are used again.
  void DropBelow(Number n) {
    if (empty() || n <= low_) return;
    size_ -= bits_.TakeRange(low_, std::min(n, high_));
    low_ = n;
  }

 private:
  int64_t size_ = 0;
  Number low_;
  Number high_;
  RingBitmap<Number, kBits, kFirstBits> bits_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_RECOVERY_BACKLOG_H_
