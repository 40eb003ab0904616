// What a survey says to people about one port: its state, its MTU, and the GIDs chosen on it.

#ifndef MPRUD_BACKENDS_IBVERBS_FINDINGS_H_
#define MPRUD_BACKENDS_IBVERBS_FINDINGS_H_

#include <span>
#include <string>
#include <vector>

#include "backends/ibverbs/choice.h"
#include "backends/ibverbs/inventory.h"
#include "backends/os/device.h"

namespace mprud::ibverbs {

// `chosen` holds the choices on all ports.
void ExplainPort(const FoundPort& port, std::span<const Choice> chosen,
                 const os::DeviceOptions& options, std::vector<os::Finding>& findings);

// "0 (fe80::1, RoCEv1), 1 (10.0.0.1, RoCEv2)".
std::string ListGids(const PortState& port);

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_FINDINGS_H_
