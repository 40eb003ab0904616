#include "sim/check/byte_ranges.h"

#include <algorithm>
#include <iterator>

namespace mprud::sim {

void ByteRanges::Add(uint64_t begin, uint64_t end) {
  if (begin >= end) return;
  const auto first = std::ranges::lower_bound(ranges_, begin, {}, &Range::end);
  const auto last = std::find_if(first, ranges_.end(), [=](Range one) { return one.begin > end; });
  if (first == last) {
    ranges_.insert(first, {begin, end});
    return;
  }
  *first = {std::min(begin, first->begin), std::max(end, std::prev(last)->end)};
  ranges_.erase(std::next(first), last);
}

void ByteRanges::Remove(uint64_t begin, uint64_t end) {
  if (begin >= end) return;
  const auto first = std::ranges::upper_bound(ranges_, begin, {}, &Range::end);
  const auto last = std::find_if(first, ranges_.end(), [=](Range one) { return one.begin >= end; });
  if (first == last) return;
  const Range cut{first->begin, std::prev(last)->end};
  auto next = ranges_.erase(first, last);
  if (cut.end > end) next = ranges_.insert(next, {end, cut.end});
  if (cut.begin < begin) ranges_.insert(next, {cut.begin, begin});
}

std::vector<ByteRanges::Range> ByteRanges::Within(uint64_t begin, uint64_t end) const {
  std::vector<Range> parts;
  for (auto at = std::ranges::upper_bound(ranges_, begin, {}, &Range::end);
       at != ranges_.end() && at->begin < end; ++at) {
    parts.push_back({std::max(at->begin, begin), std::min(at->end, end)});
  }
  return parts;
}

uint64_t ByteRanges::CountBytes() const {
  uint64_t bytes = 0;
  for (const auto& [begin, end] : ranges_) bytes += end - begin;
  return bytes;
}

}  // namespace mprud::sim
