// How failures leave the library: as a status, with a sentence for mprud_last_error().

#ifndef MPRUD_FRONTENDS_C_ERRORS_H_
#define MPRUD_FRONTENDS_C_ERRORS_H_

#include <cstdint>
#include <exception>
#include <string_view>

#include "core/base/result.h"
#include "frontends/include/mprud/mprud.h"

namespace mprud::library {

mprud_status StatusOf(Code code);

// Each keeps the message for this thread, and returns the status.
mprud_status Fail(mprud_status status, std::string_view message) noexcept;
inline mprud_status Fail(const Error& error) { return Fail(StatusOf(error.code), error.message); }

// For a call on a connection.
mprud_status Tell(const Status& status, mprud_connection connection);

// What calls throw once the endpoint's router has stopped.
struct Stopped : std::exception {
  const char* what() const noexcept override {
    return "the endpoint ran out of memory and has stopped; close it, and open another";
  }
};

// What calls throw in a forked child.
struct Inherited : std::exception {
  const char* what() const noexcept override {
    return "the endpoint was opened before fork(), so this child may only close it; open another";
  }
};

// For the end of a connection whose datagrams this host would not send.
void TellOfBlockage(const mprud_event& closed);

// Allocates nothing, since a busy caller meets it often.
mprud_status FailAsFull(const char* limit, uint32_t size);

// For a catch block.
mprud_status FailWithException() noexcept;

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_ERRORS_H_
