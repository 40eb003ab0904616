// The sender's picture of one lane: which chunk each granted slot waits for, and which slot the
// next datagram will take.
//
// The NIC fills slots in order, so after one loss every later chunk would land one slot too early.
// The sender can prevent that. The next slot is the receiver's count of used slots, plus the
// datagrams still on their way. After a loss that falls behind the first slot not yet fed, and the
// sender makes up the gap with a repair or an empty filler. After a doubled datagram it runs ahead,
// and the chunks passed over go another way.
//
// A wrong picture costs copies, and never a wrong byte.

#ifndef MPRUD_CORE_RECOVERY_LANE_FEED_H_
#define MPRUD_CORE_RECOVERY_LANE_FEED_H_

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>

#include "core/base/ring.h"
#include "core/base/sequence.h"
#include "core/placement/memory.h"
#include "core/wire/format.h"

namespace mprud {

class LaneFeed {
 public:
  // Slots from `slot` on, each posted for the chunk `step` from that of the one before.
  struct Stretch {
    SlotNumber slot;
    ChunkNumber chunk;
    Memory data;  // Of `chunk`.
    uint16_t count;
    int16_t step;

    SlotNumber end() const { return slot + count; }
    ChunkNumber lowest() const { return step > 0 ? chunk : chunk - (count - 1); }
    ChunkNumber highest() const { return step > 0 ? chunk + (count - 1) : chunk; }
  };

  LaneFeed(SlotNumber first, uint32_t chunk_bytes)
      : consumed_(first), fed_(first), end_(first), told_(first), chunk_bytes_(chunk_bytes) {}

  void Reserve() { runs_.Reserve(); }

  uint32_t queue_pair() const { return queue_pair_; }
  uint32_t q_key() const { return q_key_; }
  SlotNumber end() const { return end_; }
  bool drained() const { return consumed_ == end_; }

  // The run must begin at end(). `skip(from, to)` gets the chunks that will never be fed.
  template <typename Skip>
  void Add(const Stretch& run, uint32_t queue_pair, uint32_t q_key, const Skip& skip) {
    assert(run.slot == end_);
    // The receiver changes the lease only when all slots are gone, and keeps to kMaxRuns.
    if (queue_pair != queue_pair_ || q_key != q_key_) OnConsumed(end_, skip);
    if (runs_.full()) OnConsumed(runs_.front().end(), skip);
    queue_pair_ = queue_pair;
    q_key_ = q_key;
    runs_.Push(run);
    end_ = run.end();
    if (told_ > consumed_) OnConsumed(told_, skip);
  }

  // All slots are gone, and the next is numbered anew.
  template <typename Skip>
  void Renumber(SlotNumber next, const Skip& skip) {
    OnConsumed(end_, skip);
    consumed_ = fed_ = end_ = told_ = next;
  }

  // The chunks in [first, end) are now at `data`.
  void OnMoved(ChunkNumber first, ChunkNumber end, Memory data) {
    for (uint32_t i = 0; i < runs_.size(); ++i) {
      Stretch& run = runs_[i];
      if (run.chunk < first || run.chunk >= end) continue;
      run.data = data + (run.chunk - first) * chunk_bytes_;
    }
  }

  // The receiver's count. Stray datagrams can take slots whose grants have yet to be added here.
  template <typename Skip>
  void OnTold(uint32_t consumed, bool is_empty, const Skip& skip) {
    told_ = end_.Nearest(consumed);
    OnConsumed(is_empty ? end_ : told_, skip);
  }

  template <typename Skip>
  void OnConsumed(SlotNumber consumed, const Skip& skip) {
    consumed_ = std::clamp(consumed, consumed_, end_);
    SkipTo(consumed_, skip);
    for (; !runs_.empty() && runs_.front().end() <= consumed_; --current_) runs_.Pop();
  }

  // Returns how many slots lie between the next to be consumed and the first not yet fed.
  template <typename Skip>
  int64_t Realign(uint32_t expected, const Skip& skip) {
    const SlotNumber next = std::min(consumed_ + expected, end_);
    SkipTo(next, skip);
    return fed_ - next;
  }

  // The chunk of the slot `behind` the first not yet fed, for 0 < behind <= Realign().
  ChunkNumber ChunkBehind(int64_t behind) const {
    const SlotNumber slot = fed_ - behind;
    uint32_t index = 0;
    while (runs_[index].end() <= slot) ++index;
    return runs_[index].chunk + (slot - runs_[index].slot) * runs_[index].step;
  }

  bool has_unfed() const { return fed_ < end_; }
  int64_t unfed() const { return end_ - fed_; }

  // Of the first slot not yet fed, given has_unfed().
  ChunkNumber next_chunk() const {
    const Stretch& run = runs_[current_];
    return run.chunk + (fed_ - run.slot) * run.step;
  }

  // Feeds up to `most` slots of one run, given has_unfed().
  Stretch Feed(int64_t most) {
    const Stretch& run = runs_[current_];
    const int64_t done = fed_ - run.slot;
    const int64_t count = std::min(most, run.count - done);
    const Stretch fed{.slot = fed_,
                      .chunk = run.chunk + done * run.step,
                      .data = run.data + done * run.step * chunk_bytes_,
                      .count = static_cast<uint16_t>(count),
                      .step = run.step};
    fed_ += count;
    if (fed_ == run.end()) ++current_;
    return fed;
  }

 private:
  template <typename Skip>
  void SkipTo(SlotNumber slot, const Skip& skip) {
    while (fed_ < slot) {
      const Stretch skipped = Feed(slot - fed_);
      skip(skipped.lowest(), skipped.highest() + 1);
    }
  }

  SlotNumber consumed_;
  SlotNumber fed_;
  SlotNumber end_;
  SlotNumber told_;
  uint32_t current_ = 0;  // The run that holds fed_.
  uint32_t chunk_bytes_;
  uint32_t queue_pair_ = 0;
  uint32_t q_key_ = 0;
  Ring<Stretch, wire::kMaxRuns, wire::kUsualRuns> runs_;  // Those not wholly consumed.
};

}  // namespace mprud

#endif  // MPRUD_CORE_RECOVERY_LANE_FEED_H_
