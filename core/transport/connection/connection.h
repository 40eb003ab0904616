// The life of one connection: its handshake, its streams, and an end by close, reset or silence.
//
//   connecting side:  kConnecting ----------------------------> kOpen -> kEnding -> kClosed
//   listening side:   kAssembling -> kRequested -> kAccepting -> kOpen
//                                               -> kRejecting ---------> kEnding
//
// However it ends, each operation gets one event, after the NIC has let go of its buffer, and the
// event kClosed comes last.

#ifndef MPRUD_CORE_TRANSPORT_CONNECTION_CONNECTION_H_
#define MPRUD_CORE_TRANSPORT_CONNECTION_CONNECTION_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/base/counters.h"
#include "core/base/prefetch.h"
#include "core/transport/connection/account.h"
#include "core/transport/connection/closer.h"
#include "core/transport/connection/connection_side.h"
#include "core/transport/connection/handshake.h"
#include "core/transport/connection/idle_connection.h"
#include "core/transport/connection/streams.h"
#include "core/transport/endpoint.h"
#include "core/transport/operation.h"
#include "core/transport/peer.h"
#include "core/transport/queues/routes.h"

namespace mprud {

class Connection {
 public:
  // It begins by waiting for the fragments of a request, unless Connect() is called.
  Connection(ConnectionSide& side, ConnectionId id);

  // Unpacks an idle one. It ends as kDeviceFailure if it has data to send and no address handles.
  Connection(ConnectionSide& side, IdleConnection& idle, Time now);

  // It has had nothing to do for idle_after.
  bool may_pack() const { return may_pack_; }
  std::unique_ptr<IdleConnection> Pack();

  ConnectionId id() const { return id_; }
  ConnectionInfo Inspect() const;
  const ConnectionCounters& counters() const { return counters_; }

  Status Connect(const EndpointAddress& peer, std::span<const std::byte> private_data,
                 const ConnectionOptions& options);
  Status Accept(std::span<const std::byte> private_data, const ConnectionOptions& options);
  Status Reject(std::span<const std::byte> private_data);
  void Change(bool patient, uint8_t denied) {
    has_lost_patience_ |= options_.patient && !patient;
    options_.patient = patient;
    options_.denied = denied;
  }
  void Close();
  void Abort();

  bool takes_operations() const {
    return (state_ == State::kOpen || state_ == State::kConnecting ||
            state_ == State::kAccepting) &&
           !closer_.is_closing();
  }
  uint16_t pool() const { return options_.pool; }
  ReceiveQueue& receives() { return receives_; }
  void Post(Operation* operation) {
    if (state_ == State::kOpen) return streams_->Post(operation);
    early_.Push(operation);
  }

  // As the Matcher's.
  bool OnTurn(Operation* receive) {
    return streams_->matcher().OnTurn(takes_operations() ? receive : nullptr);
  }
  // For when a receive has been taken out of receives().
  void DropForecast() {
    if (streams_ != nullptr) streams_->DropForecast();
  }

  Operation* Reconsider() {
    return streams_ != nullptr ? streams_->matcher().Reconsider() : nullptr;
  }

  // Takes an operation of the peer's off its region, or else ends the connection. A copy of an
  // answer comes out of `spare_bytes`.
  void Withdraw(Operation& operation, uint64_t& spare_bytes);

  void OnConnectedPolled() {
    holds_event_ = false;
    opening_event_.reset();
  }

  bool answers_repeats() const {
    return state_ == State::kAccepting || state_ == State::kRejecting;
  }
  bool has_opened() const { return streams_ != nullptr; }
  uint32_t paths() const { return routes_ ? routes_->size() : 0; }

  // Whether datagrams for it are still of any use.
  bool is_listening() const { return state_ != State::kEnding && state_ != State::kClosed; }
  void OnConnect(const wire::Connect& connect, wire::Bytes fragment, uint32_t path,
                 const std::byte* grh, Time now);
  void OnDatagram(const wire::Header& header, wire::Bytes body, const std::byte* grh, Time now);
  size_t OnLaneCompletions(wire::Stream stream, std::span<const verbs::Completion> completions,
                           Time now) {
    last_heard_ = last_active_ = now;
    return streams_->OnLaneCompletions(stream, completions, now);
  }
  void OnPortChanged(uint32_t port, bool up, Time now);

  // The system said at `when` that nobody listens at `destination`, where that path leads.
  void OnRefused(uint32_t path, const verbs::Address& destination, Time when);

  // This host would not send over that path.
  void OnUnsent(uint32_t path, const verbs::DeviceEvent& event, Time when);

  // No datagram can reach the endpoint any more. Returns whether that ends it.
  bool OnDeviceLost() {
    if (!is_listening()) return false;
    End(Code::kDeviceFailure);
    return true;
  }

  // Does what is due, and returns when it must be called again.
  Time Service(Time now);
  bool is_blocked() const { return streams_ != nullptr && streams_->is_blocked(); }

  // It is over, and the caller never heard of it, so no kClosed will come.
  bool has_vanished() const { return state_ == State::kClosed && !announced_; }

  // Null unless it is open and takes operations.
  const Streams* open_streams() const { return takes_operations() ? streams_.get() : nullptr; }

  // All that a turn reads of it, less the streams.
  void Prefetch() const { PrefetchBetween(this, &streams_ + 1); }

 private:
  enum class State : uint8_t {
    kAssembling,
    kRequested,
    kRejecting,
    kAccepting,
    kConnecting,
    kOpen,
    kEnding,  // Waiting for the device to let go of the send buffers.
    kClosed,
  };

  bool is_half_open() const {
    return state_ == State::kAssembling || state_ == State::kRequested || answers_repeats();
  }
  void CheckInvariants() const;
  void Adopt(const ConnectionOptions& options);
  void Refuse(wire::Reject::Reason reason, std::span<const std::byte> private_data);
  wire::Extensions OwnExtensions() const {
    return {static_cast<uint8_t>(side_.setting.config.chunk_margin)};
  }
  ConnectionCounters CountersWithGauges() const;
  Status CheckAnswer(std::span<const std::byte> private_data) const;
  void OnOffer(const wire::Origin& origin, const std::byte* grh);
  bool OnOpenDatagram(const wire::Header& header, wire::Bytes body, const std::byte* grh, Time now);
  bool OnAccept(wire::Bytes body, uint32_t path, const std::byte* grh, Time now);
  bool Choose(const std::byte* grh);
  bool OnReject(wire::Bytes body, Time now);
  bool OnClose(wire::Bytes body);
  bool OnPing(wire::Bytes body, uint32_t path, Time now);
  void OnReset();
  void Open(uint32_t path, Time now);

  void OpenStreams(const Positions& positions, Time now);

  Time ServiceRequest(Time now);
  Time ServiceOpen(Time now);
  Time IdleDeadline(Time now);
  Time ServiceClose(Time now);
  void KeepAccount(Time now);
  [[gnu::cold]] void ShowTracer(bool has_settled, Time now);

  // In connection_liveness.cc.
  Time WatchPeer(Time now);
  Time SilenceDeadline(Time now);
  Time HalfOpenDeadline() const;
  Time PullLifeline(Time now);
  void ReviewSeat(Time now);
  Time WatchRequest(Time now);
  bool IsBlocked(Time now) const;
  void OnGone();

  void SayClose(bool is_last);
  void SendReset();
  void End(Code code);
  void Announce(Operation& node, Event::Kind kind, Code code);

  // Every turn reads the members down to streams_.
  ConnectionSide& side_;
  ConnectionId id_;
  State state_ = State::kAssembling;
  Code end_code_ = Code::kOk;
  bool announced_ = false;
  bool holds_event_ = false;  // kConnected is in the queue of events.
  bool may_pack_ = false;
  bool is_confirmed_ = false;       // The peer's end is known to be open too.
  bool has_lost_patience_ = false;  // In this turn. The silence before it does not count.
  Time last_heard_ = kNever;
  Time waiting_since_ = kNever;  // Since when operations have been open.
  Time last_active_ = kAtOnce;
  Time vouched_at_ = kAtOnce;  // When the peer was last known to live, by a lifeline or by others.
  Time seated_at_ = kNever;
  uint64_t arrived_when_seated_ = 0;
  IndexSet heard_over_;  // Paths.
  ConnectionOptions options_;
  ReceiveQueue receives_;
  Closer closer_;
  ConnectionCounters counters_;
  Account account_;
  std::optional<Routes> routes_;
  std::optional<Seat> seat_;  // Once the caller has connected or accepted.
  std::unique_ptr<Streams> streams_;

  uint32_t mtu_ = 0;  // Both are of the handshake.
  uint32_t chunk_margin_ = 0;
  uint32_t lifelines_pulled_ = 0;
  Time pulled_at_ = kAtOnce;  // Until it is confirmed.
  IndexSet refused_;          // Paths, since the peer was last heard.
  Time refused_at_ = kAtOnce;
  IndexSet unsent_;  // Paths, since the peer last answered.
  Time unsent_at_ = kAtOnce;
  int unsent_error_ = 0;

  // Of the tracer's latest look.
  Time shown_at_;
  IndexSet shown_down_;
  bool was_shown_sending_ = false;
  wire::Terms own_terms_{};
  wire::Terms peer_terms_{};
  Handshake handshake_;
  std::vector<std::byte> private_data_;
  Fifo<Operation> early_;  // Posted during the handshake.

  // The request, which is polled before an Accept; then kConnected, after which it is freed.
  std::unique_ptr<Operation> opening_event_;
  Operation closed_event_{};
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_CONNECTION_CONNECTION_H_
