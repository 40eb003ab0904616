#include "backends/ibverbs/ibverbs.h"

#include <utility>

#include "backends/host/interfaces.h"
#include "backends/ibverbs/device.h"
#include "backends/ibverbs/plan.h"

namespace mprud::ibverbs {

host::Survey Survey(const host::DeviceOptions& options) {
  return Plan::Make(options, host::ListInterfaces()).survey();
}

Result<std::unique_ptr<host::Device>> Open(const host::DeviceOptions& options) {
  const Plan plan = Plan::Make(options, host::ListInterfaces());
  if (!plan.status.ok()) return plan.status.error();
  auto device = std::make_unique<Device>(plan.choices, options);
  if (const Status status = device->Start(); !status.ok()) return status.error();
  return {std::move(device)};
}

}  // namespace mprud::ibverbs
