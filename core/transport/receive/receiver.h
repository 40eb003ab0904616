// The receiving half of a stream. Segments, chunks and probes go in, and deliveries and reports
// come out.
//
// It joins these parts. The Inbox orders messages and gives each a place. The Granter posts slots
// there, and the Placer brings chunks home. The Reporter says when the sender must be told.

#ifndef MPRUD_CORE_TRANSPORT_RECEIVE_RECEIVER_H_
#define MPRUD_CORE_TRANSPORT_RECEIVE_RECEIVER_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/base/counters.h"
#include "core/placement/placer.h"
#include "core/recovery/reporter.h"
#include "core/transport/position.h"
#include "core/transport/queues/routes.h"
#include "core/transport/receive/granter.h"
#include "core/transport/receive/inbox.h"
#include "core/transport/receive/receive_side.h"

namespace mprud {

class Receiver {
 public:
  Receiver(ReceiveSide& side, const Ties& ties, wire::Stream stream, const Position& first,
           const Inbox::Takers& takers);
  // With slots still posted, it goes only when the whole endpoint does.
  ~Receiver() {
    CountAsHeld(false);
    if (!granter_.has_slots()) granter_.ReleaseAll();
  }

  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;

  // When it is quiet, it can be made again from this.
  Position position() const;
  bool is_quiet() const {
    return inbox_.is_quiet() && !granter_.has_slots() && reporter_.deadline() == kNever &&
           !yielded_;
  }

  wire::Channel channel() const { return channel_; }

  // What a receiver of the next epoch has to know, beside its position.
  struct Legacy {
    bool is_sealed;
    bool is_cancelled;
    Code stopped;
  };

  // Undoes all that is open; only position() and the destructor may follow. The sender knows the
  // outcome of the messages below `completed`.
  Legacy Abandon(uint32_t completed);
  void Inherit(const Legacy& legacy);

  // Touches no buffer or region any more, and asks the sender to begin again.
  void Yield();
  // Takes the slots out of buffers that no message has taken. Returns whether there were any.
  bool DropForecast() {
    if (inbox_.forecast().empty()) return false;
    rare_.Note("forecast_dropped");
    Yield();
    return true;
  }
  void ReportAgain() { reporter_.ReportAtOnce(); }

  // Each takes what follows the Header, and returns false if that makes no sense.
  bool OnSegment(const wire::Header& header, wire::Bytes body, bool is_marked, Time now);
  bool OnPiece(wire::Bytes body, uint32_t path, bool is_marked, Time now);
  bool OnProbe(wire::Bytes body, uint32_t path, Time now);

  size_t OnLaneCompletions(std::span<const verbs::Completion> completions, Time now) {
    has_heard_ = true;
    return granter_.OnCompletions(completions, now);
  }

  // Returns when it must be called again.
  Time Service(Time now);

  // While it holds a report, call this after each Service(), once the sender has had its turn.
  bool holds_report() const { return hold_ != Hold::kNone; }
  Time ServiceHeldReport(Time now);

  void FlushLanes() { granter_.FlushAll(); }
  void Seal() { inbox_.Seal(); }

  // Ends every receive, and takes no more data. Probes are still answered.
  void Cancel(Code code);

  // Whether it waits for the device, and must be called again after the next completion.
  bool is_blocked() const {
    return !cancelled_ && (blocked_ || (inbox_.waits_for_pool() && !yielded_));
  }

  bool has_receives() const { return inbox_.has_receives(); }
  bool has_open() const { return inbox_.has_open(); }
  bool is_sealed() const { return inbox_.is_sealed(); }
  bool is_broken() const { return inbox_.is_broken(); }
  MessageNumber delivered() const { return inbox_.delivered(); }
  uint32_t reply_path() const { return reporter_.reply_path(); }
  Time unheard_at() const { return reporter_.unheard_at(); }

  // Grows whenever the transfer moves on.
  uint64_t progress() const {
    return inbox_.arrived().base().value() + placer_.settled().value() + delivered().value() +
           counters_.chunks_in_place + counters_.chunks_copied;
  }

  void PrefetchPaths() const {
    if (!has_receives()) return;
    reporter_.Prefetch();
    routes_.Prefetch(reply_path());
  }
  void PrefetchHandle() const {
    if (has_receives()) PrefetchObject(routes_.handle(reply_path()));
  }

 private:
  enum class Hold : uint8_t { kNone, kForTheCaller, kForTheAnswer };

  bool takes_data() const { return !cancelled_ && !yielded_; }
  void TakeTurn(Time now);
  void Grant(Time now);
  Time RestIfSilent(Time now);
  void CountAsHeld(bool held);
  void OnNews();
  void Report(bool follows_answer, Time now);
  void SendReport(bool follows_answer, Time now);

  ReceiveSide& side_;
  RarePathCounts& rare_;
  Routes& routes_;
  ConnectionCounters& counters_;
  uint32_t mtu_;
  uint16_t mtu_cut_;
  wire::Channel channel_;
  bool cancelled_ = false;
  bool yielded_ = false;
  bool is_held_ = false;
  bool has_heard_ = false;   // Since the last turn.
  bool is_resting_ = false;  // The sender is silent, and others needed what its lanes held.
  bool owes_grants_ = false;
  bool is_asked_for_all_ = false;
  uint8_t asked_for_all_ = 0;  // Reports in a row, while nothing else arrived.
  bool blocked_ = false;
  Hold hold_ = Hold::kNone;
  uint64_t report_ticket_ = 0;
  uint64_t asked_at_ = 0;  // The progress when it began to ask.
  Time heard_at_;
  SegmentNumber told_limit_;
  Reporter reporter_;
  Placer placer_;
  Inbox inbox_;
  Granter granter_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_RECEIVE_RECEIVER_H_
