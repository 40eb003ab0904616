// What the core tells a device that encrypts and authenticates, and what it hears back.
//
// Such a device has keys for each connection, so it must know whose each address handle and lane
// is. Otherwise it is a device like any other, and the core sees only datagrams in the clear. One
// that did not open completes without an immediate. On a lane its bytes are then zeros, and on a
// shared queue they are a Notice.

#ifndef MPRUD_CORE_VERBS_SEALS_H_
#define MPRUD_CORE_VERBS_SEALS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/verbs/address.h"
#include "core/verbs/device.h"

namespace mprud::verbs {

class Seals {
 public:
  struct Notice {
    enum class Kind : uint8_t {
      kForged,
      kStale,  // A replay, or for a connection that is gone.

      // These have an answer, which is no longer than the datagram was.
      kStranger,
      kChallenge,  // The request was made with the key, but may be a recording.
    };

    Kind kind = Kind::kForged;
    uint8_t path = 0;
    uint8_t is_urgent = 0;  // The answer should take the lifeline.
    uint8_t length = 0;
    uint32_t shared_queue = 0;
    uint32_t immediate = 0;

    // Unless these are wildcards, the answer should not go back the way that the datagram came.
    Gid from{};
    Gid to{};
    uint32_t to_lid = 0;

    std::array<std::byte, 64> answer{};
  };

  virtual ~Seals() = default;

  // The immediate of a Connect is a ticket, which is good until the next poll for receives. This
  // makes a new connection the one that answers the request.
  virtual void Adopt(uint32_t ticket, uint32_t index, uint32_t token) = 0;

  // What is sent with the handle is sealed for that connection. One that was not adopted is a
  // request of our own. A handle that is never bound carries only the answers of notices.
  virtual void Bind(AddressHandle& handle, uint32_t index, uint32_t token) = 0;
  virtual void BindToRequest(AddressHandle& handle, uint32_t ticket) = 0;

  // From now on the lane takes only what that connection's peer has yet to send.
  virtual void Lend(QueuePair& lane, uint32_t index) = 0;

  // The connection is gone. Its handles may still send.
  virtual void End(uint32_t index) = 0;
};

}  // namespace mprud::verbs

#endif  // MPRUD_CORE_VERBS_SEALS_H_
