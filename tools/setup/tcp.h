// TCP for the set-up exchange, over IPv4 and IPv6. Boost.Asio stays behind this header.

#ifndef MPRUD_TOOLS_SETUP_TCP_H_
#define MPRUD_TOOLS_SETUP_TCP_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include "core/base/result.h"
#include "core/base/units.h"
#include "core/verbs/address.h"
#include "tools/setup/running_clock.h"

namespace mprud::setup {

// Asked at least every kLongestSleep by whatever waits. True ends the wait with kCancelled.
using Cancelled = std::function<bool()>;
inline Error Cancellation() { return {Code::kCancelled, "interrupted"}; }

class Stream {
 public:
  // Tries every address of `host`, again and again while it refuses, for `patience`.
  static Result<std::unique_ptr<Stream>> Dial(const std::string& host, uint16_t port,
                                              Duration patience, const Cancelled& cancelled);

  virtual ~Stream() = default;

  // What has arrived, perhaps nothing, without waiting. Empty once the stream has ended.
  virtual std::optional<size_t> Read(std::span<char> out) = 0;

  // Gives up within seconds, and then ends the stream. A failure shows at the next Read().
  virtual void Write(std::string_view bytes) = 0;
  virtual void EndWriting() = 0;

  // Why the stream has ended, unless the peer has closed it in good order.
  virtual std::error_code failure() const { return {}; }

  virtual int descriptor() = 0;
  virtual const verbs::Gid& local() const = 0;
  virtual const verbs::Gid& remote() const = 0;
};

class Listener {
 public:
  // `bind` is an address or a name, or empty for everywhere. Port 0 takes any. The port of an
  // earlier listener can be had again at once.
  static Result<std::unique_ptr<Listener>> Open(const std::string& bind, uint16_t port);

  virtual ~Listener() = default;

  // Does not wait. Null if nobody has called, and an error if this process cannot take a call.
  virtual Result<std::unique_ptr<Stream>> Accept() = 0;

  virtual int descriptor() = 0;
  virtual const verbs::Gid& address() const = 0;
  virtual uint16_t port() const = 0;
};

}  // namespace mprud::setup

#endif  // MPRUD_TOOLS_SETUP_TCP_H_
