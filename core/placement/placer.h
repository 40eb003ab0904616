// Brings every chunk of a stream to its home in the caller's buffer, wherever the NIC put it.
//
// After a loss or reordering, a chunk lands in a slot that was posted for another. Its immediate
// says which chunk it is, so it can be copied home. But its own slot may still be posted, and the
// NIC would then overwrite the copy with the next datagram. We say that such a home is guarded. A
// chunk whose home is guarded is parked, and copied when that slot has been used up or flushed.
//
// So a chunk is home for good once it has arrived and is unguarded, and settled() says how far that
// holds. A chunk is granted only once, before the sender may send it, so no guard is ever put on a
// home that already has its data.
//
// Copies may finish later. Those that move a chunk out of a slot or through parking depend on each
// other, and keep their order. Those from a spare buffer straight home may run side by side.

#ifndef MPRUD_CORE_PLACEMENT_PLACER_H_
#define MPRUD_CORE_PLACEMENT_PLACER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/base/counters.h"
#include "core/base/ring_bitmap.h"
#include "core/base/sequence.h"
#include "core/placement/body.h"
#include "core/placement/lane.h"
#include "core/placement/parking.h"
#include "core/wire/format.h"

namespace mprud {

class Placer {
 public:
  enum class Outcome : uint8_t {
    kInPlace,
    kCopied,     // It is home, or parked.
    kDuplicate,  // It had arrived before.
    kNoRoom,     // It could not be parked, and must be sent again.
    kInvalid,    // It was never granted, or has the wrong length.
  };

  Placer(ChunkNumber first, uint32_t chunk_bytes, BufferPool& buffers, Copier& copier,
         ConnectionCounters& counters);

  // Allocates all that chunks will need.
  void Reserve();

  BodyQueue& bodies() { return bodies_; }
  const BodyQueue& bodies() const { return bodies_; }
  const wire::ChunkSet& arrived() const { return arrived_; }
  ChunkNumber granted() const { return granted_; }

  // All chunks below it are home, and no posted slot can touch them. As of the last Settle().
  ChunkNumber settled() const { return settled_; }
  void Settle();

  // Chunks that have a buffer and fit the window, but are not yet granted.
  int64_t grantable() const { return std::min(bodies_.end(), settled_ + span_) - granted_; }

  // The next `count` chunks may be sent; with `guarded`, slots have been posted over their homes.
  void Grant(uint32_t count, bool guarded);

  // Chunks from `fence` on are kept until it has moved past them, unless a slot lies in their home.
  void SetFence(ChunkNumber fence);
  static constexpr ChunkNumber kNoFence{UINT64_MAX};

  // With nothing parked, a guarded chunk cannot have arrived before.
  bool takes_streaks() const { return parking_.empty(); }

  // Each slot of the streak holds the very chunk that it was posted for.
  void OnStreak(const Streak& streak) {
    const ChunkNumber lowest = streak.step > 0 ? streak.chunk : streak.chunk - (streak.count - 1);
    guarded_.ClearRange(lowest, lowest + streak.count);
    arrived_.InsertRange(lowest, lowest + streak.count);
    counters_.chunks_in_place += streak.count;
  }

  // A whole chunk, named by the wire, has filled `slot`.
  Outcome OnChunk(const Slot& slot, uint32_t name);

  // The slot was flushed, or took something that is no chunk.
  void Release(const Slot& slot);

  Outcome OnPiece(uint32_t name, bool is_back, std::span<const std::byte> bytes);

  void CheckInvariants() const;

  // The body has settled, and its message is about to take effect.
  void Commit(const Body& body) {
    parking_.copier().MakeDue(body.copied);
    if (body.data.space() != 0) parking_.copier().Flush(body.data);
  }

  // Forgets what is parked, and waits for all copies, for a connection that will deliver no more.
  void Abandon();

 private:
  using Bitmap = wire::ChunkSet::Bitmap;

  struct Source {
    Memory place;
    bool is_fresh;  // A buffer of the endpoint's own, as the device left it.
  };

  Source Fresh(const Buffer& bounce) const { return {buffers_.PayloadOf(bounce), true}; }
  Source Parked(const Buffer& parked) const { return {buffers_.PayloadOf(parked), false}; }

  bool KeepBehindFence(const Slot& slot, ChunkNumber chunk);
  Outcome Rescue(ChunkNumber chunk, Source payload);
  bool Store(ChunkNumber chunk, uint32_t offset, Source from, size_t bytes);
  void CopyHome(ChunkNumber chunk, uint32_t offset, Source from, size_t bytes);
  void Copy(ChunkNumber chunk, Memory to, Source from, size_t bytes);
  void MarkArrived(ChunkNumber chunk);

  uint32_t chunk_bytes_;
  int64_t span_;
  BufferPool& buffers_;
  ConnectionCounters& counters_;
  Parking parking_;
  Fifo<Buffer> fenced_;  // Bounce buffers, each with a whole chunk. They cost no second copy.
  BodyQueue bodies_;
  ChunkNumber settled_;
  ChunkNumber granted_;
  ChunkNumber fence_ = kNoFence;
  Copier::Ticket latest_copy_ = 0;
  Copier::Ticket latest_in_order_ = 0;
  wire::ChunkSet arrived_;
  Bitmap guarded_;
  Bitmap front_piece_;  // Of chunks that have not wholly arrived.
  Bitmap back_piece_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PLACEMENT_PLACER_H_
