// Finds the users' bytes that MPRUD copies in among its headers: tiny messages, and the ends of
// writes. The NIC reads those from the transport's own memory, so only the wire format shows that
// they are payload. It also says which connection a header is for.

#ifndef MPRUD_SIM_RUN_WIRE_TAP_H_
#define MPRUD_SIM_RUN_WIRE_TAP_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>

#include "core/transport/event.h"
#include "sim/nic/datagram.h"

namespace mprud::sim {

class WireTap {
 public:
  // For either end of a connection.
  void Name(ConnectionId id, uint32_t flow, uint32_t connection);

  // `bytes` are the front of a datagram for a shared queue.
  Label Read(std::span<const std::byte> bytes) const;

 private:
  std::unordered_map<uint32_t, Label> labels_;  // By token.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_WIRE_TAP_H_
