// The library with its default options, between hosts that are network namespaces.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <mprud/mprud.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "backends/os/descriptor.h"

namespace mprud::api_test {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

// With the functions of tests/system/namespaces.sh.
void Shell(const std::string& commands) {
  setenv("COMMANDS", commands.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  // NOLINTNEXTLINE(cert-env33-c,concurrency-mt-unsafe)
  const int status = std::system(
      "bash -ec 'for part in cases copy namespaces; do source tests/system/$part.sh; done;"
      " eval \"$COMMANDS\"'");
  if (status != 0) throw std::runtime_error("this failed: " + commands);
}

// Its engine thread stays on the host.
Endpoint OpenOn(const std::string& host, mprud_endpoint_options options) {
  const os::Descriptor home(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
  const os::Descriptor there(open(("/run/netns/" + host).c_str(), O_RDONLY | O_CLOEXEC));
  if (setns(there.get(), CLONE_NEWNET) != 0) throw std::runtime_error("no host " + host);
  options.flags = MPRUD_ENGINE_THREAD;
  options.device = "udp";
  Endpoint endpoint(options);
  if (setns(home.get(), CLONE_NEWNET) != 0) throw std::runtime_error("no way home");
  return endpoint;
}

struct Process {
  explicit Process(const std::string& host, const mprud_endpoint_options& options = {})
      : endpoint(OpenOn(host, options)) {
    queue.Listen();
  }

  mprud_event Await(mprud_kind kind, mprud_status status = MPRUD_OK) const {
    mprud_event event{};
    static_cast<void>(queue.Poll({&event, 1}, std::chrono::seconds(30)));
    if (event.kind == kind && event.status == status) return event;
    throw std::runtime_error("awaited kind " + std::to_string(kind) + ", and got " +
                             std::to_string(event.kind) + ": " + mprud_strerror(event.status));
  }

  Endpoint endpoint;
  std::vector<std::byte> bytes = std::vector<std::byte>(200'000);
  Region region{endpoint, bytes, {.flags = MPRUD_REMOTE_READ}};
  Queue queue{endpoint};
};

void Fetch(Process& client, Connection connection, Process& server) {
  server.bytes.back() = ~client.bytes.back();
  client.queue.Post(Read(connection, client.bytes, {server.region.key(), 0}).In(client.region));
  client.Await(MPRUD_READ);
  EXPECT_EQ(client.bytes.back(), server.bytes.back());
}

Connection Talk(Process& client, Process& server) {
  const Connection connection = client.queue.Connect(server.endpoint.address());
  server.queue.Accept(server.Await(MPRUD_CONNECT_REQUEST).connection);
  client.Await(MPRUD_CONNECTED);
  server.Await(MPRUD_CONNECTED);
  Fetch(client, connection, server);
  return connection;
}

// A network that ends on the host itself.
constexpr const char* kIsland = R"(
  island() {
    on "$1" ip link add "$2" type veth peer name "$2p"
    on "$1" ip link set "$2p" up
    plug "$@"
  }
  make_hosts a b
)";

void MakeHosts(const std::string& commands) {
  Shell(kIsland + commands + "\nawait_links a; await_links b");
}

TEST(Networks, BridgesOfContainersAreNotOffered) {
  MakeHosts(R"(
    for host in a b; do island $host docker0 172.17.0.1/16; done
    cable 1500 a eth0 10.9.0.1/24 b eth0 10.9.0.2/24)");
  Process a("a");
  Process b("b");
  EXPECT_THAT(b.endpoint.address(), MatchesRegex("udp://10.9.0.2:[0-9]+"));
  Talk(a, b);
}

// Both have one address in common, and a subnet in common that is private to each. The default
// routes lead nowhere, and `b` has the shared network in another place.
TEST(Networks, TheOneThatIsSharedIsFoundAmongMany) {
  MakeHosts(R"(
    island a nat 10.0.2.15/24
    island b nat 10.0.2.15/24
    island a admin 192.168.1.1/24
    island b admin 192.168.1.2/24
    island b storage 192.168.7.2/24
    cable 1500 a data 10.9.0.1/24 b data 10.9.0.2/24
    island a backup 192.168.8.1/24
    for host in a b; do on $host ip route add default via 192.168.1.254; done)");
  Process a("a", {.port = 7000});
  Process b("b", {.port = 7000, .paths = 1});
  EXPECT_EQ(b.endpoint.address(),
            "udp://192.168.1.2:7000,10.0.2.15:7000,192.168.7.2:7000,10.9.0.2:7000,0.0.0.0:7000");
  Process neighbour("a");
  Process named("a", {.addresses = "10.9.0.1"});
  Talk(a, b);
  Talk(b, a);
  Talk(neighbour, a);
  Talk(named, b);
  Talk(b, named);

  const std::string closed = Process("b").endpoint.address();
  Shell("on a ip address flush dev admin");
  const Process late("a");
  static_cast<void>(late.queue.Connect(closed));
  late.Await(MPRUD_CLOSED, MPRUD_ERR_REJECTED);
}

TEST(Networks, OverIpv6Too) {
  MakeHosts(R"(
    island a admin fd01::1/64
    island b admin fd02::2/64
    cable 1500 a data fd09::1/64 b data fd09::2/64)");
  Process a("a");
  Process b("b", {.port = 7000});
  EXPECT_EQ(b.endpoint.address(), "udp://[fd02::2]:7000,[fd09::2]:7000,[::]:7000");
  Talk(a, b);
}

TEST(Networks, ALinkThatShrinksIsFollowedWithoutFragments) {
  MakeHosts("cable 9000 a eth0 10.9.0.1/24 b eth0 10.9.0.2/24");
  Process a("a");
  Process b("b");
  const Connection connection = Talk(a, b);
  Shell("on b ip link set eth0 mtu 1300");
  Fetch(a, connection, b);
  Shell("on b nstat --ignore --zeros --noupdate IpFragOKs | grep -qE 'OKs +0 '");
}

TEST(Networks, AWildcardReceivesOnEveryAddress) {
  MakeHosts("cable 1500 a eth0 10.9.0.1/24 b eth0 10.9.0.2/24");
  Process a("a");
  Process b("b", {.addresses = "0.0.0.0", .port = 7000});
  EXPECT_EQ(b.endpoint.address(), "udp://10.9.0.2:7000");
  Talk(a, b);
  const Process local("b", {.addresses = "127.0.0.1"});
  static_cast<void>(local.queue.Connect("udp://localhost:7000"));
  const Connection request = b.Await(MPRUD_CONNECT_REQUEST).connection;
  EXPECT_EQ(b.endpoint.PeerAddress(request), local.endpoint.address());
  b.queue.Accept(request);
  local.Await(MPRUD_CONNECTED);

  // The peer is told the address that the request came from, and not the wildcard.
  const Process c("b", {.addresses = "0.0.0.0"});
  static_cast<void>(c.queue.Connect(a.endpoint.address()));
  EXPECT_EQ(a.endpoint.PeerAddress(a.Await(MPRUD_CONNECT_REQUEST).connection),
            c.endpoint.address());
}

TEST(Networks, AHostThatWillNotSendIsBlamedAndNotThePeer) {
  MakeHosts("cable 1500 a eth0 10.9.0.1/24 b eth0 10.9.0.2/24");
  const Process patient("a");
  static_cast<void>(patient.queue.Connect("udp://10.77.0.2:7000"));

  Process a("a", {.peer_timeout_ms = 2000});
  Process b("b");
  const Connection connection = Talk(a, b);
  Shell(
      "on a nft 'table inet t { chain c { type filter hook output priority 0; policy drop; }; }'");
  a.queue.Post(Write(connection, {}, {}));
  a.Await(MPRUD_WRITE, MPRUD_ERR_DEVICE);
  EXPECT_EQ(a.Await(MPRUD_CLOSED, MPRUD_ERR_DEVICE).value, EPERM);
  EXPECT_THAT(mprud_last_error(), HasSubstr("Operation not permitted"));
  EXPECT_EQ(patient.Await(MPRUD_CLOSED, MPRUD_ERR_DEVICE).value, ENETUNREACH);
}

}  // namespace
}  // namespace mprud::api_test
