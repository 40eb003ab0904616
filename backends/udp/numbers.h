// The queue pair number that a peer can know without being told.

#ifndef MPRUD_BACKENDS_UDP_NUMBERS_H_
#define MPRUD_BACKENDS_UDP_NUMBERS_H_

#include <cstdint>

namespace mprud::udp {

// On every port, this also names the first queue pair that was made there to receive. That is an
// endpoint's shared queue, so an IP address and a UDP port are enough to reach an endpoint.
inline constexpr uint16_t kFirstReceiver = 1;

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_NUMBERS_H_
