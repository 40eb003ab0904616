// A connection's posted receives: puts the segments in order, matches the Nth message with the
// Nth receive, and delivers in that order.
//
// A segment that is early, or has no receive yet, is parked. The sender is told no higher a limit
// than there are receives and parking for, so a late receiver stops it and loses nothing.

#ifndef MPRUD_CORE_TRANSPORT_INBOX_H_
#define MPRUD_CORE_TRANSPORT_INBOX_H_

#include <cstdint>
#include <span>

#include "core/base/counters.h"
#include "core/base/fifo.h"
#include "core/placement/body.h"
#include "core/placement/parking.h"
#include "core/transport/operation.h"
#include "core/transport/resources.h"
#include "core/wire/format.h"

namespace mprud {

class Inbox {
 public:
  enum class Outcome : uint8_t { kTaken, kDuplicate, kNoRoom, kInvalid };

  // What a new connection can take before its first report.
  static uint16_t FirstCredit(const EndpointConfig& config);

  Inbox(uint32_t first_sequence, uint32_t mtu, BodyQueue& bodies, Resources& resources,
        ConnectionCounters& counters);

  void Post(Operation* receive);

  // `datagram` is a wire::Segment and its payload.
  Outcome OnSegment(const wire::Segment& segment, wire::Bytes datagram);

  // Takes in parked segments that can now be placed.
  void Resume() {
    if (!parking_.empty()) ApplyParked();
  }

  // Completes the receives that are whole. Returns whether the sender should hear of it.
  bool Deliver(ChunkNumber settled);

  // The sender knows the outcome of all messages below `completed`.
  void OnSenderKnows(uint32_t completed);

  // Ends every receive. No slot may still point into one.
  void Cancel(Code code);

  bool empty() const { return receives_.empty(); }
  bool is_broken() const { return broken_; }  // The stream contradicted itself.
  bool is_refusing() const { return refusing_; }
  MessageNumber delivered() const { return delivered_; }
  const wire::SegmentSet& arrived() const { return arrived_; }
  SegmentNumber arrived_end() const { return arrived_end_; }
  SegmentNumber limit() const;

 private:
  void ApplyParked();
  void Apply(wire::Bytes datagram);
  bool Match(const wire::Segment& segment);
  void Finish(Code code);

  uint32_t mtu_;
  uint32_t most_credit_;
  BodyQueue& bodies_;
  EventQueue& events_;
  ConnectionCounters& counters_;
  Parking parking_;
  Fifo<Operation> receives_;
  Operation* filling_ = nullptr;  // The first that lacks segments.
  uint32_t unfilled_ = 0;         // That one and those after it.
  bool matched_ = false;          // Whether filling_ has had its first,
  uint32_t filled_bytes_ = 0;     // and how much of its stream it has.
  bool refusing_ = false;
  bool broken_ = false;
  MessageNumber delivered_;
  SegmentNumber applied_;
  SegmentNumber disordered_until_;  // Segments have come out of order, so any may need parking.
  SegmentNumber arrived_end_;
  wire::SegmentSet arrived_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_INBOX_H_
