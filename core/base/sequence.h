// Sequence numbers. They are 64 bits wide in memory, where they never wrap, and 32 bits wide on
// the wire. A number from the wire means the one nearest to a number already known.

#ifndef MPRUD_CORE_BASE_SEQUENCE_H_
#define MPRUD_CORE_BASE_SEQUENCE_H_

#include <compare>
#include <cstdint>

namespace mprud {

template <typename Tag>
class Sequence {
 public:
  constexpr Sequence() = default;
  explicit constexpr Sequence(uint64_t value) : value_(value) {}

  // Starts one lap up, so that Nearest() has room below it.
  static constexpr Sequence First(uint32_t wire) { return Sequence((uint64_t{1} << 32) + wire); }

  constexpr uint64_t value() const { return value_; }
  constexpr uint32_t wire() const { return static_cast<uint32_t>(value_); }

  constexpr Sequence Nearest(uint32_t other) const {
    return *this + static_cast<int32_t>(other - wire());
  }

  constexpr Sequence& operator+=(int64_t count) {
    value_ += static_cast<uint64_t>(count);
    return *this;
  }
  constexpr Sequence& operator++() { return *this += 1; }

  friend constexpr Sequence operator+(Sequence from, int64_t count) { return from += count; }
  friend constexpr Sequence operator-(Sequence from, int64_t count) { return from += -count; }
  friend constexpr int64_t operator-(Sequence to, Sequence from) {
    return static_cast<int64_t>(to.value_ - from.value_);
  }
  friend constexpr bool operator==(Sequence a, Sequence b) { return a.value_ == b.value_; }
  friend constexpr auto operator<=>(Sequence a, Sequence b) { return a.value_ <=> b.value_; }

 private:
  uint64_t value_ = 0;
};

// Each counts along one direction of one connection.
using MessageNumber = Sequence<struct MessageTag>;
using SegmentNumber = Sequence<struct SegmentTag>;
using ChunkNumber = Sequence<struct ChunkTag>;
using SlotNumber = Sequence<struct SlotTag>;  // Of one lane; goes on across leases.
using ReportNumber = Sequence<struct ReportTag>;
using WishNumber = Sequence<struct WishTag>;

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_SEQUENCE_H_
