// The messages of one incoming stream, from their first segment until they take effect.
//
// Segments come over many paths, in any order, and messages must take effect in the order posted.
// The inbox puts segments in order, and gives each message its place: a receive from the Matcher,
// or a range of a region from the Responder. Several messages can be filling at once, and each is
// delivered when it is whole and all before it are.
//
// A segment that is early, or whose message has no place yet, is parked. The sender is told no
// higher a limit than there are receives and parking for, so a late receiver stops it.

#ifndef MPRUD_CORE_TRANSPORT_RECEIVE_INBOX_H_
#define MPRUD_CORE_TRANSPORT_RECEIVE_INBOX_H_

#include <cstdint>
#include <utility>

#include "core/base/counters.h"
#include "core/base/fifo.h"
#include "core/placement/parking.h"
#include "core/placement/placer.h"
#include "core/transport/config.h"
#include "core/transport/operation.h"
#include "core/transport/position.h"
#include "core/transport/receive/fence.h"
#include "core/transport/receive/matcher.h"
#include "core/transport/receive/responder.h"
#include "core/wire/format.h"
#include "core/wire/message.h"

namespace mprud {

class Inbox {
 public:
  enum class Outcome : uint8_t { kTaken, kDuplicate, kNoRoom, kInvalid };

  // Where messages go. Answers have no responder.
  struct Takers {
    Matcher& matcher;
    Responder* responder;
  };

  // What a new connection can take before its first report.
  static uint16_t FirstCredit(const EndpointConfig& config);

  struct Means {
    const EndpointConfig& config;
    const Pool<Operation>& served;
    BufferPool& buffers;
    Copier& copier;
  };

  Inbox(const Means& means, const Ties& ties, const Position& first, Placer& placer,
        const Takers& takers);

  // `datagram` follows the Header of a segment or bundle, and begins with its `number`.
  Outcome OnSegment(wire::Type type, uint32_t number, wire::Bytes datagram);

  // Lets the messages that are whole take effect, and takes in what is parked if it now can.
  void Advance();

  // Expects further messages, until their chunks reach `end`.
  void Foresee(ChunkNumber end) {
    if (forecast_.is_on() && delivered_ >= forecasts_from_ && !IsStuck() && waiting_ == nullptr &&
        !matcher_.is_gathering()) {
      forecast_.Extend(end);
    }
  }
  const Forecast& forecast() const { return forecast_; }
  void DropForecast() { forecast_.Drop(); }

  // Whether something has been delivered or refused since the last call.
  bool TakeNews() { return std::exchange(has_news_, false); }

  // The sender knows the outcome of all messages below `completed`.
  void OnSenderKnows(uint32_t completed);

  // A sender that spreads its segments over a long round trip may have more on their way than the
  // shared queue holds, or than could be parked.
  void SetPaced(bool is_paced) { is_paced_ = is_paced; }

  // No further message gets a place.
  void Seal() {
    sealed_ = true;
    if (responder_ != nullptr) responder_->DropHeldOver();
  }

  // Ends every receive. No slot may still point into one.
  void Cancel(Code code);

  // Gives back what the open messages have taken, for another inbox. No slot may still point there.
  void Undo();

  // Whether the stream must stop at the message that it is refusing. Stop() keeps refusal() as it
  // is for good.
  bool must_stop() const { return stops_ && refusing_; }
  void Stop(Code refusal) { stopped_ = refusal; }
  Code stopped() const { return stopped_; }

  // The sender can do nothing until the caller or another connection has done something.
  bool is_held() const { return !placer_.bodies().has_announced() && IsStuck() && !sealed_; }

  bool has_open() const { return !open_.empty() || waiting_ != nullptr; }
  bool has_receives() const { return has_open() || matcher_.has_receives(); }
  bool is_sealed() const { return sealed_; }
  bool is_quiet() const {
    return !has_open() && parking_.empty() && !matcher_.is_gathering() && !IsStuck() &&
           forecast_.empty() && !KnowsOfGap();
  }
  bool waits_for_pool() const { return lacked_room_; }
  bool is_broken() const { return broken_; }  // The stream contradicted itself.

  // Why message delivered() failed, while the sender has yet to hear of it.
  Code refusal() const { return refusing_ ? open_.front()->event.code : stopped_; }

  MessageNumber delivered() const { return delivered_; }
  const wire::SegmentSet& arrived() const { return arrived_; }
  SegmentNumber limit() const;

  void CheckInvariants() const;

 private:
  bool IsStuck() const;
  bool KnowsOfGap() const;
  void ApplyParked();

  // Each returns false if a message must wait.
  bool Apply(wire::Type type, wire::Bytes datagram);
  bool ApplyBundle(wire::Bytes datagram);
  bool ApplySegment(wire::Bytes datagram);
  bool Begin(const wire::Message& message, uint32_t stream_bytes, uint64_t front_bytes);

  bool DeliverAtOnce(const wire::Message& message);
  bool MayBegin(const wire::Message& message, uint64_t size);
  bool IsFenced(const Operation& operation) const {
    return stops_ && operation.record.verb == wire::Verb::kWrite && &operation != open_.front();
  }
  bool Land(const Operation& operation, uint64_t offset, wire::Bytes bytes);
  Operation* Admit(const wire::Message& message, uint64_t size);
  bool Break();
  void Deliver();
  bool IsHeldByReads() const { return responder_ != nullptr && responder_->is_fetching(); }
  void Succeed(Operation* operation);
  void Fail(Operation* operation, Code code);
  Operation* PopOpen();

  uint32_t mtu_;
  uint32_t chunk_bytes_;
  uint32_t most_credit_;
  const Pool<Operation>& served_;
  RarePathCounts& rare_;
  Placer& placer_;
  Matcher& matcher_;
  Responder* responder_;
  ConnectionCounters& counters_;
  Parking parking_;
  Fence fence_;
  Forecast forecast_;
  Fifo<Operation> open_;          // They have a place, and have not taken effect.
  Operation* waiting_ = nullptr;  // The next, whose claim was not granted at once.
  Operation* filling_ = nullptr;  // The last of open_, if it lacks segments,
  uint32_t filled_bytes_ = 0;     // and how much of its stream it has.
  bool stops_;                    // At a failure.
  bool is_doomed_ = false;        // It will, so no further message gets a place.
  bool lacked_fence_ = false;     // The fence had no room for the next bytes.
  Code stopped_ = Code::kOk;
  bool refusing_ = false;
  bool broken_ = false;
  bool sealed_ = false;
  bool has_news_ = false;
  bool lacked_room_ = false;  // In the pool of served operations.
  MessageNumber begun_;
  MessageNumber delivered_;

  // A later epoch first delivers a message, so that misses cannot follow each other for ever.
  MessageNumber forecasts_from_;

  SegmentNumber applied_;
  bool is_paced_ = false;
  uint8_t overflows_ = 0;
  SegmentNumber overflow_end_;      // Of the segments that could not be parked.
  SegmentNumber disordered_until_;  // Segments have come out of order, so any may need parking.
  wire::SegmentSet arrived_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_RECEIVE_INBOX_H_
