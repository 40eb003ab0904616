// RoCE and InfiniBand devices, through rdma-core. Several NICs appear as one device with several
// ports.

#ifndef MPRUD_BACKENDS_IBVERBS_IBVERBS_H_
#define MPRUD_BACKENDS_IBVERBS_IBVERBS_H_

#include <memory>

#include "backends/os/device.h"
#include "core/base/result.h"

namespace mprud::ibverbs {

// Every device, port and GID that `options` allows, and why each would be used or not.
os::Survey Survey(const os::DeviceOptions& options);

// With no addresses in `options`, it takes all of the survey's candidates.
Result<std::unique_ptr<os::Device>> Open(const os::DeviceOptions& options);

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_IBVERBS_H_
