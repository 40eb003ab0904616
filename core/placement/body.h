// The part of a large message that travels as chunks.
//
// A datagram on a lane has no header, so nothing could say that it is shorter than its slot
// expects. A body is therefore a whole number of chunks. The odd bytes of a message come first, and
// travel with its announcement.

#ifndef MPRUD_CORE_PLACEMENT_BODY_H_
#define MPRUD_CORE_PLACEMENT_BODY_H_

#include <cassert>
#include <cstddef>
#include <cstdint>

#include "core/base/fifo.h"
#include "core/base/sequence.h"
#include "core/placement/memory.h"

namespace mprud {

struct Body {
  Body* next;
  ChunkNumber first;
  ChunkNumber end;
  Memory data;        // The home of the first chunk.
  uint64_t bytes;     // That the buffer has from there on. Short if the receive is too small.
  uint64_t ticket;    // Sending side: the transmitter's, when a part was last sent.
  uint64_t copied;    // Receiving side: the ticket of the latest queued copy that touches it.
  bool is_repaired;   // Sending side: a second copy of some part may still wait in the device.
  bool is_awaited;    // Sending side: it is of a kind that may be granted in advance.
  bool is_copy_only;  // Receiving side: no slot may point into it.

  uint64_t OffsetOf(ChunkNumber chunk, uint32_t chunk_bytes) const {
    return static_cast<uint64_t>(chunk - first) * chunk_bytes;
  }
};

// The bodies of a connection's open messages. Their chunks follow each other with no gap.
class BodyQueue {
 public:
  explicit BodyQueue(ChunkNumber first) : announced_(first), end_(first) {}

  bool empty() const { return bodies_.empty(); }
  ChunkNumber end() const { return end_; }

  // The bodies from there on are only foreseen.
  ChunkNumber announced() const { return announced_; }
  bool has_announced() const { return !empty() && bodies_.front()->first < announced_; }

  // Numbers the body's chunks.
  void Push(Body* body, uint64_t chunks) {
    assert(announced_ == end_ && "what is foreseen comes last");
    Foresee(body, chunks);
    announced_ = end_;
  }

  // The same for a message that is expected, until it is confirmed in its turn or dropped.
  void Foresee(Body* body, uint64_t chunks) {
    body->first = end_;
    end_ += static_cast<int64_t>(chunks);
    body->end = end_;
    bodies_.Push(body);
  }
  void Confirm(const Body& body) {
    assert(body.first == announced_);
    announced_ = body.end;
  }
  void DropForeseen() {
    Fifo<Body> kept;
    while (has_announced()) kept.Push(bodies_.Pop());
    bodies_ = kept;
    recent_ = nullptr;
  }

  void Pop() {
    if (bodies_.Pop() == recent_) recent_ = nullptr;
  }

  // The chunk must belong to a body in the queue. Searches that move forward are cheap.
  Body& Find(ChunkNumber chunk) {
    if (recent_ == nullptr || chunk < recent_->first) recent_ = bodies_.front();
    assert(recent_ != nullptr && chunk >= recent_->first && chunk < end_);
    while (chunk >= recent_->end) recent_ = recent_->next;
    return *recent_;
  }

 private:
  Fifo<Body> bodies_;
  Body* recent_ = nullptr;
  ChunkNumber announced_;
  ChunkNumber end_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PLACEMENT_BODY_H_
