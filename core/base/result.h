// Errors as values. Nothing in the core throws, and success never allocates.

#ifndef MPRUD_CORE_BASE_RESULT_H_
#define MPRUD_CORE_BASE_RESULT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace mprud {

enum class Code : uint8_t {
  kOk,
  kInvalidArgument,
  kExhausted,        // A bounded pool or queue is full; try again after completions.
  kDeviceFailure,    // The device refused a call.
  kNotConnected,     // The connection is unknown, or takes no new operations.
  kRejected,         // The peer declined the connection.
  kVersionMismatch,  // The peer speaks another version of the wire format.
  kPeerTimeout,      // Nothing came from the peer for peer_timeout.
  kPeerReset,        // The peer aborted the connection, or no longer knows it.
  kProtocolError,    // The peer contradicted itself.
  kTruncated,        // The message was larger than the receive posted for it.
  kCancelled,        // The connection closed first, or stopped at an earlier failure.
  kDataLost,         // Probes were answered, but all data was lost, for peer_timeout.
  kWrongKey,         // The peer has no region with that key.
  kOutOfRange,       // The range is not within the region, or an atomic's is not aligned.
  kNotAllowed,       // The region or the connection lacks that right.
  kKeyMismatch,      // The two ends do not have the same MPRUD_KEY.
};

constexpr std::string_view Describe(Code code) {
  switch (code) {
    case Code::kOk:
      return "success";
    case Code::kInvalidArgument:
      return "invalid argument";
    case Code::kExhausted:
      return "a pool or queue is full";
    case Code::kDeviceFailure:
      return "the device refused a call";
    case Code::kNotConnected:
      return "the connection is not open";
    case Code::kRejected:
      return "the peer rejected the connection";
    case Code::kVersionMismatch:
      return "the peer speaks another version of the protocol";
    case Code::kPeerTimeout:
      return "the peer was silent for peer_timeout";
    case Code::kPeerReset:
      return "the peer reset the connection";
    case Code::kProtocolError:
      return "the peer broke the protocol";
    case Code::kTruncated:
      return "the message is larger than the posted receive";
    case Code::kCancelled:
      return "the connection closed first, or stopped at an earlier failure";
    case Code::kDataLost:
      return "every path carries probes but loses the data";
    case Code::kWrongKey:
      return "the peer has no region with that key";
    case Code::kOutOfRange:
      return "the range is not within the peer's region, or is not aligned for an atomic";
    case Code::kNotAllowed:
      return "the peer's region or connection does not allow that operation";
    case Code::kKeyMismatch:
      return "the peer has another key, or only one end has one; give both the same MPRUD_KEY";
  }
  return "unknown error";
}

struct Error {
  Code code;
  std::string message;  // Names the thing, the value found, and what to do.
};

// A value, or the reason why there is none.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::move(value)) {}      // NOLINT(google-explicit-constructor)
  Result(Error error) : state_(std::move(error)) {}  // NOLINT(google-explicit-constructor)

  bool ok() const { return state_.index() == 0; }
  Code code() const { return ok() ? Code::kOk : error().code; }
  const Error& error() const { return std::get<1>(state_); }

  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T&& operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }

 private:
  std::variant<T, Error> state_;
};

// Success (`return {};`), or the reason for a failure.
class [[nodiscard]] Status {
 public:
  Status() noexcept {}   // NOLINT(modernize-use-equals-default): that would zero all of it.
  Status(Error error) {  // NOLINT(google-explicit-constructor)
    if (error.code != Code::kOk) error_ = std::move(error);
  }

  bool ok() const { return !error_; }
  Code code() const { return error_ ? error_->code : Code::kOk; }
  const Error& error() const {
    static const Error none{Code::kOk, {}};
    return error_ ? *error_ : none;
  }

 private:
  std::optional<Error> error_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_RESULT_H_
