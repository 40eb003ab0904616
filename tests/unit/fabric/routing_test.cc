// Switches that adapt to load and route round dead links, and NICs that vary their port less.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "tests/unit/fabric/traffic.h"

namespace mprud::sim {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

std::vector<uint64_t> PacketsOfEachSpine(Traffic& traffic) {
  traffic.Run();
  std::vector<uint64_t> packets;
  for (const char spine : {'0', '1', '2', '3'}) {
    packets.push_back(traffic.Link(std::string("leaf0-spine") + spine).packets);
  }
  return packets;
}

// One packet every 10 us on path 0, for 200 us. Returns the numbers of those that are lost.
std::vector<uint32_t> LostOfATrickle(const Scenario& scenario) {
  Traffic traffic(scenario);
  for (int packet = 0; packet < 20; ++packet) traffic.Send({.at = packet * 10us});
  traffic.Run();
  std::vector<uint32_t> lost;
  for (uint32_t number = 1; number <= 20; ++number) {
    if (std::ranges::count(traffic.Numbers(), number) == 0) lost.push_back(number);
  }
  return lost;
}

TEST(RoutingTest, AdaptiveRoutingGivesASlowLinkLess) {
  Scenario scenario =
      Pinned({{.kind = FaultKind::kRate, .link = "leaf0-spine2", .rate = Rate::Gbps(1)}});
  scenario.fabric.routing = Routing::kAdaptive;
  Traffic traffic(scenario);
  traffic.Send({.count = 600});
  using testing::Gt;
  EXPECT_THAT(PacketsOfEachSpine(traffic),
              testing::ElementsAre(Gt(150), Gt(150), testing::Lt(20), Gt(150)));
}

TEST(RoutingTest, SwitchesLeaveADeadLinkAfterRerouteEvenIfItIsFarAway) {
  Scenario scenario = Pinned({{.link = "spine0-leaf1", .at = 45us, .until = 155us}});
  EXPECT_THAT(LostOfATrickle(scenario), testing::SizeIs(11));
  scenario.fabric.reroute = 30us;
  EXPECT_THAT(LostOfATrickle(scenario), testing::ElementsAre(6, 7, 8));
  scenario.faults[0].reroute = 0us;
  EXPECT_THAT(LostOfATrickle(scenario), testing::IsEmpty());
}

TEST(RoutingTest, SwitchesReturnToALinkThatIsBack) {
  Traffic traffic(Pinned({{.link = "leaf0-spine0", .until = 50us, .reroute = 0us}}));
  traffic.Send({.count = 3});
  traffic.Send({.count = 5, .at = 60us});
  EXPECT_THAT(PacketsOfEachSpine(traffic), testing::ElementsAre(5, 3, 0, 0));
}

TEST(RoutingTest, AFlapIsDownForItsDutyOfEachPeriod) {
  FaultSpec flap{.kind = FaultKind::kFlap, .link = "leaf0-spine0", .period = 100us, .duty = 0.25};
  EXPECT_THAT(LostOfATrickle(Pinned({flap})), testing::ElementsAre(1, 2, 3, 11, 12, 13));
  flap.duty = 0;
  EXPECT_THAT(LostOfATrickle(Pinned({flap})), testing::IsEmpty());
}

TEST(RoutingTest, FlowLabelsSpreadOnlyIfTheNicPutsThemInThePort) {
  for (const Entropy entropy : {Entropy::kLabel, Entropy::kQueuePair, Entropy::kNone}) {
    Traffic traffic({.hosts = {.entropy = entropy}});
    for (uint32_t path = 0; path < 64; ++path) traffic.Send({.path = path});
    EXPECT_EQ(std::ranges::count(PacketsOfEachSpine(traffic), 0),
              entropy == Entropy::kLabel ? 0 : 3);
  }
}

}  // namespace
}  // namespace mprud::sim
