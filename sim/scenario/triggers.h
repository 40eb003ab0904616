// What the reader, the writer and the search need to know about the triggers of a list of flows.

#ifndef MPRUD_SIM_SCENARIO_TRIGGERS_H_
#define MPRUD_SIM_SCENARIO_TRIGGERS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "sim/scenario/scenario.h"

namespace mprud::sim {

// Those that it waits for or raises.
std::vector<uint32_t> TriggersOf(const FlowSpec& flow);

// Numbers the triggers from 0, in the order in which the flows name them.
void RenumberTriggers(std::span<FlowSpec> flows);

// The first flow that would wait for ever, if any would.
std::optional<size_t> FindStuckFlow(std::span<const FlowSpec> flows);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_TRIGGERS_H_
