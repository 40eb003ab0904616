// Reads what callers pass in. All that can be wrong with it is found here, in the caller's thread,
// so that a mistake gets the same answer with and without an engine thread.
//
// Each Read() copies a struct of any version, fills in its defaults and checks it.

#ifndef MPRUD_FRONTENDS_C_CHECKS_H_
#define MPRUD_FRONTENDS_C_CHECKS_H_

#include <cstddef>

#include "frontends/c/entry.h"
#include "frontends/include/mprud/mprud.h"

namespace mprud::library {

mprud_status Read(const mprud_endpoint_options* given, mprud_endpoint_options& options);
mprud_status Read(const mprud_connection_options* given, mprud_connection_options& options);
mprud_status Read(const mprud_region_options* given, const void* data, size_t length,
                  mprud_region_options& options);
mprud_status Read(const mprud_operation& given, const Instance& instance,
                  mprud_operation& operation);

// A short cut for most operations: true if it has one buffer and no more flags than MPRUD_QUIET,
// and Read() would find nothing wrong with it.
bool IsPlain(const mprud_operation& operation, const Instance& instance);

mprud_status CheckPart(const Region& whole, const void* data, size_t length, uint32_t flags);
mprud_status CheckArray(const char* items, const void* array, int count);
mprud_status CheckChangeableFlags(uint32_t flags);
mprud_status CheckPrivateData(const void* data, size_t length);
mprud_status CheckRange(const char* name, int64_t value, int64_t least, int64_t most);

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_CHECKS_H_
