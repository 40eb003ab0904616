// The life of one connection: handshake, two halves, and an end by close, reset or silence.
//
// However it ends, each operation gets one event after the device has let go of its buffer, and
// kClosed comes last.

#ifndef MPRUD_CORE_TRANSPORT_CONNECTION_H_
#define MPRUD_CORE_TRANSPORT_CONNECTION_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/base/counters.h"
#include "core/transport/closer.h"
#include "core/transport/endpoint.h"
#include "core/transport/handshake.h"
#include "core/transport/operation.h"
#include "core/transport/receiver.h"
#include "core/transport/resources.h"
#include "core/transport/routes.h"
#include "core/transport/sender.h"

namespace mprud {

class Connection {
 public:
  // It begins by waiting for the fragments of a request, unless Connect() is called.
  Connection(Resources& resources, ConnectionId id);

  ConnectionId id() const { return id_; }
  ConnectionInfo Inspect() const;

  Status Connect(const EndpointAddress& peer, std::span<const std::byte> private_data);
  Status Accept(std::span<const std::byte> private_data);
  Status Reject(std::span<const std::byte> private_data);
  void Close();
  void Abort();

  bool takes_operations() const {
    return (state_ == State::kOpen || state_ == State::kConnecting ||
            state_ == State::kAccepting) &&
           !closer_.is_closing();
  }
  void Post(Operation* operation);

  // Whether datagrams for it are still of any use.
  bool is_listening() const { return state_ < State::kEnding; }
  void OnConnect(const wire::Connect& connect, wire::Bytes fragment, uint32_t path, Time now);
  void OnDatagram(const wire::Header& header, wire::Bytes body, const std::byte* grh, Time now);
  size_t OnLaneCompletions(std::span<const verbs::Completion> completions, Time now) {
    last_heard_ = now;
    return receiver_->OnLaneCompletions(completions, now);
  }
  void OnPortChanged(uint32_t port, bool up, Time now);

  // Does what is due, and returns when it must be called again.
  Time Service(Time now);
  bool is_blocked() const {
    return sender_ != nullptr &&
           (sender_->is_blocked() || (is_listening() && receiver_->is_blocked()));
  }

  // It is over, and the caller never heard of it, so no kClosed will come.
  bool has_vanished() const { return state_ == State::kClosed && !announced_; }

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

  Status CheckAnswer(std::span<const std::byte> private_data) const;
  void OnOffer(const wire::Origin& origin);
  bool OnOpenDatagram(const wire::Header& header, wire::Bytes body, const std::byte* grh, Time now);
  bool OnAccept(wire::Bytes body, uint32_t path, Time now);
  bool OnReject(wire::Bytes body);
  bool OnClose(wire::Bytes body);
  void OnReset();
  void Open(uint32_t path, Time now);

  Time ServiceOpen(Time now);
  Time ServiceClose(Time now);
  Time SilenceDeadline(Time now);
  void SayClose(bool is_last);
  void SendReset();
  void End(Code code);
  void Announce(Operation& node, Event::Kind kind, Code code);

  Resources& resources_;
  ConnectionId id_;
  State state_ = State::kAssembling;
  Code end_code_ = Code::kOk;
  bool announced_ = false;
  Time last_heard_ = kNever;
  Time waiting_since_ = kNever;  // Since when operations have been open.
  std::unique_ptr<Routes> routes_;
  std::unique_ptr<Sender> sender_;
  std::unique_ptr<Receiver> receiver_;
  Closer closer_;
  ConnectionCounters counters_;
  wire::Terms own_terms_;
  wire::Terms peer_terms_{};
  Handshake handshake_;
  std::vector<std::byte> private_data_;
  Fifo<Operation> early_;  // Posted during the handshake.
  Operation request_event_{};
  Operation connected_event_{};
  Operation closed_event_{};
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_CONNECTION_H_
