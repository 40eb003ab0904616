// An open connection that has nothing under way, packed into a few hundred bytes.
//
// An active connection takes kilobytes and an address handle for each path, and most of an
// endpoint's peers are quiet at any time. So each side packs a connection that has been idle, and
// unpacks it at the next operation or datagram, without telling the other. Meanwhile it only pings
// its peer every few seconds. If no answer comes it is unpacked, to probe all its paths.

#ifndef MPRUD_CORE_TRANSPORT_CONNECTION_IDLE_CONNECTION_H_
#define MPRUD_CORE_TRANSPORT_CONNECTION_IDLE_CONNECTION_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/counters.h"
#include "core/transport/connection/connection_side.h"
#include "core/transport/operation.h"
#include "core/transport/position.h"
#include "core/transport/queues/routes.h"
#include "core/transport/work.h"
#include "core/wire/endpoint_address.h"

namespace mprud {

class IdleConnection {
 public:
  struct Facts {
    ConnectionId peer;
    ConnectionOptions options;
    uint32_t paths;
    uint16_t chunk_margin;
    uint16_t mtu_cut;  // How far the counters' MTU lies below that of the handshake.
    Routes::Labels labels;
    ConnectionCounters counters;
    Positions positions;
    int64_t paused_at_ns;  // Of its account. Zero if it has sent nothing.
  };
  struct Contents {
    Facts facts;
    std::vector<Contact> contacts;  // The peer's.
  };

  IdleConnection(ConnectionId id, const Contents& contents, const ReceiveQueue& receives,
                 Time last_heard);

  ConnectionId id() const { return id_; }
  Contents Unpack() const;
  ReceiveQueue& receives() { return receives_; }
  Time last_heard() const { return last_heard_; }
  bool is_unanswered() const { return pinged_at_ != kNever; }

  void OnPing(ConnectionSide& side, const wire::Ping& ping, uint32_t path, Time now);

  // Returns when it must be called again, or nothing if it must be unpacked.
  std::optional<Time> Service(ConnectionSide& side, Time now);

 private:
  // Over the lifeline of a path, if one is given.
  void Ping(ConnectionSide& side, bool is_answer, std::optional<uint32_t> lifeline) const;

  ConnectionId id_;
  ReceiveQueue receives_;
  Time last_heard_;
  Time pinged_at_ = kNever;
  std::unique_ptr<std::byte[]> packed_;  // NOLINT(*-avoid-c-arrays): it holds its own length.
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_CONNECTION_IDLE_CONNECTION_H_
