// How figures are shown to people: rounded, and with a unit that suits their size.

#ifndef MPRUD_SIM_REPORT_WORDING_H_
#define MPRUD_SIM_REPORT_WORDING_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/units.h"
#include "core/text/text.h"
#include "sim/run/outcome.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

// "4.125 us", "5.031 ms", "10 s".
std::string ShowTime(Duration time);

// "512 B", "1.5 MiB".
std::string ShowBytes(uint64_t bytes);

// With at most `decimals` decimals, or "null".
std::string ShowNumber(std::optional<double> number, int decimals = 4);

// "flow 0 (h0 to h1)".
std::string ShowFlow(const FabricSpec& fabric, size_t number, const FlowOutcome& flow);

// "ecmp routing, PFC". It names the queue-pair cache, as a model, if that is on.
std::string ShowFabric(const FabricSpec& fabric);

// "ecmp routing, PFC, hosts that cost time, no payload".
std::string ShowSetting(const Scenario& scenario);

// "mprud, 4 paths, auto placement", or "rc".
std::string ShowTransport(const TransportSpec& transport);

// The first few of at least one name: "h0, h1, h2, h3 and 9 more".
std::string ShowNames(const std::vector<std::string>& names);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_REPORT_WORDING_H_
