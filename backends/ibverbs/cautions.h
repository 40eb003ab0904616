// What a survey says of a RoCEv2 port's driver: where paths share a route, and what becomes of ECN.

#ifndef MPRUD_BACKENDS_IBVERBS_CAUTIONS_H_
#define MPRUD_BACKENDS_IBVERBS_CAUTIONS_H_

#include <span>
#include <string>
#include <vector>

#include "backends/ibverbs/choice.h"
#include "backends/os/device.h"

namespace mprud::ibverbs {

// `own` holds the choices on one port, at least one.
void ExplainDriver(std::span<const Choice> own, const os::DeviceOptions& options,
                   std::vector<os::Finding>& findings);

// A sentence if the choices have one port, on which all paths over IPv4 take one route.
std::string WarnOfOneRoute(std::span<const Choice> chosen);

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_CAUTIONS_H_
