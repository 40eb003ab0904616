// Chooses between landing in place and copying, for a connection's next run of slots.
//
// A chunk in a wrong slot costs up to two copies, and one in a spare buffer always costs one. Where
// switches spray packets, most chunks take a wrong slot. So `auto` goes over to spare buffers when
// 65% miss, and back below 40%. It can tell, since a spare buffer's slot still names the chunk that
// it expected.
//
// With a key, a chunk is decrypted where it has landed. If a program posts one buffer many times,
// as benchmarks do, another chunk lands on it before that, and neither opens. So after many such
// failures all chunks go to spare buffers, for longer each time.

#ifndef MPRUD_CORE_PLACEMENT_PLACEMENT_CHOICE_H_
#define MPRUD_CORE_PLACEMENT_PLACEMENT_CHOICE_H_

#include <algorithm>
#include <cstdint>

#include "core/placement/placement.h"

namespace mprud {

class PlacementChoice {
 public:
  PlacementChoice(Placement configured, bool can_scatter)
      : is_auto_(configured == Placement::kAuto),
        placement_(!is_auto_     ? configured
                   : can_scatter ? Placement::kScatter
                                 : Placement::kReverse) {}

  // While guesses mostly hold. Never kAuto.
  Placement placement() const { return placement_; }
  bool mostly_misses() const { return mostly_misses_; }

  Placement PlacementOfRun(bool has_bounce_buffers) const {
    if (chunks_apart_ > 0) return Placement::kCopy;
    return is_auto_ && mostly_misses_ && has_bounce_buffers ? Placement::kCopy : placement_;
  }

  void OnChunks(uint32_t chunks, uint32_t misses) {
    chunks_ += chunks;
    misses_ += misses;
    if (chunks_ < kSample) return;
    chunks_apart_ -= std::min(chunks_apart_, chunks_);
    unopened_ = 0;
    mostly_misses_ = 100 * misses_ > (mostly_misses_ ? kPercentToStay : kPercentToCopy) * chunks_;
    chunks_ = misses_ = 0;
  }

  void OnUnopened() {
    if (chunks_apart_ > 0 || ++unopened_ < kLeastUnopened || unopened_ * 4 < chunks_) return;
    chunks_apart_ = kFirstApart << 2 * terms_;
    terms_ = std::min<uint8_t>(terms_ + 1, kMostTerms);
  }

 private:
  static constexpr uint32_t kSample = 256;  // Chunks.
  static constexpr uint32_t kPercentToCopy = 65;
  static constexpr uint32_t kPercentToStay = 40;
  static constexpr uint32_t kLeastUnopened = 8;
  static constexpr uint32_t kFirstApart = 1 << 16;
  static constexpr uint8_t kMostTerms = 7;

  bool is_auto_;
  bool mostly_misses_ = false;
  Placement placement_;
  uint8_t terms_ = 0;
  uint32_t chunks_ = 0;
  uint32_t misses_ = 0;
  uint32_t unopened_ = 0;
  uint32_t chunks_apart_ = 0;  // That are still to be copied.
};

}  // namespace mprud

#endif  // MPRUD_CORE_PLACEMENT_PLACEMENT_CHOICE_H_
