// The memlock limit, which bounds what RDMA devices may pin for this process: their queues, and
// registered memory once for each NIC.

#ifndef MPRUD_BACKENDS_OS_LOCKED_MEMORY_H_
#define MPRUD_BACKENDS_OS_LOCKED_MEMORY_H_

#include <cstddef>
#include <optional>

namespace mprud::os {

// Raises the soft limit to the hard one, and returns it. Nothing if there is no limit, or if the
// process is privileged to pass it.
std::optional<size_t> RaiseMemlockLimit();

// Slow. What counts against the limit now.
size_t PinnedBytes();

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_LOCKED_MEMORY_H_
