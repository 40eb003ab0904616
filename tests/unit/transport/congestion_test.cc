// What a connection does about congestion, seen from outside.

#include <gtest/gtest.h>

#include <chrono>
#include <memory>

#include "tests/support/network.h"

namespace mprud::test {
namespace {

constexpr size_t kBulk = size_t{1000} * kMtu;

uint64_t ChunksOf(const End& end) {
  return end.counters().chunks_in_place + end.counters().chunks_copied;
}

TEST(FirstWindowTest, GoesOnlyOnAConnectionThatHasBeenIdle) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kBulk));
  const uint64_t first = ChunksOf(pair.b);
  EXPECT_LT(first, 990);
  EXPECT_GT(first, 850);
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kBulk));
  EXPECT_EQ(ChunksOf(pair.b) - first, 1000);
  pair.RunFor(std::chrono::milliseconds(1));
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kBulk));
  EXPECT_LT(ChunksOf(pair.b) - first, 1990);
}

TEST(ShortTurnTest, AProgramThatSeldomPollsStillGetsLongTurns) {
  constexpr size_t kMessages = 64;
  HostConfig config{.mtu = 4096};
  config.endpoint.paths = 1;
  Pair pair(config);
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(pair.Delivers(pair.a, pair.b, 16'000));
  for (size_t i = 0; i < kMessages; ++i) pair.b.Receive(4000);
  pair.RunFor(std::chrono::microseconds(20));
  Rule& held = pair.On(Both(From(pair.client), LongerThan(4000)), Fate::kHold);
  for (size_t i = 0; i < kMessages; ++i) pair.a.Send(4000);
  ASSERT_TRUE(pair.RunUntil([&] { return held.held.size() >= 14; }));
  pair.Release(held);
  const uint64_t before = pair.b.counters().messages_received;
  pair.server.endpoint().Progress(pair.now());
  EXPECT_LE(pair.b.counters().messages_received - before, 6);
  pair.server.endpoint().Progress(pair.now() + std::chrono::milliseconds(1));
  EXPECT_GT(pair.b.counters().messages_received - before, 12);
}

TEST(FirstWindowTest, SurvivesLossALateReceiveAndOneThatIsTooSmall) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Pair pair({}, seed);
    pair.Disturb(0.1);
    const size_t size = (17 + 5 * seed) * kMtu + seed;
    const Transfer& refused = pair.a.Send(size);
    const Transfer& next = pair.a.Send(size);
    pair.RunFor(std::chrono::microseconds(20 * seed));
    ASSERT_TRUE(pair.Ends(pair.b.Receive(size / 3, 64), Code::kTruncated));
    ASSERT_TRUE(pair.Ends(refused, Code::kTruncated));
    ASSERT_TRUE(pair.Arrives(next, pair.b.Receive(size, 64)));
  }
}

TEST(AutoPlacementTest, CopiesWhileGuessesMissAndGuessesAgainAfterwards) {
  for (const Placement placement : {Placement::kAuto, Placement::kScatter}) {
    HostConfig config;
    config.endpoint.placement = placement;
    config.endpoint.buffers = 2048;
    Pair pair(config);
    Rule& spray = pair.On(pair.Chance(0.5), Fate::kDelay);
    ASSERT_TRUE(pair.Delivers(pair.a, pair.b, 2 * kBulk));
    const ConnectionCounters before = pair.b.counters();
    ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kBulk));
    // Only a chunk whose home has a slot over it is parked, and so copied twice.
    EXPECT_EQ(pair.b.counters().parked > before.parked, placement == Placement::kScatter);
    spray.Lift();
    ASSERT_TRUE(pair.Delivers(pair.a, pair.b, 2 * kBulk));
    EXPECT_GT(pair.b.counters().chunks_in_place, before.chunks_in_place + 1000);
  }
}

TEST(AutoPlacementTest, LandsInPlaceWithOneScatterEntryToo) {
  Pair pair({.receive_entries = 1});
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kBulk));
  EXPECT_GT(pair.b.counters().chunks_in_place, 800);
}

class Listener final : public Controller {
 public:
  static inline double marked = 0;

  double Adjust(double window, const Feedback& feedback) override {
    marked = feedback.marked;
    return window;
  }
};

TEST(EcnTest, MarksReachTheControllerInEveryPlacementAndOnSmallMessages) {
  for (const Placement placement : {Placement::kScatter, Placement::kReverse, Placement::kCopy}) {
    for (const size_t size : {size_t{8} * kMtu, kBulk}) {
      HostConfig config;
      config.endpoint.placement = placement;
      config.endpoint.controller = [](const ControllerSetting&) {
        return std::unique_ptr<Controller>(new Listener);
      };
      Pair pair(config);
      ASSERT_TRUE(pair.Delivers(pair.a, pair.b, size));
      EXPECT_EQ(Listener::marked, 0);
      pair.Edit(From(pair.client),
                [](Packet& packet) { packet.traffic_class = sim::kEcnCongested; });
      for (int i = 0; i < 3; ++i) ASSERT_TRUE(pair.Delivers(pair.a, pair.b, size));
      EXPECT_EQ(Listener::marked, 1);
    }
  }
}

TEST(MtuTest, PathsThatCarryLessThanTheLeastMtuFailTheConnectionInTheEnd) {
  for (const size_t size : {size_t{kMtu} / 2, kBulk}) {
    Pair pair;
    pair.On([](const Packet& packet) { return packet.payload.size() >= wire::kMinMtu; },
            Fate::kDrop);
    const Transfer& receive = pair.b.Receive(size);
    EXPECT_TRUE(pair.Ends(pair.a.Send(size), Code::kDataLost));
    EXPECT_TRUE(pair.Ends(receive, Code::kPeerReset));
  }
}

TEST(MtuTest, AConfiguredOneCapsThePorts) {
  HostConfig config;
  config.endpoint.mtu = 300;
  Pair pair(config, HostConfig{});
  ASSERT_TRUE(pair.Delivers(pair.b, pair.a, kBulk));
  EXPECT_EQ(pair.b.counters().mtu, 300);
}

}  // namespace
}  // namespace mprud::test
