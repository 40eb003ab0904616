// How an endpoint tells its caller what has happened. Failures are events too.

#ifndef MPRUD_CORE_TRANSPORT_EVENT_H_
#define MPRUD_CORE_TRANSPORT_EVENT_H_

#include <compare>
#include <cstdint>

#include "core/base/result.h"

namespace mprud {

// Names a connection of one endpoint. An old id never names a later connection.
struct ConnectionId {
  uint32_t index = 0;
  uint32_t token = 0;

  friend auto operator<=>(const ConnectionId&, const ConnectionId&) = default;
};

struct Event {
  enum class Kind : uint8_t {
    kConnectRequest,  // Answer with Accept() or Reject().
    kConnected,       // On both sides, once each knows of the other.
    kSent,            // Success means that the peer's receive has completed.
    kReceived,
    kClosed,  // The last event of every connection, after those of all its operations.
  };

  Kind kind = Kind::kClosed;
  Code code = Code::kOk;  // For kClosed: kOk after a graceful close, otherwise the cause.
  ConnectionId connection;
  uint64_t tag = 0;   // The caller's own, from Send() or Receive().
  uint64_t size = 0;  // Of the message. With kTruncated, more than the receive could hold.
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_EVENT_H_
