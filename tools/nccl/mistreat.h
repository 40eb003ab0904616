// A bad network for MPRUD's UDP device that needs no privilege. The device sends by sendmmsg() and
// sendto(). This library turns the second into the first, so a program defines only that, and calls
// this.

#ifndef MPRUD_TOOLS_NCCL_MISTREAT_H_
#define MPRUD_TOOLS_NCCL_MISTREAT_H_

#include <sys/socket.h>

#include <cstdint>

namespace mprud::nccl::driver {

// Loses `percent` of the datagrams, doubles as many, and sends as many after the rest of their
// bundle.
void SendBadly(int socket, msghdr& bundle, uint32_t percent);

}  // namespace mprud::nccl::driver

#endif  // MPRUD_TOOLS_NCCL_MISTREAT_H_
