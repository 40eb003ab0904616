// Applies one --set to a document. It changes only the tree: the result is checked as a file is.

#ifndef MPRUD_SIM_SCENARIO_OVERRIDE_H_
#define MPRUD_SIM_SCENARIO_OVERRIDE_H_

#include <cstdint>
#include <string_view>

#include "sim/scenario/diagnostics.h"
#include "sim/scenario/document.h"

namespace mprud::sim {

// `assignment` is KEY=VALUE, with a key like `workload.0.size` or `workload[0].size` and a YAML
// value. Missing maps are made, and the index just past a list's end adds an entry.
void ApplyOverride(std::string_view assignment, uint32_t override_number, DocumentNode& root,
                   Diagnostics& diagnostics);

// Whether setting `key` undoes `earlier`, a key or an assignment: it is the same key, or holds it.
bool Replaces(std::string_view key, std::string_view earlier);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_OVERRIDE_H_
