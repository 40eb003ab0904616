// For LD_PRELOAD: makes MPRUD's UDP lose, double and reorder 2% of its datagrams each.

#include <span>

#include "tools/nccl/mistreat.h"

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int sendmmsg(int socket, mmsghdr* bundles, unsigned count, int /*flags*/) {
  for (mmsghdr& bundle : std::span(bundles, count)) {
    mprud::nccl::driver::SendBadly(socket, bundle.msg_hdr, 2);
  }
  return static_cast<int>(count);
}
