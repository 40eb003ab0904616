// Whether a program that leaves the addresses to the library gets ones that work.
//
// `mprud` pairs the addresses of two hosts when they meet. The library cannot: an endpoint chooses
// before it knows its peers. So NCCL or MPI may fail, or use one link, where `perf` uses all.

#ifndef MPRUD_TOOLS_PROGRAM_DOCTOR_LIBRARY_H_
#define MPRUD_TOOLS_PROGRAM_DOCTOR_LIBRARY_H_

#include <cstdint>
#include <optional>

#include "backends/os/device.h"
#include "core/base/result.h"
#include "tools/setup/channel.h"
#include "tools/setup/exchange.h"

namespace mprud::tool {

// Of the options, only the device's name counts, as a program would give it.
os::Finding CheckLibraryAddress(const os::DeviceOptions& options);

// Both sides call it, and the client connects as a program would. Nothing where the two are on one
// host, or no path is alive.
Result<std::optional<os::Finding>> TryLibraryAddresses(setup::Channel& channel,
                                                       const setup::Link& link,
                                                       const os::DeviceOptions& options,
                                                       uint64_t nonce);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_DOCTOR_LIBRARY_H_
