// The halves of an open connection, and the way of each operation and datagram to the right one.
//
// A stream delivers in order, so the answer to a read must not share one with a send that waits for
// its receive. Each direction therefore has two streams, for requests and for answers, and a
// connection has up to four halves. Those for answers are made when the first read or atomic needs
// them. A half is made anew for each epoch of its stream.

#ifndef MPRUD_CORE_TRANSPORT_CONNECTION_STREAMS_H_
#define MPRUD_CORE_TRANSPORT_CONNECTION_STREAMS_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "core/transport/operation.h"
#include "core/transport/position.h"
#include "core/transport/receive/matcher.h"
#include "core/transport/receive/receiver.h"
#include "core/transport/receive/responder.h"
#include "core/transport/receive/stall.h"
#include "core/transport/send/sender.h"

namespace mprud {

class Streams {
 public:
  Streams(SendSide& sending, ReceiveSide& receiving, const Ties& ties, const Positions& positions,
          ReceiveQueue& receives, Time now);

  // For a quiet connection.
  Positions positions() const;

  Sender& sender() { return *sender_; }
  const Sender& sender() const { return *sender_; }
  const Receiver& receiver() const { return *receiver_; }
  Matcher& matcher() { return matcher_; }
  const Sender* answering() const { return answering_.get(); }  // Null until it is needed.

  // The one whose waits count: answers hold the bytes, where there are any.
  Sender& main_sender() {
    return answering_ != nullptr && answering_->has_undelivered() ? *answering_ : *sender_;
  }
  PathCounters counters(uint32_t path) const;

  // Anything but a receive.
  void Post(Operation* operation) {
    if (operation->partner != nullptr) Await(operation->partner);
    sender_->Post(operation);
  }

  // A datagram of a stream. False if it makes no sense.
  bool OnDatagram(const wire::Header& header, wire::Bytes body, bool is_marked, Time now);
  size_t OnLaneCompletions(wire::Stream stream, std::span<const verbs::Completion> completions,
                           Time now) {
    return (stream == wire::kRequests ? receiver_ : awaiting_->receiver)
        ->OnLaneCompletions(completions, now);
  }
  void OnPortChanged(uint32_t port, bool up, Time now);

  // Returns when it must be called again.
  Time Service(Time now);

  // Why the connection cannot go on, or kOk.
  Code failure() const;

  // Takes a peer's operation off its region. False if only ending the connection can.
  bool Withdraw(Operation& operation, uint64_t& spare_bytes);

  // For closing. The peer will deliver no request from `delivered` on.
  void CancelRequests(std::optional<uint32_t> delivered);
  void CancelReceives() { receiver_->Cancel(Code::kCancelled); }
  bool MayTakeRequests() const;
  void Seal() { receiver_->Seal(); }

  // Returns whether any receive had slots in advance.
  bool DropForecast() { return receiver_->DropForecast(); }

  // Ends everything. GiveBack() must follow for as long as it holds buffers.
  void Cancel(Code code);
  Time GiveBack(Time now);
  bool holds_buffers() const {
    return sender_->holds_buffers() || (answering_ != nullptr && answering_->holds_buffers());
  }

  // Operations of our own, other than receives, are unfinished.
  bool has_requests() const { return sender_->has_undelivered() || awaits_answers(); }

  // Messages are under way, in either direction.
  bool is_active() const {
    return has_requests() || receiver_->has_open() || !responder_.is_quiet();
  }

  // Nothing is known that positions() and the posted receives do not hold.
  bool is_quiet() const;

  // Whether it must be called again after the device's next completion.
  bool is_blocked() const {
    return sender_->is_blocked() || receiver_->is_blocked() ||
           (answering_ != nullptr && answering_->is_blocked()) ||
           (awaiting_ != nullptr && awaiting_->receiver->is_blocked());
  }

  Time unanswered_since() const;
  void OnVouched(Time when);

  // When the peer last said that it does not hear us.
  Time unheard_at() const;

  // Grows whenever a transfer moves on.
  uint64_t progress() const;

  // Segments and chunks of ours.
  uint64_t arrived() const {
    return sender_->arrived() + (answering_ != nullptr ? answering_->arrived() : 0);
  }
  uint32_t mtu() const {
    return std::min(sender_->mtu(), answering_ != nullptr ? answering_->mtu() : UINT32_MAX);
  }

  // The second reads what the first has fetched.
  void PrefetchPaths() const {
    sender_->PrefetchPath();
    receiver_->PrefetchPaths();
  }
  void PrefetchHandles() const {
    sender_->PrefetchHandle();
    receiver_->PrefetchHandle();
  }

 private:
  struct Awaiting {
    Awaiting(ReceiveSide& side, const Ties& ties, const Position& position)
        : matcher(side.operations, ties.routes.local(), awaited, nullptr),
          receiver(std::in_place, side, ties, wire::kAnswers, position,
                   Inbox::Takers{matcher, nullptr}) {}

    ReceiveQueue awaited;
    Matcher matcher;
    std::optional<Receiver> receiver;
  };

  bool awaits_answers() const {
    return awaiting_ != nullptr && awaiting_->receiver->has_receives();
  }
  [[gnu::noinline]] Awaiting& awaiting();
  void Await(Operation* awaited) { awaiting().awaited.Push(awaited); }
  bool OnSenderDatagram(const wire::Header& header, wire::Bytes body, Time now);
  [[gnu::cold]] bool OnOtherEpoch(const wire::Header& header, wire::Bytes body, Time now);
  [[gnu::cold]] void Restart(Sender& sender, uint32_t mtu, Time now);
  [[gnu::noinline]] Time WatchClaims(Time now);
  [[gnu::cold]] void OnHeardAgain();
  [[gnu::noinline]] void MakeAnswering(Time now);
  void PrepareAnswers(Time now);
  bool TakeSeat();
  Time ServiceSenders(Time now);
  bool CollectAnswered();

  SendSide& sending_;
  ReceiveSide& receiving_;
  Ties ties_;
  Position answers_out_;  // Until those halves are made.
  Position answers_in_;
  std::unique_ptr<Sender> answering_;
  std::unique_ptr<Awaiting> awaiting_;
  Matcher matcher_;
  Responder responder_;
  Stall stall_;
  uint32_t heard_stamp_ = 0;  // Of the latest datagram through the shared queue.
  bool has_yielded_ = false;  // And has not heard the peer since.
  bool has_gone_on_ = false;  // It has passed others for a seat, since it last had nothing to send.
  std::optional<Receiver> receiver_;  // Neither is ever empty.
  std::optional<Sender> sender_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_CONNECTION_STREAMS_H_
