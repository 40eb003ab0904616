// Two runs of `mprud`, joined by one open connection.
//
// They meet over TCP, prove their key if they have one, pair their addresses, open their devices,
// find a datagram size that fits the paths, and connect. All further talk is messages: the TCP
// connection stays open only because the system closes it when a process ends.

#ifndef MPRUD_TOOLS_PROGRAM_SESSION_H_
#define MPRUD_TOOLS_PROGRAM_SESSION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/os/device.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "frontends/include/mprud/mprud.h"
#include "tools/setup/endpoint.h"

namespace mprud::tool {

inline constexpr uint16_t kDefaultPort = 18515;

// What both sides must prove that they know, before anything else.
struct SessionKey {
  std::string text;
  bool is_one_time = false;  // A server says it on standard error.
};

struct SessionOptions {
  os::DeviceOptions device;
  uint16_t port = kDefaultPort;        // TCP. Zero lets a server take any, and say which.
  std::string bind;                    // Where a server listens. Empty for everywhere.
  std::optional<uint32_t> paths;       // The client's choice. By default as many as the library's.
  std::optional<uint32_t> mtu;         // The most payload in a datagram.
  std::optional<Placement> placement;  // If a server has none, it takes its client's.
  std::optional<Duration> peer_timeout;  // Likewise.
  std::optional<SessionKey> key;
};

// What a client has come for.
struct Request {
  std::string command;  // "copy", "perf bw". A server refuses all but its own.
  std::string details;  // The command's own JSON, of a few KB at most.
};

struct PathEnds {
  std::string local;  // Addresses, as text.
  std::string remote;
};

class Session {
 public:
  // Waits a few seconds for a server that is only just starting.
  static Result<std::unique_ptr<Session>> Dial(const SessionOptions& options,
                                               const std::string& host, const Request& request);

  // Says on standard error where it listens. A client that strays in, fails to set up, or is turned
  // down by `vet`, is told why and noted there too, and the server goes on to the next. `vet` sees
  // the request's details. Ends with kCancelled if the program is interrupted.
  static Result<std::unique_ptr<Session>> Serve(
      const SessionOptions& options, const std::string& command,
      const std::function<Status(const std::string& details)>& vet);

  // The same for one client after another, each of which goes to `work`. Those that call meanwhile
  // wait their turn. Returns what has ended it.
  static Error ServeAll(const SessionOptions& options, const std::string& command,
                        const std::function<Status(const std::string& details)>& vet,
                        const std::function<void(Session&)>& work);

  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  virtual mprud_endpoint* endpoint() const = 0;
  virtual mprud_queue* queue() const = 0;
  virtual mprud_connection connection() const = 0;

  // Zeroed and registered for writing, on huge pages where there are any. Both live as long as the
  // session, and so outlive every operation.
  struct Buffer {
    std::span<std::byte> bytes;
    mprud_region* region;
  };
  virtual Result<Buffer> Allocate(size_t bytes, uint32_t region_flags) = 0;

  // How many more bytes the memlock limit lets Allocate() have.
  virtual size_t memory_left() const = 0;

  // One turn of the loop, and the connection's events that it brought, which stay good until the
  // next. If there is nothing to do it may first sleep (in event mode) or yield, until `until` at
  // the latest; a signal or Wake() ends that.
  virtual std::span<const mprud_event> Turn(Time until) = 0;

  // Takes a system call. True once the peer's system has said that its process is gone.
  virtual bool HasPeerEnded() { return false; }

  // From any thread.
  virtual void Wake() = 0;

  virtual const std::string& device_name() const = 0;  // "udp", or "mlx5_0:1,mlx5_1:1".
  virtual const std::string& peer_name() const = 0;    // Its IP address.
  virtual const std::vector<PathEnds>& paths() const = 0;
  virtual const setup::Agreed& agreed() const = 0;
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_SESSION_H_
