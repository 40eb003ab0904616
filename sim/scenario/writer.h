// Writes a scenario as a short file for people. It names no other file. A valid scenario reads back
// equal but for its warnings, unless its name holds the exotic spaces that the reader tidies away,
// or it has more flows than a scenario file can list.

#ifndef MPRUD_SIM_SCENARIO_WRITER_H_
#define MPRUD_SIM_SCENARIO_WRITER_H_

#include <string>

#include "sim/scenario/scenario.h"

namespace mprud::sim {

// Leaves out the defaults, and the fields of a fault that its kind does not take.
std::string WriteScenario(const Scenario& scenario);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_WRITER_H_
