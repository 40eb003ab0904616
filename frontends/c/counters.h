// The counters that mprud_counter() offers. Their names are kept for good.

#ifndef MPRUD_FRONTENDS_C_COUNTERS_H_
#define MPRUD_FRONTENDS_C_COUNTERS_H_

#include <cstdint>
#include <string_view>

#include "frontends/c/instance.h"
#include "frontends/include/mprud/mprud.h"

namespace mprud::library {

mprud_status ReadCounter(Instance& instance, mprud_connection connection, std::string_view name,
                         uint64_t& value);

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_COUNTERS_H_
