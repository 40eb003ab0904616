// How an endpoint tells its caller what has happened. Failures are events too.

#ifndef MPRUD_CORE_TRANSPORT_EVENT_H_
#define MPRUD_CORE_TRANSPORT_EVENT_H_

#include <compare>
#include <cstdint>

#include "core/base/result.h"

namespace mprud {

// Names a connection of one endpoint. The random token tells it from later ones at its index.
struct ConnectionId {
  uint32_t index = 0;
  uint32_t token = 0;

  friend auto operator<=>(const ConnectionId&, const ConnectionId&) = default;
};

struct Event {
  enum class Kind : uint8_t {
    kConnectRequest,  // Answer with Accept() or Reject().
    kConnected,       // On both sides, once each knows of the other.
    kClosed,          // The last event of every connection, after those of all its operations.
    kSent,            // Success means that the peer's receive has completed.
    kReceived,
    kWritten,   // The bytes are in the peer's region.
    kNotified,  // A write with an immediate is in place. It took a receive, but not its buffer.
    kRead,
    kAtomic,
  };

  bool ends_operation() const {
    return kind != Kind::kConnectRequest && kind != Kind::kConnected && kind != Kind::kClosed;
  }

  Kind kind = Kind::kClosed;
  Code code = Code::kOk;  // For kClosed: kOk after a graceful close, otherwise the cause.
  bool has_immediate = false;
  ConnectionId connection;  // For a shared receive that was cancelled unused, all zero.
  uint64_t tag = 0;         // The caller's own: the operation's, or else the connection's.
  uint64_t size = 0;        // Of the message. With kTruncated, more than the receive could hold.
  uint64_t value = 0;       // The immediate, what an atomic found, or for kClosed an errno or zero.
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_EVENT_H_
