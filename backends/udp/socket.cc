#include "backends/udp/socket.h"

#include <linux/filter.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <utility>

#include "backends/os/interfaces.h"
#include "backends/os/system_error.h"

namespace mprud::udp {
namespace {

Error SocketFailure(const char* deed, const Local& local) {
  const int error = errno;
  const std::string address = os::FormatGid(local.gid);
  if (error != EADDRNOTAVAIL) return os::Cannot(deed + (" a UDP socket on " + address), error);
  return {Code::kInvalidArgument, address + " is not an address of this host, or is not ready " +
                                      "yet; name one that `ip address` lists"};
}

}  // namespace

Socket::Socket(int family)
    : descriptor_(
          [family] { return socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); }) {}

template <typename Value>
bool Socket::Set(int level, int name, const Value& value) {
  return setsockopt(descriptor(), level, name, &value, sizeof(value)) == 0;
}

Result<std::unique_ptr<Socket>> Socket::Bind(const Local& local, uint16_t port, IfTaken if_taken) {
  uint32_t scope = 0;
  if (os::IsLinkLocal(local.gid) && !local.interface.empty()) {
    scope = if_nametoindex(local.interface.c_str());
    if (scope == 0) return SocketFailure("find the interface for", local);
  }
  os::SocketAddress address = os::SocketAddress::Of({local.gid, port}, scope);
  auto made = std::make_unique<Socket>(address.any.sa_family);
  if (!made->descriptor_.valid()) return SocketFailure("open", local);
  if (!address.is_ipv4() && !made->Set(SOL_IPV6, IPV6_V6ONLY, 1)) {
    return SocketFailure("set up", local);
  }
  if (if_taken == IfTaken::kShare) made->Set(SOL_SOCKET, SO_REUSEADDR, 1);
  if (bind(made->descriptor(), &address.any, address.size()) != 0) {
    if (if_taken == IfTaken::kShare) return SocketFailure("bind", local);
    address = os::SocketAddress::Of({local.gid, 0}, scope);
    const bool is_for_the_port = port != 0 && (errno == EADDRINUSE || errno == EACCES);
    if (!is_for_the_port || bind(made->descriptor(), &address.any, address.size()) != 0) {
      return SocketFailure("bind", local);
    }
  }
  socklen_t size = sizeof(address);
  if (getsockname(made->descriptor(), &address.any, &size) != 0) {
    return SocketFailure("learn the port of", local);
  }
  made->port_ = address.address().lid;
  return made;
}

Result<std::unique_ptr<Socket>> Socket::ForReceiving(const Local& local, uint16_t port) {
  Result<std::unique_ptr<Socket>> bound = Bind(local, port, IfTaken::kAnyOther);
  if (!bound.ok()) return bound;
  Socket& made = **bound;
  int doubled = 0;  // The other half is for the kernel's own records.
  socklen_t size = sizeof(doubled);
  const bool is_set = (made.Set(SOL_SOCKET, SO_RCVBUFFORCE, kSocketBufferBytes) ||
                       made.Set(SOL_SOCKET, SO_RCVBUF, kSocketBufferBytes)) &&
                      getsockopt(made.descriptor(), SOL_SOCKET, SO_RCVBUF, &doubled, &size) == 0 &&
                      (verbs::Ipv4FromGid(local.gid) ? made.Set(SOL_IP, IP_RECVTOS, 1)
                                                     : made.Set(SOL_IPV6, IPV6_RECVTCLASS, 1));
  if (!is_set) return SocketFailure("set up", local);
  made.buffer_bytes_ = doubled / 2;
  made.can_bundle_ = made.Set(SOL_UDP, UDP_GRO, 1);
  return bound;
}

Result<std::unique_ptr<Socket>> Socket::ForSending(const Local& local) {
  Result<std::unique_ptr<Socket>> bound = Bind(local, 0, IfTaken::kAnyOther);
  if (bound.ok() && !(*bound)->SetUpForSending(local)) return SocketFailure("set up", local);
  return bound;
}

// The port is open to sharing only meanwhile, so that no other program can join.
std::unique_ptr<Socket> Socket::ConnectedTwin(Socket& first, const Local& local,
                                              const os::SocketAddress& destination) {
  first.Set(SOL_SOCKET, SO_REUSEADDR, 1);
  Result<std::unique_ptr<Socket>> bound = Bind(local, first.port(), IfTaken::kShare);
  first.Set(SOL_SOCKET, SO_REUSEADDR, 0);
  if (!bound.ok()) return nullptr;
  Socket& made = **bound;
  const bool works = made.Set(SOL_SOCKET, SO_REUSEADDR, 0) && made.SetUpForSending(local) &&
                     connect(made.descriptor(), &destination.any, destination.size()) == 0;
  return works ? *std::move(bound) : nullptr;
}

bool Socket::SetUpForSending(const Local& local) {
  const bool is_set =
      (Set(SOL_SOCKET, SO_SNDBUFFORCE, kSocketBufferBytes) ||
       Set(SOL_SOCKET, SO_SNDBUF, kSocketBufferBytes)) &&
      (verbs::Ipv4FromGid(local.gid)
           ? Set(SOL_IP, IP_RECVERR, 1) && Set(SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)
           : Set(SOL_IPV6, IPV6_RECVERR, 1) && Set(SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO));
  if (!is_set) return false;
  // Nobody reads it, and stray datagrams would take the room of its errors. It works without this.
  sock_filter drop_all{BPF_RET | BPF_K, 0, 0, 0};
  Set(SOL_SOCKET, SO_ATTACH_FILTER, sock_fprog{1, &drop_all});
  can_bundle_ = Set(SOL_UDP, UDP_SEGMENT, 0);
  return true;
}

void Socket::SetTrafficClass(uint8_t traffic_class, bool is_ipv4) {
  if (Set(is_ipv4 ? SOL_IP : SOL_IPV6, is_ipv4 ? IP_TOS : IPV6_TCLASS, int{traffic_class})) {
    traffic_class_ = traffic_class;
  }
}

int Socket::QueuedBytes() const {
  int bytes = 0;
  return ioctl(descriptor(), SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

uint32_t Socket::LoopbackMtu() const {
  ifreq request{.ifr_ifrn = {"lo"}};
  return ioctl(descriptor(), SIOCGIFMTU, &request) == 0 ? request.ifr_mtu : 0;
}

}  // namespace mprud::udp
