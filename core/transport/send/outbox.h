// The open messages of one outgoing stream, from their post until they are given back.
//
// Waiting a round trip for slots would cost a small message more than a copy does. So one of up to
// 16 KiB goes at once, in segments to the peer's shared queue, and tiny ones share a datagram. A
// larger one sends only its announcement that way, and leaves its body to the Feeder.
//
// A message is given back once it is delivered, answered if it asks something, and no repair of it
// is left in the NIC.

#ifndef MPRUD_CORE_TRANSPORT_SEND_OUTBOX_H_
#define MPRUD_CORE_TRANSPORT_SEND_OUTBOX_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/base/counters.h"
#include "core/base/fifo.h"
#include "core/placement/body.h"
#include "core/placement/copier.h"
#include "core/recovery/ledger.h"
#include "core/transport/operation.h"
#include "core/transport/position.h"
#include "core/transport/send/outlet.h"

namespace mprud {

class Outbox {
 public:
  struct Means {
    Operations& operations;
    Copier& copier;
    Duration cadence;
  };

  Outbox(const Means& means, const Ties& ties, const Position& first);

  // What an outbox leaves to that of the next epoch.
  struct Legacy {
    Fifo<Operation> open;
    Fifo<Operation> finished;
    Fifo<Operation> answered;
    Code part_failure;
  };
  Legacy legacy() const { return {open_, finished_, answered_, part_failure_}; }
  void Inherit(Legacy legacy);

  // The first report of that epoch says which of those were delivered in the last. Until then there
  // is no credit. False if it names more than there were.
  bool CatchUp(MessageNumber delivered, Code refusal, ChunkNumber first_chunk);

  void Push(Operation* send) {
    Lay(*send, 0);
    backlog_bytes_ += send->bytes;
    open_.Push(send);
    if (unsent_ == nullptr) unsent_ = send;
  }

  // Before anything of the open messages has been sent: the first sends so many chunks' worth as
  // segments, as far as the receiver's credit goes.
  void LeadWith(uint32_t chunks);

  // The bytes of a message in the outbox are now at its `data`.
  static void OnMoved(Operation& send);

  bool has_undelivered() const { return !open_.empty(); }
  bool has_unsent() const { return unsent_ != nullptr; }
  bool has_finished() const { return !finished_.empty(); }
  bool is_waiting_for_device() const {
    return has_finished() && finished_.front()->partner == nullptr;
  }
  bool is_forecast() const { return is_forecast_; }
  uint64_t backlog_bytes() const { return backlog_bytes_; }
  BodyQueue& bodies() { return bodies_; }
  const BodyQueue& bodies() const { return bodies_; }
  SegmentNumber sent_end() const { return next_segment_; }
  SegmentNumber limit() const { return limit_; }
  MessageNumber completed() const { return completed_; }

  // Answers that are done with. The caller takes them out.
  Fifo<Operation>& answered() { return answered_; }

  // Whether the receiver's credit covers a segment that is still to be sent.
  bool HasSendable(Ledger& ledger) const {
    return next_segment_ < std::min(end_segment_, limit_) ||
           (!ledger.lost_segments().empty() && ledger.lost_segments().Lowest() < limit_);
  }

  // Returns whether the limit rose.
  bool SetLimit(uint32_t limit);

  void Transmit(Outlet& outlet, Ledger& ledger, const PathSet& paths, Time now);

  // The receiver has delivered all below `delivered`, and that one has failed unless `refusal` is
  // kOk. False if the ledger contradicts it.
  bool OnDelivered(MessageNumber delivered, Code refusal, const Ledger& ledger);

  // Ends every open send: those below `delivered` with success, the rest with `code`. What awaits
  // the answer to one of the rest is marked with that code.
  void Cancel(MessageNumber delivered, Code code);

  // Hands out the events of finished sends, and returns when to be called again at the latest.
  Time GiveBack(Time now) { return finished_.empty() ? kNever : GiveBackFinished(now); }

  void CheckInvariants() const;

 private:
  static bool IsTiny(const Operation& send) { return send.bytes <= wire::kMaxTinyBytes; }

  void Lay(Operation& send, uint32_t leading) {
    send.is_repaired = false;
    if (!IsTiny(send)) return Cut(send, leading);
    send.has_body = false;
    send.record.length = static_cast<uint16_t>(send.bytes);
    const uint32_t bytes = wire::EncodedBytes(send.record);
    if (bytes > bundle_room_ || next_segment_ == end_segment_) {
      ++end_segment_;
      bundle_room_ = mtu_ - wire::kBundleHeaderBytes;
    }
    bundle_room_ -= bytes;
    send.first_segment = end_segment_ - 1;
    send.end_segment = end_segment_;
  }
  [[gnu::noinline]] void Cut(Operation& send, uint32_t leading);

  void LayAgain(ChunkNumber first_chunk, uint32_t leading);

  // One segment, and the message that it begins or goes on with.
  struct Cursor {
    Operation* send;
    MessageNumber message;
    SegmentNumber segment;
  };

  // Each moves the cursor to the next segment.
  void Send(Cursor& at, const Outlet::Departure& departure, Outlet& outlet) const;
  void SendBundle(Cursor& at, const Outlet::Departure& departure, Outlet& outlet) const;

  std::byte* PutMessage(std::byte* out, const Operation& send, Memory last) const;
  void Finish(Code code, bool device_may_hold_it);
  void HandOver(Operation* send);
  Time GiveBackFinished(Time now);

  Operations& operations_;
  Copier& copier_;
  Transmitter& transmitter_;
  ConnectionCounters& counters_;
  RarePathCounts& rare_;
  Duration patience_;  // With a device that holds a finished send.
  uint32_t mtu_;
  uint32_t chunk_bytes_;
  uint8_t priority_;
  bool is_forecast_;
  Code part_failure_ = Code::kOk;  // Of an operation whose last part has not been handed over.
  uint32_t bundle_room_ = 0;       // In the last segment.
  Fifo<Operation> open_;
  Fifo<Operation> finished_;
  Fifo<Operation> answered_;
  Operation* unsent_ = nullptr;  // The first with a segment not yet sent,
  MessageNumber unsent_number_;  // and its number.
  BodyQueue bodies_;
  uint64_t backlog_bytes_ = 0;
  MessageNumber completed_;
  MessageNumber inherited_end_;  // The device may hold an earlier epoch's copy of those below.
  SegmentNumber next_segment_;
  SegmentNumber end_segment_;
  SegmentNumber limit_;
  Time patience_ends_ = kNever;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_SEND_OUTBOX_H_
