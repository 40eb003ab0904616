#include "backends/ibverbs/ibverbs.h"

#include "backends/host/interfaces.h"
#include "backends/ibverbs/plan.h"

namespace mprud::ibverbs {

host::Survey Survey(const host::DeviceOptions& options) {
  return Plan::Make(options, host::ListInterfaces(), System::OfHost()).survey();
}

Result<std::unique_ptr<host::Device>> Open(const host::DeviceOptions& options) {
  return Plan::Make(options, host::ListInterfaces(), System::OfHost()).Open(options);
}

}  // namespace mprud::ibverbs
