// How failures leave the library: as a status, with a sentence for mprud_last_error().

#ifndef MPRUD_BACKENDS_LIBRARY_ERRORS_H_
#define MPRUD_BACKENDS_LIBRARY_ERRORS_H_

#include <cstdint>
#include <string_view>

#include "core/api/mprud/mprud.h"
#include "core/base/result.h"

namespace mprud::library {

mprud_status StatusOf(Code code);

// Each keeps the message for this thread, and returns the status.
mprud_status Fail(mprud_status status, std::string_view message) noexcept;
inline mprud_status Fail(const Error& error) { return Fail(StatusOf(error.code), error.message); }
inline mprud_status Tell(const Status& status) {
  return status.ok() ? MPRUD_OK : Fail(status.error());
}

// Allocates nothing, since a busy caller meets it often.
mprud_status FailAsFull(const char* limit, uint32_t size);

// For a catch block.
mprud_status FailWithException() noexcept;

}  // namespace mprud::library

#endif  // MPRUD_BACKENDS_LIBRARY_ERRORS_H_
