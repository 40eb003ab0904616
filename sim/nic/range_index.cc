#include "sim/nic/range_index.h"

#include <algorithm>

#include "core/base/random.h"

namespace mprud::sim {
namespace {

constexpr uintptr_t kBlockBytes = 16384;
constexpr size_t kChains = 2048;

size_t ChainOfBlock(uintptr_t block) { return Mix(block) % kChains; }

}  // namespace

RangeIndex::Id RangeIndex::Add(std::span<const std::byte> bytes) {
  if (chains_.empty()) chains_.assign(kChains, kNone);
  if (free_ == kNone) {
    free_ = static_cast<Id>(ranges_.size());
    ranges_.emplace_back();
  }
  const Id id = free_;
  free_ = ranges_[id].next;

  const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
  Id& first = chains_[ChainOfBlock(begin / kBlockBytes)];
  ranges_[id] = {.begin = begin, .end = begin + bytes.size(), .previous = kNone, .next = first};
  if (first != kNone) ranges_[first].previous = id;
  first = id;
  longest_ = std::max(longest_, bytes.size());
  return id;
}

void RangeIndex::Remove(Id id) {
  Range& range = ranges_[id];
  if (range.previous == kNone) {
    chains_[ChainOfBlock(range.begin / kBlockBytes)] = range.next;
  } else {
    ranges_[range.previous].next = range.next;
  }
  if (range.next != kNone) ranges_[range.next].previous = range.previous;
  range.next = free_;
  free_ = id;
}

bool RangeIndex::Overlaps(std::span<const std::byte> bytes) const {
  if (bytes.empty() || chains_.empty()) return false;
  const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t end = begin + bytes.size();
  const uintptr_t first_block = (begin - std::min<uintptr_t>(begin, longest_)) / kBlockBytes;
  const uintptr_t blocks = (end - 1) / kBlockBytes - first_block + 1;

  const bool every_chain = blocks >= kChains;
  for (size_t i = 0; i < std::min<size_t>(blocks, kChains); ++i) {
    if (ChainOverlaps(every_chain ? i : ChainOfBlock(first_block + i), begin, end)) return true;
  }
  return false;
}

bool RangeIndex::ChainOverlaps(size_t chain, uintptr_t begin, uintptr_t end) const {
  for (Id id = chains_[chain]; id != kNone; id = ranges_[id].next) {
    if (ranges_[id].begin < end && begin < ranges_[id].end) return true;
  }
  return false;
}

}  // namespace mprud::sim
