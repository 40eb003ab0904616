#include <gtest/gtest.h>

#include <chrono>
#include <set>

#include "tests/support/network.h"

namespace mprud::test {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

HostConfig IdleAfter(Duration time) {
  HostConfig config;
  config.endpoint.idle_after = time;
  return config;
}

uint32_t IdleAt(Host& host) { return host.endpoint().counters().idle_connections; }

TEST(IdleTest, AnIdleConnectionHoldsNothingOnlyPingsAndGoesOn) {
  Pair pair(IdleAfter(milliseconds(1)));
  const Region& region = pair.server.Expose(100'000);
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, 100'000));
  ASSERT_TRUE(pair.Ends(pair.a.Read(region.key, 0, 100'000), Code::kOk));
  const Transfer& receive = pair.b.Receive(200'000);
  pair.RunFor(milliseconds(2));
  EXPECT_EQ(pair.server.endpoint().counters().lanes_leased, 0U);
  EXPECT_EQ(pair.server.nic().counters().address_handles.live, 0U);

  const Rule& all = pair.Count(Any());
  const Rule& pings = pair.Count(Is(Kind::kPing));
  pair.RunFor(5 * kPeerTimeout);
  EXPECT_EQ(IdleAt(pair.client) + IdleAt(pair.server), 2U);
  EXPECT_EQ(all.hits, pings.hits);
  EXPECT_LE(pings.hits, 28U);
  EXPECT_EQ(pair.b.counters().bytes_received, 100'000U);

  const uint64_t in_place = pair.b.counters().chunks_in_place;
  EXPECT_TRUE(pair.Arrives(pair.a.Send(200'000), receive));
  EXPECT_GT(pair.b.counters().chunks_in_place, in_place + 150);
  EXPECT_TRUE(pair.Ends(pair.a.Read(region.key, 0, 100'000), Code::kOk));
  EXPECT_EQ(pair.server.endpoint().totals().messages_received, 4U);
  pair.RunFor(milliseconds(2));
  EXPECT_TRUE(pair.ClosesCleanly());
}

TEST(IdleTest, PackingKeepsTheFlowLabelsThatWorked) {
  Pair pair(IdleAfter(milliseconds(1)));
  std::set<uint32_t> labels;
  Rule& learning = pair.Count([&](const Packet& packet) {
    labels.insert(packet.flow_label);
    return false;
  });
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, 100'000));
  ASSERT_TRUE(pair.Delivers(pair.b, pair.a, 100'000));
  learning.Lift();
  const Rule& others =
      pair.Count([&](const Packet& packet) { return !labels.contains(packet.flow_label); });
  pair.RunFor(2 * kPeerTimeout);
  ASSERT_EQ(IdleAt(pair.client) + IdleAt(pair.server), 2U);
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, 100'000));
  EXPECT_EQ(others.hits, 0U);
}

TEST(IdleTest, EitherSideMayPackAtAnyMomentUnderLoss) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const HostConfig eager = IdleAfter(microseconds(1 + seed));
    Pair pair(seed % 3 == 0 ? HostConfig{} : eager, seed % 3 == 1 ? HostConfig{} : eager, seed);
    const Region& region = pair.client.Expose(30'000);
    pair.Disturb(0.06);
    for (size_t round = 0; round < 10; ++round) {
      ASSERT_TRUE(pair.Delivers(pair.a, pair.b, round % 2 == 0 ? 50'000 : round)) << seed;
      pair.RunFor(microseconds(30 * round));
      const Transfer& read = pair.b.Read(region.key, 0, 30'000);
      ASSERT_TRUE(pair.Ends(read, Code::kOk)) << seed;
      ASSERT_TRUE(read.content == region.memory);
    }
    pair.RunFor(milliseconds(20));
    EXPECT_GE(IdleAt(pair.client) + IdleAt(pair.server), 1U) << seed;
    EXPECT_TRUE(pair.ClosesCleanly()) << seed;
  }
}

TEST(IdleTest, AnsweringAProbeMakesNoHandleForEveryPath) {
  HostConfig awake;
  awake.endpoint.paths = 64;
  awake.endpoint.idle_after.reset();
  Pair pair(awake, IdleAfter(milliseconds(1)));
  pair.RunFor(milliseconds(10));
  ASSERT_EQ(IdleAt(pair.server), 1U);
  const uint64_t before = pair.server.nic().counters().slow_calls;
  const Rule& probes = pair.Count(Is(Kind::kProbe));
  pair.RunFor(2 * kPeerTimeout);
  EXPECT_GT(probes.hits, 0U);
  EXPECT_LE(pair.server.nic().counters().slow_calls - before, 4 * probes.hits);
  EXPECT_TRUE(pair.Delivers(pair.b, pair.a, 100'000));
}

TEST(IdleTest, APostedReceiveFailsWithinPeerTimeoutOfThePeersDeath) {
  Pair pair(IdleAfter(milliseconds(1)));
  const Transfer& receive = pair.b.Receive(10);
  pair.RunFor(milliseconds(2));
  ASSERT_EQ(IdleAt(pair.server), 1U);
  pair.On(Any(), Fate::kDrop);
  EXPECT_TRUE(pair.RunUntil([&] { return receive.done(); }, kPeerTimeout));
  EXPECT_EQ(receive.code, Code::kPeerTimeout);
  EXPECT_TRUE(pair.Drains());
}

TEST(IdleTest, APingFindsOutARestart) {
  Pair pair(IdleAfter(milliseconds(1)));
  pair.RunFor(milliseconds(2));
  pair.client.Restart();
  EXPECT_TRUE(pair.Closes(pair.b, Code::kPeerReset));
}

TEST(IdleTest, ItOutlivesThePathThatItPingsOver) {
  Pair pair(IdleAfter(milliseconds(1)));
  pair.RunFor(milliseconds(2));
  pair.On([](const Packet& one) { return !one.is_for_lane() && one.header().path == 0; },
          Fate::kDrop);
  pair.RunFor(3 * kPeerTimeout);
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, 10));
}

}  // namespace
}  // namespace mprud::test
