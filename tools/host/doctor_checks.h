// What `doctor` looks at, and what it makes of it. A finding is a problem only if it would stop a
// transfer or harm one in silence.

#ifndef MPRUD_TOOLS_HOST_DOCTOR_CHECKS_H_
#define MPRUD_TOOLS_HOST_DOCTOR_CHECKS_H_

#include <string>
#include <vector>

#include "backends/host/device.h"
#include "backends/open/open.h"
#include "backends/setup/exchange.h"

namespace mprud::tool {

struct HostCheck {
  std::string device;  // What a transfer would use. Empty if there is nothing that it could.
  std::vector<host::Finding> findings;
};

HostCheck CheckHost(const host::DeviceOptions& options);

std::vector<host::Finding> CheckPaths(const setup::Link& link);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_HOST_DOCTOR_CHECKS_H_
