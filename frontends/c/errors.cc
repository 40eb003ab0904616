#include "frontends/c/errors.h"

#include <fmt/core.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <exception>
#include <new>

namespace mprud::library {
namespace {

// Of a fixed size, so that it can tell of a lack of memory, and be read while a thread exits.
thread_local std::array<char, 1024> last_error{};

}  // namespace

mprud_status StatusOf(Code code) {
  switch (code) {
    case Code::kOk:
      return MPRUD_OK;
    case Code::kInvalidArgument:
      return MPRUD_ERR_INVALID;
    case Code::kExhausted:
      return MPRUD_ERR_FULL;
    case Code::kDeviceFailure:
      return MPRUD_ERR_DEVICE;
    case Code::kNotConnected:
      return MPRUD_ERR_NOT_CONNECTED;
    case Code::kRejected:
      return MPRUD_ERR_REJECTED;
    case Code::kVersionMismatch:
      return MPRUD_ERR_VERSION;
    case Code::kPeerTimeout:
    case Code::kDataLost:
      return MPRUD_ERR_TIMEOUT;
    case Code::kPeerReset:
      return MPRUD_ERR_RESET;
    case Code::kProtocolError:
      return MPRUD_ERR_PROTOCOL;
    case Code::kTruncated:
      return MPRUD_ERR_TRUNCATED;
    case Code::kCancelled:
      return MPRUD_ERR_CANCELLED;
    case Code::kWrongKey:
      return MPRUD_ERR_KEY;
    case Code::kOutOfRange:
      return MPRUD_ERR_RANGE;
    case Code::kNotAllowed:
      return MPRUD_ERR_ACCESS;
    case Code::kKeyMismatch:
      return MPRUD_ERR_AUTH;
  }
  return MPRUD_ERR_DEVICE;
}

mprud_status Fail(mprud_status status, std::string_view message) noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

mprud_status Tell(const Status& status, mprud_connection connection) {
  if (status.ok()) return MPRUD_OK;
  // Only its index, since the rest is its secret token and programs log this.
  return Fail(StatusOf(status.code()),
              fmt::format("connection {}: {}", connection >> 32, status.error().message));
}

void TellOfBlockage(const mprud_event& closed) {
  std::array<char, 128> cause{};
  std::snprintf(last_error.data(), last_error.size(),
                "connection %" PRIu64
                ": this host would not carry its datagrams: %s; check its routes and firewall",
                closed.connection,
                strerror_r(static_cast<int>(closed.value), cause.data(), cause.size()));
}

mprud_status FailAsFull(const char* limit, uint32_t size) {
  std::snprintf(last_error.data(), last_error.size(),
                "%s of %u is used up; poll for events and try again, or raise it", limit, size);
  return MPRUD_ERR_FULL;
}

mprud_status FailWithException() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return Fail(MPRUD_ERR_DEVICE, "out of memory; ask for smaller queues or fewer operations");
  } catch (const Inherited& error) {
    return Fail(MPRUD_ERR_INVALID, error.what());
  } catch (const std::exception& error) {
    return Fail(MPRUD_ERR_DEVICE, error.what());
  }
}

}  // namespace mprud::library

const char* mprud_last_error() { return mprud::library::last_error.data(); }

const char* mprud_strerror(int status) {
  static constexpr std::array kMeanings = {
      "success",
      "an argument, option or MPRUD_* variable is wrong",
      "a queue or pool is full",
      "the device or the system refused",
      "the connection is unknown, closing or closed",
      "the peer declined the connection, or does not listen",
      "the peer speaks another version of the protocol",
      "nothing got through for the peer timeout",
      "the peer aborted the connection, or has restarted",
      "the peer broke the protocol",
      "the message was larger than its receive",
      "it was cancelled, or its connection was closed first",
      "the peer has no region with that key",
      "the range is outside the peer's region, or the atomic is not aligned",
      "the peer's region lacks that right",
      "operations or connections still use it",
      "there is no such receive or counter",
      "the peer has another key, or only one end has one; give both the same MPRUD_KEY",
  };
  static_assert(kMeanings.size() == 1 - MPRUD_ERR_AUTH);
  return status <= 0 && status >= MPRUD_ERR_AUTH ? kMeanings[-status] : "unknown status";
}
