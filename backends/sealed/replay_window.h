// Which counters of one sender have been seen.
//
// Paths of different lengths reorder a connection's datagrams by far more than a tunnel's, so the
// window is wide. It keeps bits only from the oldest counter that is missing, and so is small for
// a connection that has carried little or lost nothing.

#ifndef MPRUD_BACKENDS_SEALED_REPLAY_WINDOW_H_
#define MPRUD_BACKENDS_SEALED_REPLAY_WINDOW_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace mprud::sealed {

class ReplayWindow {
 public:
  // A counter that is this far behind the highest may be taken for seen.
  static constexpr uint64_t kWidth = (uint64_t{1} << 18) - 64;

  uint64_t end() const { return end_; }  // Above all that have been seen.

  bool IsFresh(uint64_t counter) const {
    return counter >= end_ ||
           (counter >= floor_ && (words_[IndexOf(counter / 64)] & BitOf(counter)) == 0);
  }

  // For a fresh one.
  void Insert(uint64_t counter) {
    if (counter / 64 >= floor_ / 64 + words_.size()) MakeRoom(counter / 64);
    words_[IndexOf(counter / 64)] |= BitOf(counter);
    end_ = std::max(end_, counter + 1);
  }

  // Gives its memory back, and takes all below end() for seen.
  void Collapse() {
    floor_ = end_;
    words_ = std::vector<uint64_t>();
  }

 private:
  static constexpr uint64_t kLeastWords = 16;
  static constexpr uint64_t kMostWords = kWidth / 64 + 1;

  static uint64_t BitOf(uint64_t counter) { return uint64_t{1} << counter % 64; }
  uint64_t IndexOf(uint64_t word) const { return word & (words_.size() - 1); }

  void MakeRoom(uint64_t word) {
    const uint64_t least = word - std::min(word, kMostWords - 1);
    const uint64_t end = floor_ / 64 + words_.size();
    uint64_t first = floor_ / 64;
    for (; first < end; ++first) {
      const uint64_t below_floor = first == floor_ / 64 ? BitOf(floor_) - 1 : 0;
      if (first >= least && (words_[IndexOf(first)] | below_floor) != UINT64_MAX) break;
      words_[IndexOf(first)] = 0;
    }
    first = std::max(first, least);
    floor_ = std::max(floor_, first * 64);
    if (word < first + words_.size()) return;
    std::vector<uint64_t> wider(std::max(std::bit_ceil(word - first + 1), kLeastWords));
    for (; first < end; ++first) wider[first & (wider.size() - 1)] = words_[IndexOf(first)];
    words_ = std::move(wider);
  }

  uint64_t floor_ = 0;  // All below it count as seen.
  uint64_t end_ = 0;
  std::vector<uint64_t> words_;  // A ring, from the floor's word on. Its size is a power of two.
};

}  // namespace mprud::sealed

#endif  // MPRUD_BACKENDS_SEALED_REPLAY_WINDOW_H_
