// A set of address ranges that says whether any of them overlaps a given one.
//
// Ranges are chained by a hash of the block in which they begin. So adding or removing one takes
// constant time, and a query looks only at chains that could hold an overlapping range. Addresses
// affect how long a query takes, never its answer. It changes with every packet, where a ByteMap
// of counts makes a simulation a tenth slower or more.

#ifndef MPRUD_SIM_NIC_RANGE_INDEX_H_
#define MPRUD_SIM_NIC_RANGE_INDEX_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace mprud::sim {

class RangeIndex {
 public:
  using Id = uint32_t;
  static constexpr Id kNone = ~Id{0};

  // `bytes` must not be empty. The same range may be added many times.
  Id Add(std::span<const std::byte> bytes);
  void Remove(Id id);

  bool Overlaps(std::span<const std::byte> bytes) const;

 private:
  struct Range {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    Id previous = kNone;
    Id next = kNone;  // In its chain, or in the free list.
  };

  bool ChainOverlaps(size_t chain, uintptr_t begin, uintptr_t end) const;

  std::vector<Range> ranges_;
  std::vector<Id> chains_;  // Empty until the first Add().
  Id free_ = kNone;
  size_t longest_ = 0;  // Of all ranges ever added: how far back a query must look.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_RANGE_INDEX_H_
