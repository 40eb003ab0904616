// A random scenario for each seed: small enough to run in milliseconds, and leaning towards edges.
// It is one that the reader accepts, and that a correct transport passes.

#ifndef MPRUD_SIM_SEARCH_DRAW_H_
#define MPRUD_SIM_SEARCH_DRAW_H_

#include <cstdint>

#include "sim/scenario/scenario.h"

namespace mprud::sim {

Scenario DrawScenario(uint64_t seed);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SEARCH_DRAW_H_
