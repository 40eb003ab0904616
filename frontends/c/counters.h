// The counters that mprud_counter() offers. Their names are kept for good.

#ifndef MPRUD_FRONTENDS_C_COUNTERS_H_
#define MPRUD_FRONTENDS_C_COUNTERS_H_

#include <cstdint>
#include <string_view>

#include "frontends/c/instance.h"
#include "frontends/include/mprud/mprud.h"

namespace mprud::library {

// Null after the last.
const char* NameOfCounter(uint32_t index);

mprud_status ReadCounter(Instance& instance, mprud_connection connection, std::string_view name,
                         uint64_t& value);

// MPRUD_COUNTERS=FILE is how someone who cannot change a program sees what MPRUD did for it. If it
// is set, this appends the endpoint's counters as one line of JSON, but only the first time. "%p"
// in the name stands for the process id. A failure is also told on standard error.
mprud_status AppendCounters(Instance& instance);

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_COUNTERS_H_
