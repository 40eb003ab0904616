// Chooses between landing in place and copying, for a connection's next run of slots.
//
// A chunk in a wrong slot costs up to two copies, and one in a spare buffer always costs one. Where
// switches spray packets, most chunks take a wrong slot. So `auto` goes over to spare buffers when
// 65% miss, and back below 40%. It can tell, since a spare buffer's slot still names the chunk that
// it expected.

#ifndef MPRUD_CORE_PLACEMENT_PLACEMENT_CHOICE_H_
#define MPRUD_CORE_PLACEMENT_PLACEMENT_CHOICE_H_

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
    return is_auto_ && mostly_misses_ && has_bounce_buffers ? Placement::kCopy : placement_;
  }

  void OnChunks(uint32_t chunks, uint32_t misses) {
    chunks_ += chunks;
    misses_ += misses;
    if (chunks_ < kSample) return;
    mostly_misses_ = 100 * misses_ > (mostly_misses_ ? kPercentToStay : kPercentToCopy) * chunks_;
    chunks_ = misses_ = 0;
  }

 private:
  static constexpr uint32_t kSample = 256;  // Chunks.
  static constexpr uint32_t kPercentToCopy = 65;
  static constexpr uint32_t kPercentToStay = 40;

  bool is_auto_;
  bool mostly_misses_ = false;
  Placement placement_;
  uint32_t chunks_ = 0;
  uint32_t misses_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PLACEMENT_PLACEMENT_CHOICE_H_
