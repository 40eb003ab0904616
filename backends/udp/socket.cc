#include "backends/udp/socket.h"

#include <net/if.h>
#include <netinet/udp.h>

#include <bit>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/udp.hpp>
#include <cerrno>
#include <cstring>
#include <optional>
#include <utility>

#include "backends/host/interfaces.h"

namespace mprud::udp {
namespace {

namespace ip = boost::asio::ip;

// An integer option that Asio has no name for.
struct Option {
  int level(const ip::udp& /*protocol*/) const { return option_level; }
  int name(const ip::udp& /*protocol*/) const { return option_name; }
  const int* data(const ip::udp& /*protocol*/) const { return &value; }
  size_t size(const ip::udp& /*protocol*/) const { return sizeof(value); }

  int option_level;
  int option_name;
  int value;
};

Option MtuDiscovery(bool is_ipv4, bool fragmenting) {
  if (is_ipv4) return {SOL_IP, IP_MTU_DISCOVER, fragmenting ? IP_PMTUDISC_WANT : IP_PMTUDISC_DO};
  return {SOL_IPV6, IPV6_MTU_DISCOVER, fragmenting ? IPV6_PMTUDISC_WANT : IPV6_PMTUDISC_DO};
}

void Apply(const Option& option, int descriptor) {
  setsockopt(descriptor, option.option_level, option.option_name, &option.value,
             sizeof(option.value));
}

ip::address AddressOf(const verbs::Gid& gid, uint32_t scope = 0) {
  if (const std::optional<uint32_t> ipv4 = verbs::Ipv4FromGid(gid)) return ip::address_v4(*ipv4);
  return ip::address_v6(gid, scope);
}

}  // namespace

SocketAddress SocketAddress::Of(const verbs::Address& address) {
  const ip::udp::endpoint endpoint(AddressOf(address.gid), address.lid);
  SocketAddress converted{.ipv6 = {}};
  std::memcpy(&converted, endpoint.data(), endpoint.size());
  return converted;
}

verbs::Gid SocketAddress::gid() const {
  if (any.sa_family == AF_INET) return verbs::GidFromIpv4(ntohl(ipv4.sin_addr.s_addr));
  return std::bit_cast<verbs::Gid>(ipv6.sin6_addr);
}

struct SocketMaker::Context {
  boost::asio::io_context io{BOOST_ASIO_CONCURRENCY_HINT_1};
};

SocketMaker::SocketMaker() : context_(std::make_unique<Context>()) {}
SocketMaker::~SocketMaker() = default;

class SocketMaker::Builder {
 public:
  // Asio throws, and its callers here do not.
  template <typename SetUp>
  static Result<Socket> Build(Context& context, const Local& local, uint16_t port,
                              const SetUp& set_up) {
    try {
      Builder builder(context);
      builder.Bind(local, port);
      set_up(builder, builder.made_);
      return std::move(builder.made_);
    } catch (const boost::system::system_error& error) {
      const std::string address = host::FormatGid(local.gid);
      if (error.code() == boost::system::errc::address_not_available) {
        return Error{Code::kInvalidArgument,
                     address + " is not an address of this host, or is not ready yet; name one " +
                         "that `ip address` lists"};
      }
      return Error{Code::kDeviceFailure,
                   "cannot open a UDP socket on " + address + ": " + error.code().message()};
    }
  }

  // Whether the kernel took it.
  template <typename Settable>
  bool Try(const Settable& option) {
    boost::system::error_code error;
    socket_.set_option(option, error);
    return !error;
  }

 private:
  explicit Builder(Context& context) : socket_(context.io) {}

  // The descriptor is only lent to Asio.
  ~Builder() {
    boost::system::error_code not_open;
    socket_.release(not_open);
  }

  void Bind(const Local& local, uint16_t port) {
    const uint32_t scope =
        host::IsLinkLocal(local.gid) ? if_nametoindex(local.interface.c_str()) : 0;
    ip::udp::endpoint endpoint(AddressOf(local.gid, scope), port);
    // Asio cannot set close-on-exec at once, and another thread may be starting a program.
    const int opened =
        socket(endpoint.protocol().family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened < 0) throw boost::system::system_error(errno, boost::system::system_category());
    made_.descriptor_ = host::Descriptor(opened);
    socket_.assign(endpoint.protocol(), opened);
    boost::system::error_code error;
    socket_.bind(endpoint, error);
    endpoint.port(0);
    if (error) socket_.bind(endpoint);
    made_.port_ = socket_.local_endpoint().port();
    made_.is_ipv4_ = endpoint.address().is_v4();
  }

  ip::udp::socket socket_;
  Socket made_;
};

Result<Socket> SocketMaker::ForReceiving(const Local& local, uint16_t port) {
  return Builder::Build(*context_, local, port, [](Builder& builder, Socket& made) {
    if (!builder.Try(Option{SOL_SOCKET, SO_RCVBUFFORCE, kSocketBufferBytes})) {
      builder.Try(ip::udp::socket::receive_buffer_size(kSocketBufferBytes));
    }
    builder.Try(made.is_ipv4_ ? Option{SOL_IP, IP_RECVTOS, 1}
                              : Option{SOL_IPV6, IPV6_RECVTCLASS, 1});
    made.can_bundle_ = builder.Try(Option{SOL_UDP, UDP_GRO, 1});
    made.peeks_ahead_ = builder.Try(Option{SOL_SOCKET, SO_PEEK_OFF, 0});
  });
}

Result<Socket> SocketMaker::ForSending(const Local& local, uint8_t traffic_class) {
  return Builder::Build(*context_, local, 0, [traffic_class](Builder& builder, Socket& made) {
    if (!builder.Try(Option{SOL_SOCKET, SO_SNDBUFFORCE, kSocketBufferBytes})) {
      builder.Try(ip::udp::socket::send_buffer_size(kSocketBufferBytes));
    }
    builder.Try(ip::udp::socket::receive_buffer_size(0));  // Nobody reads it.
    builder.Try(made.is_ipv4_ ? Option{SOL_IP, IP_TOS, traffic_class}
                              : Option{SOL_IPV6, IPV6_TCLASS, traffic_class});
    builder.Try(MtuDiscovery(made.is_ipv4_, false));
    made.can_bundle_ = builder.Try(Option{SOL_UDP, UDP_SEGMENT, 0});
  });
}

void Socket::StopPeekingAhead() {
  if (std::exchange(peeks_ahead_, false)) Apply({SOL_SOCKET, SO_PEEK_OFF, -1}, descriptor());
}

void Socket::SetFragmenting(bool fragmenting) {
  if (std::exchange(fragmenting_, fragmenting) == fragmenting) return;
  Apply(MtuDiscovery(is_ipv4_, fragmenting), descriptor());
}

}  // namespace mprud::udp
