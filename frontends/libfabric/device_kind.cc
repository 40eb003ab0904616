#include "frontends/libfabric/device_kind.h"

#include "backends/open/open.h"
#include "frontends/c/environment.h"

namespace mprud::fabric {

bool WouldPinMemory() {
  const Result<library::Defaults> defaults = library::ReadDefaults(library::ListVariables());
  if (!defaults.ok()) return false;
  const Result<backends::Choices> choices =
      backends::Choose({.name = defaults->device, .addresses = defaults->addresses});
  return choices.ok() && choices->best() == backends::Backend::kRdma;
}

}  // namespace mprud::fabric
