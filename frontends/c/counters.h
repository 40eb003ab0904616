// The counters that mprud_counter() offers. Their names are kept for good.

#ifndef MPRUD_FRONTENDS_C_COUNTERS_H_
#define MPRUD_FRONTENDS_C_COUNTERS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/counters.h"
#include "core/base/result.h"
#include "frontends/include/mprud/mprud.h"
#include "frontends/watch/exposition.h"

namespace mprud::library {

class Instance;

// All that an endpoint's counters are read from.
struct Readings {
  ConnectionCounters totals;
  EndpointCounters endpoint;
  uint32_t mtu = 0;
  uint64_t registrable_bytes = 0;
};

// Null after the last.
const char* NameOfCounter(uint32_t index);

mprud_status ReadCounter(Instance& instance, mprud_connection connection, std::string_view name,
                         uint64_t& value);

// As mprud_explain().
Result<std::string> ExplainConnection(Instance& instance, mprud_connection connection);

void Expose(const Readings& readings, std::string_view labels, watch::Exposition& exposition);

// MPRUD_COUNTERS=FILE is how someone who cannot change a program sees what MPRUD did for it. If it
// is set, this appends the endpoint's counters as one line of JSON, but only the first time. "%p"
// in the name stands for the process id. A failure is also told on standard error.
mprud_status AppendCounters(Instance& instance);

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_COUNTERS_H_
