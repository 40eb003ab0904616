// What the UDP device hands to the kernel, seen from outside it.

#ifndef MPRUD_TESTS_UNIT_UDP_WITNESS_H_
#define MPRUD_TESTS_UNIT_UDP_WITNESS_H_

#include <gtest/gtest.h>
#include <netinet/udp.h>
#include <poll.h>

#include <memory>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "backends/os/descriptor.h"
#include "backends/os/socket_address.h"
#include "tests/unit/udp/station.h"

namespace mprud::udp {

using Ways = std::vector<std::unique_ptr<verbs::AddressHandle>>;

// A plain socket that sees what a device sends.
class Witness {
 public:
  struct Seen {
    ssize_t bytes;
    uint16_t source_port;
  };

  explicit Witness(std::string_view ip = "127.0.0.1")
      : own_(os::SocketAddress::Of({os::ParseGid(ip).value(), 0})) {
    const int on = 1;
    socklen_t size = own_.size();
    EXPECT_EQ(bind(socket_.get(), &own_.any, size), 0);
    EXPECT_EQ(getsockname(socket_.get(), &own_.any, &size), 0);
    EXPECT_EQ(setsockopt(socket_.get(), SOL_UDP, UDP_GRO, &on, sizeof(on)), 0);
  }

  verbs::Address address() const { return own_.address(); }

  Seen Next() const {
    pollfd watched{socket_.get(), POLLIN, 0};
    EXPECT_EQ(poll(&watched, 1, 20'000), 1);
    os::SocketAddress from{};
    socklen_t size = sizeof(from);
    const ssize_t bytes =
        recvfrom(socket_.get(), nullptr, 0, MSG_TRUNC | MSG_DONTWAIT, &from.any, &size);
    return {bytes, from.address().lid};
  }

  size_t CountSourcePorts(Station& station, std::span<const Ways::value_type> ways) const {
    std::set<uint16_t> ports;
    for (const auto& way : ways) {
      station.Send(*way, {1});
      station.Poll();
      ports.insert(Next().source_port);
    }
    return ports.size();
  }

 private:
  os::SocketAddress own_;
  os::Descriptor socket_{socket(own_.any.sa_family, SOCK_DGRAM, 0)};
};

}  // namespace mprud::udp

#endif  // MPRUD_TESTS_UNIT_UDP_WITNESS_H_
