// The receives posted on one lane, in the order in which the NIC will fill them.
//
// A UD queue pair puts the next datagram into its oldest receive, whatever that datagram is, and
// writes 40 bytes of GRH in front of it. We call such a receive a slot. Each slot is posted for one
// chunk and points at that chunk's place in the caller's buffer, its home. If chunks arrive in the
// expected order, they need no copy.
//
// The GRH must not land on good data. A `scatter` slot has a second entry that sends it to scratch
// memory. A `reverse` slot lets it fall on the end of the chunk below, which arrives next and
// overwrites it; the lowest slot of a run has none to follow, so it is posted in one of the other
// ways. A `copy` slot points at a spare buffer.
//
// On a long path, slots are granted a long time before their chunks come, and are more than a NIC
// holds. So the newest can be deferred: they are given to the NIC as it uses up older ones.

#ifndef MPRUD_CORE_PLACEMENT_LANE_H_
#define MPRUD_CORE_PLACEMENT_LANE_H_

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/base/fifo.h"
#include "core/base/ring.h"
#include "core/base/sequence.h"
#include "core/placement/buffer_pool.h"
#include "core/placement/placement.h"
#include "core/verbs/device.h"
#include "core/wire/format.h"

namespace mprud {

// Consecutive chunks of one body.
struct Run {
  ChunkNumber lowest;
  Memory home;  // Of the lowest chunk.
  uint32_t count;
  uint32_t chunk_bytes;
  Placement placement;  // Not kAuto.
};

struct Slot {
  ChunkNumber chunk;  // That it was posted for.
  Memory home;        // Of that chunk.
  Buffer* bounce;     // Where the payload went instead, or null. The taker gives it back.
  bool guards_home;   // The device could write to `home` until this slot was consumed.
};

// Slots in a row whose payloads go straight to their homes.
struct Streak {
  ChunkNumber chunk;  // Of the first.
  int32_t step;
  uint32_t count;
};

class Lane {
 public:
  // GRHs go to `scratch`. With a null address the device has one scatter entry only.
  Lane(BufferPool& buffers, const verbs::ReceiveEntry& scratch)
      : buffers_(&buffers), scratch_(scratch) {
    runs_.Reserve();
  }

  uint32_t posted() const { return posted_; }  // Includes those that are deferred.
  uint32_t deferred() const { return deferred_; }
  uint32_t in_device() const { return posted_ - deferred_; }

  // That of a recent datagram. Reverse slots overwrite most, and with one entry all.
  const std::byte* grh() const { return scratch_.address; }
  bool can_take_run() const { return runs_.size() + (current_.left > 0 ? 1 : 0) < wire::kMaxRuns; }

  // Buffers that Post() will take from the pool.
  uint32_t BouncesFor(Placement placement, uint32_t count) const {
    if (placement == Placement::kCopy) return count;
    return scratch_.address == nullptr ? 1 : 0;
  }

  // Adds the run's slots, and writes their work requests to the front of `requests`.
  void Post(const Run& run, uint64_t id, std::span<verbs::ReceiveRequest> requests);

  // Adds the slots of a run that takes no buffer. All later runs must be deferred too.
  void Defer(const Run& run);

  // Writes the work requests of the oldest deferred slots, as many as `requests` has.
  void PostDeferred(uint64_t id, std::span<verbs::ReceiveRequest> requests);

  // For a lane whose slots are all about to be consumed.
  void ForgetDeferred();

  // The oldest slots, as far as they form a streak. It may be empty.
  Streak NextStreak() {
    BeginRun();
    return {current_.chunk, current_.chunk_step,
            static_cast<uint32_t>(std::max(current_.left - current_.bounces, 0))};
  }

  // Takes so many slots of that streak off the lane.
  void Skip(uint32_t count) {
    posted_ -= count;
    current_.left = static_cast<uint16_t>(current_.left - count);
    // The home after the last may lie outside the buffer, so it is never formed.
    if (current_.left == 0) return;
    current_.chunk += int64_t{current_.chunk_step} * count;
    current_.home = current_.home + int64_t{current_.home_step} * count;
  }

  // Takes the oldest slot off the lane.
  Slot Consume() {
    BeginRun();
    Slot slot{current_.chunk, current_.home, nullptr, current_.guards_home};
    if (current_.left <= current_.bounces) slot.bounce = bounces_.Pop();
    Skip(1);
    return slot;
  }

 private:
  // The unconsumed rest of a run.
  struct Cursor {
    ChunkNumber chunk;
    Memory home;
    int32_t chunk_step;
    int32_t home_step;
    uint16_t left;
    uint16_t bounces;  // The last so many slots.
    bool guards_home;
  };

  void Add(const Run& run, uint32_t bounces);

  void BeginRun() {
    assert(posted_ > 0);
    if (current_.left > 0) return;
    current_ = runs_.front();
    runs_.Pop();
  }

  Cursor current_{};
  uint32_t posted_ = 0;
  Fifo<Buffer> bounces_;
  BufferPool* buffers_;
  verbs::ReceiveEntry scratch_;
  Ring<Cursor, wire::kMaxRuns, wire::kUsualRuns> runs_;  // Those not yet begun.
  Ring<Run, wire::kMaxRuns, wire::kUsualRuns> deferred_runs_;
  uint32_t deferred_ = 0;
  uint32_t next_deferred_ = 0;  // In the first of those runs.
};

}  // namespace mprud

#endif  // MPRUD_CORE_PLACEMENT_LANE_H_
