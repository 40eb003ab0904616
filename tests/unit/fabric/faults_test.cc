// Each kind of link fault, alone and overlapping, and the figures that outages give.
//
// Unless a test says otherwise, a packet posted at t enters leaf0-spine0 at t + 1.2 us, has
// crossed it at t + 2.4 us, and arrives at t + 4.8 us. A burst has one every 200 ns.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "tests/unit/fabric/traffic.h"

namespace mprud::sim {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using testing::AllOf;
using testing::ElementsAre;
using testing::Gt;
using testing::IsEmpty;
using testing::Lt;
using enum FaultKind;

constexpr const char* kLink = "leaf0-spine0";

FaultSpec Down(Duration at, std::optional<Duration> until = std::nullopt) {
  return {.kind = kDown, .link = kLink, .at = at, .until = until};
}

TEST(DownTest, LosesWhatIsOnTheLinkAndWhatEntersIt) {
  Traffic traffic(Pinned({Down(2700ns, 3us)}));
  traffic.Send({.count = 11});
  traffic.Run();
  EXPECT_THAT(traffic.Numbers(), ElementsAre(1, 2, 10, 11));
  EXPECT_EQ(traffic.Link(kLink).drops, 7);
  EXPECT_EQ(traffic.Link(kLink).payload_bytes, 4 * kRoundBytes);
  EXPECT_THAT(traffic.port_changes(0), IsEmpty());
}

TEST(MtuTest, LargerPacketsVanishWhileItHolds) {
  Traffic traffic(Pinned({{.kind = kMtu, .link = kLink, .at = 1ms, .until = 2ms, .mtu = 1000}}));
  for (const Duration at : {0ms, 1ms, 2ms}) {
    traffic.Send({.bytes = 1001, .at = at});
    traffic.Send({.bytes = 1000, .at = at + 100us});
  }
  traffic.Run();
  EXPECT_THAT(traffic.Numbers(), ElementsAre(1, 2, 4, 5, 6));
  EXPECT_EQ(traffic.Link(kLink).drops, 1);
}

TEST(DownTest, HitsBothDirectionsUnlessOneWay) {
  for (const bool one_way : {false, true}) {
    Traffic traffic(Pinned({{.kind = kDown, .link = kLink, .one_way = one_way}}));
    traffic.Send({});
    traffic.Send({.from = 1, .to = 0});
    traffic.Run();
    EXPECT_THAT(traffic.received(1), IsEmpty());
    EXPECT_EQ(traffic.received(0).size(), one_way ? 1 : 0);
  }
}

TEST(DownTest, EmptiesTheQueueBehindASlowLinkAtOnce) {
  Scenario scenario = Pinned({Down(1ms, 2ms)});
  scenario.fabric.link_rate = {1'000'000};
  Traffic traffic(scenario);
  traffic.Send({.count = 5});
  traffic.Send({.at = 2ms});
  const FabricFigures figures = traffic.Run();
  EXPECT_THAT(traffic.Times(), ElementsAre(2ms + 2 * 8ms + 4400ns));
  EXPECT_EQ(figures.switch_drops, 0);
  EXPECT_EQ(figures.failover, 0ns);
}

TEST(DownTest, OutagesThatOverlapOrTouchAreOne) {
  Traffic traffic(Pinned({Down(20us, 40us), Down(10us, 30us), Down(40us, 50us), Down(70us)}));
  for (const Duration at : {32us, 45us, 55us, 75us}) traffic.Send({.at = at});
  EXPECT_EQ(traffic.Run().failover, 45us + 1200ns - 10us);
  EXPECT_THAT(traffic.Numbers(), ElementsAre(3));
  EXPECT_THAT(traffic.Link(kLink).down, ElementsAre(DownInterval{10us, 50us}, DownInterval{70us}));
}

TEST(FlapTest, IsDownForTheFirstHalfOfEachPeriod) {
  Traffic traffic(
      Pinned({{.kind = kFlap, .link = kLink, .at = 10us, .until = 53us, .period = 20us}}));
  for (Duration at = 5us; at <= 75us; at += 10us) traffic.Send({.at = at});
  traffic.Run();
  EXPECT_THAT(traffic.Numbers(), ElementsAre(1, 3, 5, 6, 7, 8));
  EXPECT_THAT(
      traffic.Link(kLink).down,
      ElementsAre(DownInterval{10us, 20us}, DownInterval{30us, 40us}, DownInterval{50us, 53us}));
}

TEST(FlapTest, DoesNotBringUpALinkThatAnotherFaultHoldsDown) {
  Traffic traffic(Pinned({{.kind = kFlap, .link = kLink, .period = 20us}, Down(5us, 25us)}));
  for (const Duration at : {15us, 26us, 35us}) traffic.Send({.at = at});
  EXPECT_EQ(traffic.Run().failover, 26us + 1200ns);
  EXPECT_THAT(traffic.Numbers(), ElementsAre(3));
}

TEST(FlapTest, CostsNothingWhileIdleAndKeepsItsListBounded) {
  Traffic traffic(Pinned({{.kind = kFlap, .link = kLink, .period = 4us}}));
  traffic.Send({.at = 100h + 1us});
  EXPECT_EQ(traffic.fabric().Run(kNever), RunEnd::kIdle);
  EXPECT_THAT(traffic.Numbers(), ElementsAre(1));
  EXPECT_EQ(traffic.Link(kLink).down.size(), kMaxDownIntervals);
  EXPECT_TRUE(traffic.Link(kLink).down_truncated);
}

TEST(HostLinkTest, TheHostAloneIsToldOfItsOwnLink) {
  Traffic traffic(Pinned({{.kind = kDown, .link = "leaf0-h0", .at = 10us, .until = 30us},
                          {.kind = kDown, .node = "h0", .at = 20us, .until = 40us}}));
  traffic.Send({.at = 15us});
  traffic.Send({.at = 50us, .from = 1, .to = 1});
  traffic.Run();
  EXPECT_THAT(traffic.port_changes(0),
              ElementsAre(PortChange{10us, false}, PortChange{40us, true}));
  EXPECT_THAT(traffic.port_changes(1), IsEmpty());
  // The NIC either fails the send, or holds it until the link is back.
  const bool held = traffic.Numbers().front() == 1;
  EXPECT_EQ(traffic.fabric().nic(0).counters().queue_pair_errors, held ? 0 : 1);
  EXPECT_EQ(traffic.Times().front(), held ? 40us + 4800ns : 50us + 2400ns);
}

TEST(HostLinkTest, OneWayOutwardsIsToldAndTheHostStillReceives) {
  Traffic traffic(Pinned({{.kind = kDown, .link = "h1-leaf1", .one_way = true}}));
  traffic.Send({});
  traffic.Run();
  EXPECT_THAT(traffic.port_changes(1), ElementsAre(PortChange{0us, false}));
  EXPECT_THAT(traffic.Numbers(), ElementsAre(1));
}

TEST(HostLinkTest, OneWayInwardsIsSilentAndTheHostStillSends) {
  Traffic traffic(Pinned({{.kind = kDown, .link = "leaf0-h0", .one_way = true}}));
  traffic.Send({});
  traffic.Run();
  EXPECT_THAT(traffic.port_changes(0), IsEmpty());
  EXPECT_THAT(traffic.Numbers(), ElementsAre(1));
}

TEST(HostLinkTest, AnEndlessFlapDoesNotKeepARunAlive) {
  Traffic traffic(Pinned({{.kind = kFlap, .node = "h1", .period = 20us}}));
  traffic.Send({.at = 20us});
  EXPECT_EQ(traffic.fabric().Run(Time(1ms)), RunEnd::kIdle);
  EXPECT_THAT(traffic.port_changes(1),
              ElementsAre(PortChange{0us, false}, PortChange{10us, true}, PortChange{20us, false},
                          PortChange{30us, true}));
}

TEST(OutageFiguresTest, FailoverAndReuseFollowPayloadOnly) {
  Traffic traffic(Pinned({Down(10us, 100us)}));
  for (const Duration at : {20us, 30us, 150us, 180us}) traffic.Send({.at = at});
  for (const Duration at : {60us, 110us}) traffic.Send({.at = at, .payload = false});
  const FabricFigures figures = traffic.Run();
  EXPECT_EQ(figures.failover, 30us + 1200ns - 10us);
  EXPECT_EQ(figures.reuse, 150us + 2400ns - 100us);
}

TEST(OutageFiguresTest, TheLongestOfSeveralCounts) {
  Traffic traffic(Pinned({Down(0us, 20us), Down(40us, 50us), Down(60us, 70us), Down(90us, 95us)}));
  for (const Duration at : {10us, 25us, 41us, 75us, 96us}) traffic.Send({.at = at});
  const FabricFigures figures = traffic.Run();
  EXPECT_EQ(figures.failover, 11200ns);
  EXPECT_EQ(figures.reuse, 75us + 2400ns - 50us);
}

TEST(OutageFiguresTest, ALinkThatNoPayloadTriesFailsOverAtOnceAndIsNeverReused) {
  Traffic traffic(Pinned({Down(1us, 2us)}));
  traffic.Send({.path = 1});
  const FabricFigures figures = traffic.Run();
  EXPECT_EQ(figures.failover, 0us);
  EXPECT_EQ(figures.reuse, std::nullopt);
}

TEST(OutageFiguresTest, AnOutageAfterTheRunDoesNotCount) {
  Traffic traffic(Pinned({Down(1s)}));
  traffic.Send({});
  EXPECT_EQ(traffic.Run().failover, std::nullopt);
}

TEST(ChanceTest, LossTakesItsShareWhileItLasts) {
  Traffic traffic(Pinned({{.kind = kLoss, .link = kLink, .until = 1ms, .probability = 0.1}}));
  traffic.Send({.count = 4000});
  traffic.Run();
  const uint64_t drops = traffic.Link(kLink).drops;
  EXPECT_THAT(drops, AllOf(Gt(320), Lt(480)));

  traffic.Send({.count = 1000, .at = 1ms});
  EXPECT_EQ(traffic.Run().switch_drops, 0);
  EXPECT_EQ(traffic.received().size(), 5000 - drops);
}

TEST(ChanceTest, TwoLossesOnOneLinkAreIndependent) {
  const FaultSpec half{.kind = kLoss, .link = kLink, .probability = 0.5};
  Traffic traffic(Pinned({half, half}));
  traffic.Send({.count = 2000});
  traffic.Run();
  EXPECT_THAT(traffic.received().size(), AllOf(Gt(420), Lt(580)));
}

TEST(ChanceTest, AnotherFaultDoesNotChangeWhichPacketsAreLost) {
  const auto survivors = [](std::vector<FaultSpec> faults) {
    faults.push_back({.kind = kLoss, .link = kLink, .probability = 0.5});
    Traffic traffic(Pinned(faults));
    traffic.Send({.count = 100});
    traffic.Run();
    return traffic.Numbers();
  };
  EXPECT_EQ(survivors({}), survivors({{.kind = kReorder, .link = kLink, .probability = 0.5}}));
}

TEST(ChanceTest, ADuplicateFollowsItsOriginalOnTheWire) {
  Traffic traffic(Pinned({{.kind = kDuplicate, .link = "leaf1-h1", .probability = 1}}));
  traffic.Send({.count = 2});
  EXPECT_EQ(traffic.Run().packets, 2);
  EXPECT_THAT(traffic.Numbers(), ElementsAre(1, 1, 2, 2));
  EXPECT_THAT(traffic.Times(), ElementsAre(4800ns, 5000ns, 5200ns, 5400ns));
  EXPECT_TRUE(std::ranges::all_of(traffic.received(), &Received::intact));
}

TEST(ChanceTest, TheNicDiscardsACorruptPacket) {
  Traffic traffic(Pinned({{.kind = kCorrupt, .link = kLink, .probability = 0.5}}));
  traffic.Send({.count = 1000});
  traffic.Run();
  const uint64_t discarded = traffic.fabric().nic(1).counters().bad_crc;
  EXPECT_THAT(discarded, AllOf(Gt(430), Lt(570)));
  EXPECT_EQ(traffic.received().size(), 1000 - discarded);
  EXPECT_EQ(traffic.Link("leaf1-h1").packets, 1000);
}

TEST(ChanceTest, ReorderHoldsOnlyThatPacketBack) {
  Traffic traffic(
      Pinned({{.kind = kReorder, .link = kLink, .until = 1300ns, .probability = 1, .delay = 9us}}));
  traffic.Send({.count = 3});
  traffic.Run();
  EXPECT_THAT(traffic.Numbers(), ElementsAre(2, 3, 1));
  EXPECT_THAT(traffic.Times(), ElementsAre(5us, 5200ns, 9us + 4800ns));
}

TEST(DropTest, CountsEachDirectionFromOne) {
  Traffic traffic(Pinned({{.kind = kDrop, .link = kLink, .packets = {3, 1}}}));
  traffic.Send({.count = 4});
  traffic.Send({.count = 4, .from = 1, .to = 0});
  traffic.Run();
  EXPECT_THAT(traffic.Numbers(1), ElementsAre(2, 4));
  EXPECT_THAT(traffic.Numbers(0), ElementsAre(6, 8));
}

TEST(DropTest, CountsFromWhenItBegins) {
  Traffic traffic(Pinned({{.kind = kDrop, .link = kLink, .at = 1500ns, .packets = {1}}}));
  traffic.Send({.count = 4});
  traffic.Run();
  EXPECT_THAT(traffic.Numbers(), ElementsAre(1, 2, 4));
}

TEST(DelayTest, DelaysThatOverlapAddUp) {
  Traffic traffic(Pinned({{.kind = kDelay, .link = kLink, .until = 200us, .delay = 3us},
                          {.kind = kDelay, .link = kLink, .at = 100us, .delay = 4us}}));
  for (const Duration at : {0us, 100us, 200us}) traffic.Send({.at = at});
  traffic.Run();
  EXPECT_THAT(traffic.Times(), ElementsAre(7800ns, 111800ns, 208800ns));
}

TEST(RateTest, TheSlowestOfOverlappingRatesHolds) {
  Traffic traffic(
      Pinned({{.kind = kRate, .link = kLink, .at = 100us, .until = 200us, .rate = Rate::Gbps(1)},
              {.kind = kRate, .link = kLink, .until = 300us, .rate = Rate::Gbps(80)}}));
  for (const Duration at : {0us, 100us, 200us, 300us}) traffic.Send({.at = at});
  traffic.Run();
  EXPECT_THAT(traffic.Times(), ElementsAre(4700ns, 112600ns, 204700ns, 304800ns));
}

TEST(RateTest, APacketSpeedsUpWhenTheFaultEnds) {
  Traffic traffic(Pinned({{.kind = kRate, .link = kLink, .until = 5200ns, .rate = Rate::Gbps(1)}}));
  traffic.Send({});
  traffic.Run();
  EXPECT_THAT(traffic.Times(), ElementsAre(4600ns + 4us + 100ns));  // Half at each rate.
}

}  // namespace
}  // namespace mprud::sim
