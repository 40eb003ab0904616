// A connection's open sends: cuts each message into segments and a body, sends the segments in
// order, and gives each message back once it is delivered and the device has let go of it.

#ifndef MPRUD_CORE_TRANSPORT_OUTBOX_H_
#define MPRUD_CORE_TRANSPORT_OUTBOX_H_

#include <cstdint>

#include "core/base/counters.h"
#include "core/base/fifo.h"
#include "core/placement/body.h"
#include "core/recovery/ledger.h"
#include "core/transport/operation.h"
#include "core/transport/outlet.h"
#include "core/transport/resources.h"

namespace mprud {

class Outbox {
 public:
  // Up to here a copy costs less than the round trip that a grant takes.
  static constexpr uint64_t kMaxSmallMessage = 16384;

  Outbox(Resources& resources, ConnectionCounters& counters, uint32_t first_sequence, uint32_t mtu,
         uint32_t credit);

  void Push(Operation* send);

  // Before anything of the open messages has been sent: the first sends so many chunks' worth as
  // segments, as far as the receiver's credit goes.
  void LeadWith(uint32_t chunks);

  bool has_undelivered() const { return !open_.empty(); }
  bool is_waiting_for_device() const { return !finished_.empty(); }
  uint64_t backlog_bytes() const { return backlog_bytes_; }
  BodyQueue& bodies() { return bodies_; }
  SegmentNumber sent_end() const { return next_segment_; }
  MessageNumber completed() const { return completed_; }

  // Returns whether the limit rose.
  bool SetLimit(uint32_t limit);

  void Transmit(Outlet& outlet, Ledger& ledger, const PathSet& paths, Time now);

  // The receiver has delivered all below `delivered`, and with `refused` could not take that one.
  // False if the ledger contradicts it.
  bool OnDelivered(MessageNumber delivered, bool refused, const Ledger& ledger);

  // Ends every open send: those below `delivered` with success, the rest with `code`.
  void Cancel(MessageNumber delivered, Code code);

  // Hands out the events of finished sends, and returns when to be called again at the latest.
  Time GiveBack(Time now) { return finished_.empty() ? kNever : GiveBackFinished(now); }

 private:
  void Send(Operation& send, SegmentNumber number, uint32_t path, bool is_repair, Outlet& outlet,
            Time now) const;
  void Lay(Operation& send, uint32_t leading);
  void Finish(Code code, bool device_may_hold_it);
  Time GiveBackFinished(Time now);

  Resources& resources_;
  ConnectionCounters& counters_;
  uint32_t mtu_;
  Fifo<Operation> open_;
  Fifo<Operation> finished_;
  Operation* unsent_ = nullptr;  // The first with a segment not yet sent.
  BodyQueue bodies_;
  uint64_t backlog_bytes_ = 0;
  MessageNumber completed_;
  SegmentNumber next_segment_;
  SegmentNumber end_segment_;
  SegmentNumber limit_;
  Time patience_ends_ = kNever;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_OUTBOX_H_
