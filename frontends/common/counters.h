// MPRUD_COUNTERS=FILE: how someone who cannot change a program sees what MPRUD did for it.

#ifndef MPRUD_FRONTENDS_COMMON_COUNTERS_H_
#define MPRUD_FRONTENDS_COMMON_COUNTERS_H_

#include <string_view>

#include "frontends/include/mprud/mprud.h"

namespace mprud::adapters {

// Appends the endpoint's totals to the file as one line of JSON, if the variable is set. "%p" in
// its name stands for the process id. A failure is told on standard error.
void AppendCounters(mprud_endpoint* endpoint, std::string_view adapter);

}  // namespace mprud::adapters

#endif  // MPRUD_FRONTENDS_COMMON_COUNTERS_H_
