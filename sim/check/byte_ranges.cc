#include "sim/check/byte_ranges.h"

#include <algorithm>
#include <iterator>

namespace mprud::sim {

void ByteRanges::Add(uint64_t begin, uint64_t end) {
  if (begin >= end) return;
  auto next = ends_.upper_bound(begin);
  for (; next != ends_.end() && next->first <= end; next = ends_.erase(next)) {
    end = std::max(end, next->second);
  }
  if (next != ends_.begin() && std::prev(next)->second >= begin) {
    std::prev(next)->second = std::max(std::prev(next)->second, end);
  } else {
    ends_.emplace_hint(next, begin, end);
  }
}

void ByteRanges::Remove(uint64_t begin, uint64_t end) {
  if (begin >= end) return;
  uint64_t last_end = 0;
  auto next = ends_.lower_bound(begin);
  if (next != ends_.begin()) {
    last_end = std::prev(next)->second;
    std::prev(next)->second = std::min(last_end, begin);
  }
  for (; next != ends_.end() && next->first < end; next = ends_.erase(next)) {
    last_end = next->second;
  }
  if (last_end > end) ends_.emplace_hint(next, end, last_end);
}

uint64_t ByteRanges::CountBytes() const {
  uint64_t bytes = 0;
  for (const auto& [begin, end] : ends_) bytes += end - begin;
  return bytes;
}

}  // namespace mprud::sim
