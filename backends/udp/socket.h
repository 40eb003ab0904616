// UDP sockets, bound and set up with Boost.Asio. Asio has no batched calls, so the descriptor is
// then taken from it; that also keeps its reactor from being woken by every datagram.

#ifndef MPRUD_BACKENDS_UDP_SOCKET_H_
#define MPRUD_BACKENDS_UDP_SOCKET_H_

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <memory>
#include <string>

#include "backends/host/descriptor.h"
#include "core/base/result.h"
#include "core/verbs/address.h"

namespace mprud::udp {

// Asked of each socket, for both directions. Without privilege the kernel gives at most
// net.core.rmem_max and wmem_max.
inline constexpr int kSocketBufferBytes = 4 << 20;

struct SocketAddress {
  static SocketAddress Of(const verbs::Address& address);

  verbs::Gid gid() const;
  socklen_t size() const { return any.sa_family == AF_INET ? sizeof(ipv4) : sizeof(ipv6); }

  union {
    sockaddr any;
    sockaddr_in ipv4;
    sockaddr_in6 ipv6;
  };
};

// An address of this host.
struct Local {
  verbs::Gid gid{};
  std::string interface;  // A link-local IPv6 address means nothing without it.
};

// None of them blocks.
class Socket {
 public:
  int descriptor() const { return descriptor_.get(); }
  uint16_t port() const { return port_; }
  bool can_bundle() const { return can_bundle_; }

  // Whether each peek goes on to the next datagram. If not, it sees the first again.
  bool peeks_ahead() const { return peeks_ahead_; }
  void StopPeekingAhead();

  // At first a datagram that is too long for its route is refused.
  void SetFragmenting(bool fragmenting);

 private:
  friend class SocketMaker;

  host::Descriptor descriptor_;
  uint16_t port_ = 0;
  bool is_ipv4_ = false;
  bool can_bundle_ = false;
  bool peeks_ahead_ = false;
  bool fragmenting_ = false;
};

// Holds Asio's context, which is slow to make and takes descriptors of its own.
class SocketMaker {
 public:
  SocketMaker();
  ~SocketMaker();

  // Takes any port if `port` is zero or in use.
  Result<Socket> ForReceiving(const Local& local, uint16_t port);
  Result<Socket> ForSending(const Local& local, uint8_t traffic_class);

 private:
  struct Context;
  class Builder;

  std::unique_ptr<Context> context_;
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_SOCKET_H_
