// UD queue pairs over UDP, for hosts with no RDMA device.
//
// Each address is a port with one receiving socket, whose UDP port number stands in the LID. A
// small header names the queue pair, its Q_Key and the immediate. The flow label chooses the
// source port, so that ECMP spreads paths as it does for RoCE.

#ifndef MPRUD_BACKENDS_UDP_UDP_H_
#define MPRUD_BACKENDS_UDP_UDP_H_

#include <memory>
#include <span>

#include "backends/os/device.h"
#include "core/base/result.h"

namespace mprud::udp {

// The addresses in `options`, or else those of every running interface: IPv4 before IPv6, and
// loopback last.
os::Survey Survey(const os::DeviceOptions& options);

// With no addresses in `options`, it takes the survey's best.
Result<std::unique_ptr<os::Device>> Open(const os::DeviceOptions& options);

// With a port for each of these, in place of the addresses in `options`. One may be a wildcard.
Result<std::unique_ptr<os::Device>> OpenOn(std::span<const os::Candidate> candidates,
                                           const os::DeviceOptions& options);

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_UDP_H_
