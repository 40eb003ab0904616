// Makes a failing scenario as small as it can be while it still fails.
//
// Every candidate is a scenario that the reader accepts and that is as fair as a drawn one, so a
// failure cannot be shrunk into one that is the scenario's own fault.

#ifndef MPRUD_SIM_SEARCH_SHRINK_H_
#define MPRUD_SIM_SEARCH_SHRINK_H_

#include <cstdint>
#include <functional>

#include "sim/scenario/scenario.h"

namespace mprud::sim {

// Asks `still_fails` at most `max_tries` times. The result is the last candidate that did.
Scenario Shrink(Scenario scenario, const std::function<bool(const Scenario&)>& still_fails,
                uint32_t max_tries);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SEARCH_SHRINK_H_
