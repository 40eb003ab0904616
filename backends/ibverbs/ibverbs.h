// RoCE and InfiniBand devices, through rdma-core. Several NICs appear as one device with several
// ports.

#ifndef MPRUD_BACKENDS_IBVERBS_IBVERBS_H_
#define MPRUD_BACKENDS_IBVERBS_IBVERBS_H_

#include <memory>

#include "backends/host/device.h"
#include "core/base/result.h"

namespace mprud::ibverbs {

// Every device, port and GID that `options` allows, and why each would be used or not.
host::Survey Survey(const host::DeviceOptions& options);

// With no addresses in `options`, it takes all of the survey's candidates.
Result<std::unique_ptr<host::Device>> Open(const host::DeviceOptions& options);

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_IBVERBS_H_
