#include "backends/ibverbs/ibverbs.h"

#include "backends/ibverbs/plan.h"
#include "backends/os/interfaces.h"

namespace mprud::ibverbs {

os::Survey Survey(const os::DeviceOptions& options) {
  return Plan::Make(options, os::ListInterfaces(), System::OfHost()).survey();
}

Result<std::unique_ptr<os::Device>> Open(const os::DeviceOptions& options) {
  return Plan::Make(options, os::ListInterfaces(), System::OfHost()).Open(options);
}

}  // namespace mprud::ibverbs
