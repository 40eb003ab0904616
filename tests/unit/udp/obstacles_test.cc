// The UDP device on a host that will not send everything. Each test has a network of its own.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sched.h>

#include <cerrno>
#include <cstdlib>
#include <string>

#include "tests/unit/udp/station.h"
#include "tests/unit/udp/witness.h"

namespace mprud::udp {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

void Shell(const std::string& command) {
  // NOLINTNEXTLINE(cert-env33-c,concurrency-mt-unsafe)
  ASSERT_EQ(std::system(command.c_str()), 0) << command;
}

auto IsUnsent(int error, uint32_t immediate) {
  return testing::AllOf(Field(&verbs::DeviceEvent::kind, verbs::DeviceEvent::Kind::kUnsent),
                        Field(&verbs::DeviceEvent::error, error),
                        Field(&verbs::DeviceEvent::immediate, immediate));
}

class Obstacles : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    ASSERT_EQ(unshare(CLONE_NEWNET), 0);
    Shell("ip link set lo up");
  }

  static bool is_ipv4() { return std::string(GetParam()) != "::1"; }
};
INSTANTIATE_TEST_SUITE_P(, Obstacles, testing::Values("127.0.0.1", "::1"),
                         [](const auto& one) { return one.index == 0 ? "Ipv4" : "Ipv6"; });

TEST_P(Obstacles, WhatIsTooLongForALinkThatShrankVanishesAlone) {
  Station from(GetParam());
  Station to(GetParam());
  const auto way = from.WayTo(to.address());
  Shell("ip link set lo mtu 1400");
  from.Send(*way, {100, 3000, 3000, 3000, 200, 1300, 1300, 5000, 300});
  ASSERT_TRUE(Cross(from, to, 5));
  EXPECT_THAT(to.received, ElementsAre(100, 200, 1300, 1300, 300));
  EXPECT_EQ(from.sent, 9);
  EXPECT_THAT(from.events, IsEmpty());

  Shell("ip link set lo mtu 9000");
  from.Send(*way, {3000, 3000});
  EXPECT_TRUE(Cross(from, to, 7));
}

TEST_P(Obstacles, PacksFitLoopbackAndABundleHasAtMostSixtyThree) {
  Shell("ip link set lo mtu 1300");
  const Station station(GetParam());
  const Witness witness(GetParam());
  station.Send(*station.WayTo(witness.address()), std::vector<uint32_t>(140, 484));
  EXPECT_EQ(witness.Next().bytes, 63 * 1000);
  EXPECT_EQ(witness.Next().bytes, 7 * 1000);
}

// The station does not know the witness's address for one of its own host.
TEST_P(Obstacles, BetweenHostsPacksFitEveryRouteAndKeepToTheirPaths) {
  const std::string far = is_ipv4() ? "10.77.0.1" : "fd77::1";
  Shell("ip address add " + far + " dev lo" + (is_ipv4() ? "" : " nodad"));
  const Station station(GetParam());
  const Witness witness(far);
  const auto one = station.WayTo(witness.address(), 1);
  const auto other = station.WayTo(witness.address(), 2);
  station.Send(*one, {100, 140, 300, 40}, /*has_sequel=*/true);
  station.Send(*other, {10});
  const Witness::Seen first = witness.Next();
  EXPECT_EQ(first.bytes, 272);
  EXPECT_EQ(witness.Next().bytes, 316 + 56);  // A bundle of two.
  const Witness::Seen last = witness.Next();
  EXPECT_EQ(last.bytes, 26);
  EXPECT_NE(last.source_port, first.source_port);
}

TEST_P(Obstacles, AFirewallsRefusalIsNamed) {
  Station from(GetParam());
  Station to(GetParam());
  Shell(
      "nft 'table inet t { chain c { type filter hook output priority 0; udp length 224 drop; }; "
      "}'");
  for (const uint32_t size : {100, 200, 300}) from.Send(*from.WayTo(to.address()), {size});
  ASSERT_TRUE(Cross(from, to, 2));
  EXPECT_THAT(to.received, ElementsAre(100, 300));
  EXPECT_THAT(from.events, ElementsAre(IsUnsent(EPERM, 200)));
}

TEST_P(Obstacles, AMissingRouteIsNamed) {
  Station from(GetParam());
  const verbs::Address nowhere{os::ParseGid(is_ipv4() ? "10.77.0.1" : "fd77::1").value(), 7};
  from.Send(*from.WayTo(nowhere), {100, 50});
  from.Poll();
  ASSERT_THAT(from.events, ElementsAre(IsUnsent(ENETUNREACH, 100), IsUnsent(ENETUNREACH, 50)));
  EXPECT_EQ(from.events[0].destination, nowhere);
  EXPECT_EQ(from.events[0].quote_length, 32);
}

TEST_P(Obstacles, OnlyAnUnreachablePortIsARefusal) {
  Station from(GetParam());
  Station to(GetParam());
  Shell(
      "nft 'table inet t { chain c { type filter hook input priority 0;"
      " udp length 124 reject with icmpx type host-unreachable;"
      " udp length 224 reject with icmpx type no-route;"
      " udp length 324 reject with icmpx type admin-prohibited;"
      " udp length 524 reject with icmpx type port-unreachable; }; }'");
  const auto way = from.WayTo(to.address());
  for (const uint32_t size : {100, 101, 200, 201, 300, 301, 500, 501}) from.Send(*way, {size});
  ASSERT_TRUE(Cross(from, to, 4));
  ASSERT_TRUE(Eventually([&] { return from.Poll(), !from.events.empty(); }));
  ASSERT_THAT(from.events, ElementsAre(Field(&verbs::DeviceEvent::immediate, 500)));
  EXPECT_EQ(from.events[0].kind, verbs::DeviceEvent::Kind::kRefused);
}

TEST_P(Obstacles, SendsWaitForAFullQueueAndASleeperIsWoken) {
  Station from(GetParam());
  Station to(GetParam());
  Shell("tc qdisc add dev lo root tbf rate 4mbit burst 2000 limit 8000");
  const auto way = from.WayTo(to.address());
  std::vector<uint32_t> sizes;
  for (uint32_t i = 0; i < 60; ++i) sizes.push_back(1000 + i);  // So that none is bundled.
  from.Send(*way, sizes);
  for (from.Poll(); from.sent < sizes.size(); from.Poll()) {
    pollfd watched{from.device->descriptor(), POLLIN, 0};
    ASSERT_TRUE(!from.device->Arm() || poll(&watched, 1, 20'000) == 1);
  }
  // One is given up only if the machine stalls, or the queue runs empty just as it is refused.
  EXPECT_LT(from.events.size(), 10);
  EXPECT_TRUE(Cross(from, to, sizes.size() - from.events.size()));
}

TEST_P(Obstacles, AQueueThatNeverMovesDoesNotHoldSendsForEver) {
  Station from(GetParam());
  const Station to(GetParam());
  Shell("tc qdisc add dev lo root tbf rate 8bit burst 1500 limit 1500");
  const auto way = from.WayTo(to.address());
  from.Send(*way, {1000, 1001, 1002, 1003});
  ASSERT_TRUE(Eventually([&] { return from.Poll(), from.sent == 4; }));
  EXPECT_THAT(from.events, ElementsAre(IsUnsent(ENOBUFS, 1002), IsUnsent(ENOBUFS, 1003)));
}

}  // namespace
}  // namespace mprud::udp
