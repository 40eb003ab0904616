// A set of path or lane numbers, 0 to 63, in one word.

#ifndef MPRUD_CORE_BASE_INDEX_SET_H_
#define MPRUD_CORE_BASE_INDEX_SET_H_

#include <bit>
#include <cassert>
#include <cstdint>

namespace mprud {

class IndexSet {
 public:
  static constexpr uint32_t kCapacity = 64;

  // Walks a copy, in ascending order, so the set may change meanwhile.
  class Iterator {
   public:
    explicit constexpr Iterator(uint64_t bits) : bits_(bits) {}
    constexpr uint32_t operator*() const { return std::countr_zero(bits_); }
    constexpr Iterator& operator++() {
      bits_ &= bits_ - 1;
      return *this;
    }
    friend constexpr bool operator==(Iterator, Iterator) = default;

   private:
    uint64_t bits_;
  };

  constexpr IndexSet() = default;

  static constexpr IndexSet Of(uint32_t index) { return IndexSet(uint64_t{1} << index); }
  static constexpr IndexSet Below(uint32_t count) {
    return IndexSet(count >= kCapacity ? ~uint64_t{0} : (uint64_t{1} << count) - 1);
  }

  constexpr bool empty() const { return bits_ == 0; }
  constexpr uint32_t size() const { return std::popcount(bits_); }
  constexpr bool Contains(uint32_t index) const { return (bits_ >> index & 1) != 0; }
  constexpr void Insert(uint32_t index) { bits_ |= uint64_t{1} << index; }
  constexpr void Erase(uint32_t index) { bits_ &= ~(uint64_t{1} << index); }

  // The first member above `index`, going round to the lowest. For taking turns.
  constexpr uint32_t After(uint32_t index) const {
    assert(!empty());
    const uint64_t above = bits_ & ~uint64_t{1} << index % kCapacity;
    return std::countr_zero(above != 0 ? above : bits_);
  }

  constexpr Iterator begin() const { return Iterator(bits_); }
  static constexpr Iterator end() { return Iterator(0); }

  constexpr IndexSet& operator|=(IndexSet other) { return *this = *this | other; }
  friend constexpr IndexSet operator|(IndexSet a, IndexSet b) {
    return IndexSet(a.bits_ | b.bits_);
  }
  friend constexpr IndexSet operator&(IndexSet a, IndexSet b) {
    return IndexSet(a.bits_ & b.bits_);
  }
  friend constexpr IndexSet operator-(IndexSet a, IndexSet b) {
    return IndexSet(a.bits_ & ~b.bits_);
  }
  friend constexpr bool operator==(IndexSet, IndexSet) = default;

 private:
  explicit constexpr IndexSet(uint64_t bits) : bits_(bits) {}

  uint64_t bits_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_INDEX_SET_H_
