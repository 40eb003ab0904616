// A set of offsets, kept as ranges that neither touch nor overlap.

#ifndef MPRUD_SIM_CHECK_BYTE_RANGES_H_
#define MPRUD_SIM_CHECK_BYTE_RANGES_H_

#include <cstdint>
#include <vector>

namespace mprud::sim {

class ByteRanges {
 public:
  struct Range {
    uint64_t begin;
    uint64_t end;
  };

  // Each takes [begin, end).
  void Add(uint64_t begin, uint64_t end);
  void Remove(uint64_t begin, uint64_t end);
  std::vector<Range> Within(uint64_t begin, uint64_t end) const;

  void Clear() { ranges_.clear(); }
  uint64_t CountBytes() const;

 private:
  std::vector<Range> ranges_;  // In order. Nearly all changes are near the end.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_BYTE_RANGES_H_
