#include "tools/adapters/fabric/device_kind.h"

#include "backends/open/environment.h"
#include "backends/open/open.h"

namespace mprud::fabric {

bool WouldPinMemory() {
  const Result<backends::Defaults> defaults = backends::ReadDefaults(backends::ListVariables());
  if (!defaults.ok()) return false;
  const Result<backends::Choices> choices =
      backends::Choose({.name = defaults->device, .addresses = defaults->addresses});
  return choices.ok() && choices->best() == backends::Backend::kRdma;
}

}  // namespace mprud::fabric
