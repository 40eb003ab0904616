// Fabrics beyond two tiers: routing, links with figures of their own, PFC and the cache model.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "tests/unit/fabric/traffic.h"

namespace mprud::sim {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Gt;
using testing::IsEmpty;
using testing::Lt;

// Host i hangs on switch i. All links have 40 Gb/s and 1 us.
Topology Graph(uint32_t switches, const std::vector<std::pair<uint32_t, uint32_t>>& cables) {
  Topology graph{.hosts = switches};
  for (const char* prefix : {"h", "s"}) {
    for (uint32_t i = 0; i < switches; ++i) {
      graph.nodes.push_back(std::string(prefix).append(std::to_string(i)));
    }
  }
  const auto join = [&graph](uint32_t one, uint32_t other) {
    graph.links.push_back({.from = one, .to = other, .rate = Rate::Gbps(40), .delay = 1us});
    graph.links.push_back({.from = other, .to = one, .rate = Rate::Gbps(40), .delay = 1us});
  };
  for (const auto& [one, other] : cables) join(switches + one, switches + other);
  for (uint32_t host = 0; host < switches; ++host) join(host, switches + host);
  return graph;
}

Scenario On(Topology graph, Routing routing = Routing::kEcmp) {
  return {.fabric = {.kind = FabricKind::kFile, .file = std::move(graph), .routing = routing}};
}

Scenario Ring() { return On(Graph(5, {{0, 1}, {1, 2}, {2, 3}, {3, 4}, {4, 0}})); }

// From pod 0 to pod 1 of a fat-tree with 9 spines, `count` packets on each of `paths` paths.
std::vector<uint64_t> PacketsBySpine(Routing routing, uint32_t paths, uint32_t (*count)(uint32_t)) {
  Traffic traffic({.fabric = {.kind = FabricKind::kFatTree, .k = 6, .routing = routing},
                   .transport = {.paths = 64}});
  for (uint32_t path = 0; path < paths; ++path) {
    traffic.Send({.count = count(path), .to = 9, .path = path});
  }
  traffic.Run();
  std::vector<uint64_t> packets;
  for (int spine = 0; spine < 9; ++spine) {
    const std::string agg = std::string("agg").append(std::to_string(spine % 3));
    packets.push_back(traffic.Link(agg + "-spine" + std::to_string(spine)).packets);
  }
  return packets;
}

TEST(GraphTest, PinnedPathICrossesSpineIOfAFatTree) {
  EXPECT_THAT(PacketsBySpine(Routing::kPinned, 10, [](uint32_t path) { return path + 1; }),
              ElementsAre(1 + 10, 2, 3, 4, 5, 6, 7, 8, 9));
}

// With one hash for both tiers, only the spines 0, 4 and 8 would get any.
TEST(GraphTest, EcmpAndSprayUseEverySpineOfAFatTreeEvenly) {
  EXPECT_THAT(PacketsBySpine(Routing::kEcmp, 1800, [](uint32_t) { return 1U; }),
              Each(AllOf(Gt(150), Lt(250))));
  EXPECT_THAT(PacketsBySpine(Routing::kSpray, 1, [](uint32_t) { return 1800U; }),
              Each(AllOf(Gt(150), Lt(250))));
}

TEST(GraphTest, PinnedPathsTakeEachNextSwitchBeforeASecondCableToOne) {
  Traffic traffic(On(Graph(4, {{0, 2}, {0, 2}, {0, 3}, {0, 3}, {2, 1}, {3, 1}}), Routing::kPinned));
  for (uint32_t path = 0; path < 4; ++path) traffic.Send({.count = 1U << path, .path = path});
  const std::vector<LinkFigures> links = traffic.Run().links;
  EXPECT_THAT((std::vector{links[0].packets, links[2].packets, links[4].packets, links[6].packets}),
              ElementsAre(1, 4, 2, 8));
}

TEST(GraphTest, APacketTakesTheShortWayRoundARing) {
  Traffic traffic(Ring());
  for (uint32_t to = 1; to < 5; ++to) traffic.Send({.at = to * 100us, .to = to});
  traffic.Run();
  EXPECT_THAT(traffic.Times(1), ElementsAre(100us + 3 * 1200ns));
  EXPECT_THAT(traffic.Times(2), ElementsAre(200us + 4 * 1200ns));
  EXPECT_THAT(traffic.Times(3), ElementsAre(300us + 4 * 1200ns));
  EXPECT_THAT(traffic.Times(4), ElementsAre(400us + 3 * 1200ns));
}

TEST(GraphTest, ALinksErrorRateCorruptsItsOwnPacketsFromTimeZero) {
  Topology graph = Graph(2, {{0, 1}});
  graph.links[0].error_rate = 0.25;
  Traffic traffic(On(graph), Traffic::Phase::kSetUp);
  traffic.Send({.count = 100});
  traffic.Run();
  ASSERT_EQ(traffic.received().size(), 100);
  traffic.fabric().StartScenario();
  traffic.Send({.count = 1000});
  traffic.Send({.count = 1000, .from = 1, .to = 0});
  traffic.Run();
  EXPECT_THAT(traffic.fabric().nic(1).counters().bad_crc, AllOf(Gt(200), Lt(300)));
  EXPECT_EQ(traffic.received(0).size(), 1000);
}

TEST(GraphTest, ALinkMayHaveABufferOfItsOwn) {
  Topology graph = Graph(2, {{0, 1}});
  graph.links[0].rate = {1'000'000};
  graph.links[0].buffer_bytes = 3000;
  Traffic traffic(On(graph));
  traffic.Send({.count = 10});
  EXPECT_EQ(traffic.Run().switch_drops, 6);
}

TEST(PathSeriesTest, HoldsWhatArrivedAndNotWhatWasLost) {
  Traffic traffic(Pinned({{.kind = FaultKind::kDown, .link = "leaf1-h1", .at = 50us}}));
  traffic.Send({.count = 3, .bytes = 100});
  traffic.Send({.count = 5, .bytes = 100, .at = 60us});
  const FabricFigures figures = traffic.Run();
  std::vector<uint64_t> expected(figures.series_steps);
  expected.at(4) = 300;
  EXPECT_EQ(figures.arrived_series, expected);
  ASSERT_EQ(figures.paths.size(), 1);
  EXPECT_EQ(figures.paths.front().payload_series, expected);
}

constexpr uint64_t kBuffer = 60'000;

// h0 and h1 share leaf0 and the one spine. The link to h2 runs at a tenth of the others' speed.
Scenario SlowReceiver(std::vector<FaultSpec> faults = {}) {
  faults.push_back({.kind = FaultKind::kRate, .link = "leaf1-h2", .rate = Rate::Gbps(4)});
  return {.fabric = {.spines = 1, .hosts_per_leaf = 2, .buffer_bytes = kBuffer, .pfc = true},
          .faults = std::move(faults)};
}

TEST(PfcTest, PausesSpreadBackToTheHostAndKeepTheBottleneckBusyWithNoDrop) {
  Traffic traffic(SlowReceiver());
  traffic.Send({.count = 1000, .to = 2});
  const FabricFigures figures = traffic.Run();

  ASSERT_EQ(traffic.received(2).size(), 1000);
  EXPECT_TRUE(std::ranges::is_sorted(traffic.Numbers(2)));
  EXPECT_EQ(traffic.Times(2).back(), 3 * 1200ns + 1us + 1000 * 2us);
  for (const LinkFigures& link : figures.links) EXPECT_LE(link.peak_queue_bytes, kBuffer);
  for (const char* name : {"h0-leaf0", "leaf0-spine0", "spine0-leaf1"}) {
    EXPECT_GT(traffic.Link(name).pauses, 10) << name;
    EXPECT_THAT(traffic.Link(name).paused, AllOf(Gt(1400us), Lt(1800us))) << name;
  }
  EXPECT_EQ(traffic.Link("leaf1-h2").pauses, 0);
  EXPECT_THAT(figures.deadlock, IsEmpty());
}

TEST(PfcTest, APauseHoldsBackAFlowThatSharesOnlyTheUplinks) {
  const auto bystanders_time = [](bool pfc) {
    Scenario scenario = SlowReceiver();
    scenario.fabric.pfc = pfc;
    Traffic traffic(scenario);
    traffic.Send({.count = 1000, .to = 2});
    traffic.Send({.at = 150us, .from = 1, .to = 3});
    traffic.Run();
    return traffic.Times(3).at(0) - 150us;
  };
  EXPECT_LT(bystanders_time(false), 6us);
  EXPECT_GT(bystanders_time(true), 100us);
}

TEST(PfcTest, ALongPauseIsRenewedAndIsNoDeadlock) {
  Traffic traffic(
      SlowReceiver({{.kind = FaultKind::kRate, .link = "leaf1-h2", .rate = {1'000'000}}}));
  traffic.Send({.count = 200, .to = 2});
  const FabricFigures figures = traffic.Run();
  EXPECT_EQ(traffic.received(2).size(), 200);
  EXPECT_LE(traffic.Link("leaf1-h2").peak_queue_bytes, kBuffer);
  EXPECT_THAT(figures.deadlock, IsEmpty());
}

TEST(PfcTest, NothingIsDroppedWithATinyBufferOrALinkThatAFaultHasLengthened) {
  Scenario scenario =
      SlowReceiver({{.kind = FaultKind::kDelay, .link = "spine0-leaf1", .delay = 50us}});
  scenario.fabric.buffer_bytes = 1;
  Traffic traffic(scenario);
  traffic.Send({.count = 1000, .to = 2});
  EXPECT_EQ(traffic.Run().switch_drops, 0);
  EXPECT_EQ(traffic.received(2).size(), 1000);
}

TEST(PfcTest, ALinkThatGoesDownWhilePausedFreesTheLinksBehindIt) {
  Traffic traffic(SlowReceiver({{.kind = FaultKind::kDown, .link = "spine0-leaf1", .at = 200us}}));
  traffic.Send({.count = 1000, .to = 2});
  traffic.Send({.to = 1});
  traffic.Run();
  EXPECT_THAT(traffic.Times(1), ElementsAre(Lt(400us)));
}

TEST(PfcTest, APauseLapsesWhenItsResumeIsLostAndThenTheBufferDrops) {
  Traffic traffic(SlowReceiver(
      {{.kind = FaultKind::kRate, .link = "leaf1-h2", .rate = Rate::Gbps(1)},
       {.kind = FaultKind::kDown, .link = "leaf1-spine0", .one_way = true, .at = 50us}}));
  traffic.Send({.count = 1000, .to = 2});
  const FabricFigures figures = traffic.Run();
  EXPECT_EQ(traffic.Link("spine0-leaf1").packets, 1000);
  EXPECT_EQ(traffic.Link("spine0-leaf1").paused, 65'535 * 128ns / 10);
  EXPECT_GT(figures.switch_drops, 0);
  EXPECT_LE(traffic.Link("leaf1-h2").peak_queue_bytes, kBuffer);
}

// Each flow goes two hops clockwise, so every link of the ring feeds the next.
RunEnd RunRound(Traffic& traffic, uint32_t flows) {
  for (uint32_t from = 0; from < flows; ++from) {
    traffic.Send({.count = 5000, .from = from, .to = (from + 2) % 5});
  }
  return traffic.fabric().Run(kNever);
}

TEST(PfcTest, ARingOfPausesEndsTheRunAndAChainDoesNot) {
  Scenario scenario = Ring();
  scenario.fabric.pfc = true;
  scenario.fabric.buffer_bytes = kBuffer;
  {
    Traffic chain(scenario);
    EXPECT_EQ(RunRound(chain, 4), RunEnd::kIdle);
    EXPECT_GT(chain.fabric().Figures().pauses, 0);
  }
  Traffic ring(scenario);
  EXPECT_EQ(RunRound(ring, 5), RunEnd::kDeadlock);
  EXPECT_THAT(ring.fabric().Figures().deadlock, ElementsAre(0, 2, 4, 6, 8));
}

TEST(CacheTest, OnlyTheFirstUseOfAQueuePairStallsEachNic) {
  Scenario scenario = Pinned();
  scenario.fabric.queue_pair_cache = {.entries = 1, .miss = 3us};
  Traffic traffic(scenario);
  traffic.Send({});
  traffic.Send({.at = 100us});
  EXPECT_EQ(traffic.Run().cache_misses, 2);
  EXPECT_THAT(traffic.Times(), ElementsAre(4800ns + 2 * 3us, 100us + 4800ns));
}

TEST(CacheTest, AStalledNicDropsAtItsBufferOrElsePausesItsSwitch) {
  for (const bool pfc : {false, true}) {
    Scenario scenario = Pinned();
    scenario.fabric.queue_pair_cache = {.entries = 1, .miss = 100us};
    scenario.fabric.buffer_bytes = kBuffer;
    scenario.fabric.pfc = pfc;
    Traffic traffic(scenario);
    traffic.Send({.count = 200});
    EXPECT_EQ(traffic.Run().switch_drops, 0);
    EXPECT_EQ(traffic.Link("leaf1-h1").drops, pfc ? 0 : 140);
    EXPECT_EQ(traffic.Link("leaf1-h1").pauses > 0, pfc);
  }
}

}  // namespace
}  // namespace mprud::sim
