// What a sender waits for when its turn is over.

#ifndef MPRUD_CORE_TRANSPORT_SEND_HOLDUP_H_
#define MPRUD_CORE_TRANSPORT_SEND_HOLDUP_H_

#include <cstdint>

namespace mprud {

enum class Holdup : uint8_t {
  kPosts,     // Nothing is undelivered.
  kDelivery,  // All that was posted is on its way.
  kReceive,   // The receiver has no place for the next message.
  kGrants,    // Or credit for segments.
  kWindow,
  kDevice,
  kAnswer,  // Probes have had none.
  kCount,
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_SEND_HOLDUP_H_
