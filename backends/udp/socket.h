// UDP sockets, bound and set up. None of them blocks, and a forked child has none of them.

#ifndef MPRUD_BACKENDS_UDP_SOCKET_H_
#define MPRUD_BACKENDS_UDP_SOCKET_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "backends/os/fork.h"
#include "backends/os/socket_address.h"
#include "core/base/result.h"
#include "core/verbs/address.h"

namespace mprud::udp {

// Asked of each socket, for its direction. Without privilege the kernel gives at most
// net.core.rmem_max and wmem_max.
inline constexpr int kSocketBufferBytes = 4 << 20;

// An address of this host, or the wildcard of a family.
struct Local {
  verbs::Gid gid{};
  std::string interface;  // A link-local IPv6 address means nothing without it.
};

class Socket {
 public:
  // Takes any port if `port` is zero, in use or privileged.
  static Result<std::unique_ptr<Socket>> ForReceiving(const Local& local, uint16_t port);

  // It never fragments, and queues the errors that its datagrams meet (IP_RECVERR).
  static Result<std::unique_ptr<Socket>> ForSending(const Local& local);

  // Likewise, but on the port of `first`, and for one destination. Null if the system refuses.
  static std::unique_ptr<Socket> ConnectedTwin(Socket& first, const Local& local,
                                               const os::SocketAddress& destination);

  explicit Socket(int family);

  int descriptor() const { return descriptor_.get(); }
  uint16_t port() const { return port_; }
  bool can_bundle() const { return can_bundle_; }

  // Of the datagrams that state none. It stays unset if the kernel refuses.
  std::optional<uint8_t> traffic_class() const { return traffic_class_; }
  void SetTrafficClass(uint8_t traffic_class, bool is_ipv4);

  // What the kernel granted of kSocketBufferBytes for receiving.
  uint32_t buffer_bytes() const { return buffer_bytes_; }

  // Of the datagrams that it has sent and that have not yet left the host. Zero if unknown.
  int QueuedBytes() const;

  // Of the network that it is in. Zero if unknown.
  uint32_t LoopbackMtu() const;

 private:
  enum class IfTaken : uint8_t { kAnyOther, kShare };

  static Result<std::unique_ptr<Socket>> Bind(const Local& local, uint16_t port, IfTaken if_taken);
  bool SetUpForSending(const Local& local);

  // Whether the kernel took it.
  template <typename Value>
  bool Set(int level, int name, const Value& value);

  os::UnsharedDescriptor descriptor_;
  uint16_t port_ = 0;
  uint32_t buffer_bytes_ = 0;
  bool can_bundle_ = false;
  std::optional<uint8_t> traffic_class_;
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_SOCKET_H_
