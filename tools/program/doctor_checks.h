// What `doctor` looks at, and what it makes of it. A finding is a problem only if it would stop a
// transfer or harm one in silence.

#ifndef MPRUD_TOOLS_PROGRAM_DOCTOR_CHECKS_H_
#define MPRUD_TOOLS_PROGRAM_DOCTOR_CHECKS_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/open/open.h"
#include "backends/os/device.h"
#include "tools/program/doctor_rates.h"
#include "tools/setup/exchange.h"

namespace mprud::tool {

struct HostCheck {
  std::string device;  // What a transfer would use. Empty if there is nothing that it could.
  std::vector<os::Finding> findings;
};

HostCheck CheckHost(const os::DeviceOptions& options);

std::vector<os::Finding> CheckPaths(const setup::Link& link,
                                    std::span<const std::optional<PathRate>> rates);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_DOCTOR_CHECKS_H_
