// Streams that begin again: for a route's MTU, or because their peer fell silent in others' way.

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "tests/support/network.h"
#include "tests/unit/transport/placements.h"

namespace mprud::test {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

TEST(RouteMtuTest, IsFoundForEverySizeAndKindOfOperation) {
  for (const uint32_t mtu : {256U, 257U, 600U, 1000U, kMtu - 1}) {
    for (const size_t size : {size_t{kMtu}, kLarge}) {
      SCOPED_TRACE(testing::Message() << mtu << " " << size);
      Pair pair;
      pair.On(LongerThan(mtu), Fate::kDrop);
      const Region& region = pair.server.Expose(size);
      const Time start = pair.now();
      ASSERT_TRUE(pair.Delivers(pair.a, pair.b, size));
      const Transfer& read = pair.a.Read(region.key, 0, size);
      ASSERT_TRUE(pair.Ends(read, Code::kOk));
      EXPECT_TRUE(read.content == region.memory);
      EXPECT_LT(pair.now() - start, milliseconds(20));
      EXPECT_EQ(pair.a.counters().mtu, mtu / 4 * 4);
      EXPECT_TRUE(pair.ClosesCleanly());
    }
  }
}

TEST(RouteMtuTest, MayShrinkAtAnyMomentAndThenGrowAgain) {
  for (int us = 0; us < 240; us += 20) {
    Pair pair;
    const Transfer& receive = pair.b.Receive(kHuge + kLarge, 8);
    const Transfer& send = pair.a.Gather({kLarge, kHuge});
    pair.RunFor(microseconds(us));
    Rule& narrow = pair.On(LongerThan(700), Fate::kDrop);
    ASSERT_TRUE(pair.Arrives(send, receive)) << us;
    const uint64_t in_place = pair.b.counters().chunks_in_place;
    ASSERT_TRUE(pair.Delivers(pair.a, pair.b, 700'000));
    EXPECT_GT(pair.b.counters().chunks_in_place - in_place, 900U);

    narrow.Lift();
    pair.RunFor(kPeerTimeout);
    for (int i = 0; i < 2; ++i) ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kLarge));
    EXPECT_EQ(pair.a.counters().mtu, kMtu);
  }
}

TEST(RouteMtuTest, AWriteThatNeverBeginsAgainIsLetGoWithItsConnection) {
  Pair pair;
  const Region& region = pair.server.Expose(kHuge);
  pair.a.Write(region.key, 0, kHuge);
  pair.RunFor(microseconds(60));
  pair.On(LongerThan(700), Fate::kDrop);
  pair.On(Is(Kind::kSegment), Fate::kDrop);
  ASSERT_TRUE(pair.RunUntil([&] { return pair.a.counters().mtu < kMtu; }));
  pair.RunFor(milliseconds(1));
  EXPECT_GT(pair.server.endpoint().counters().operations_in_use, 0U);
  pair.b.Abort();
  EXPECT_TRUE(pair.Drains());
}

TEST(RouteMtuTest, IsKeptWhileTheConnectionIsIdle) {
  HostConfig config;
  config.endpoint.idle_after = milliseconds(1);
  Pair pair(config);
  const Rule& narrow = pair.On(LongerThan(500), Fate::kDrop);
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kLarge));
  pair.RunFor(kPeerTimeout);
  ASSERT_EQ(pair.client.endpoint().counters().idle_connections, 1);
  EXPECT_EQ(pair.a.counters().mtu, 500);
  const uint64_t lost = narrow.hits;
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kLarge));
  EXPECT_EQ(narrow.hits, lost);
}

TEST(RouteMtuTest, AWayBackThatCarriesLessStillBringsReports) {
  HostConfig config;
  config.endpoint.paths = 64;
  config.endpoint.lanes = 64;
  Pair pair(config);
  const Rule& narrow = pair.On(Both(From(pair.server), LongerThan(256)), Fate::kDrop);
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kHuge));
  EXPECT_GT(narrow.hits, 0U);
}

TEST(RouteMtuTest, MereLossChangesNothing) {
  Pair pair;
  pair.On(pair.Chance(0.25), Fate::kDrop);
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kLarge));
  EXPECT_EQ(pair.a.counters().mtu, kMtu);
}

// A client that falls silent, beside another.
struct Rivals : Pair {
  explicit Rivals(bool zero_copy = false)
      : other(AddHost().Connect(server)),
        region(server.Expose(kHuge, Exposure::kRead | Exposure::kWrite, 0, zero_copy)) {
    Establish(other, server);
    RunFor(milliseconds(1));
  }

  testing::AssertionResult EndsSoon(const Transfer& transfer, Duration limit = milliseconds(5)) {
    const testing::AssertionResult ended = RunUntil([&] { return transfer.done(); }, limit);
    return ended ? Ends(transfer, Code::kOk) : ended;
  }

  End& other;
  const Region& region;
};

TEST(YieldTest, ASilentWriterHoldsUpOthersForMillisecondsAndNeverMixesWithThem) {
  for (int us = 10; us < 210; us += 20) {
    Rivals net(us % 40 == 10);
    const Transfer& notice = net.b.Receive(0);
    const Transfer& receive = net.b.Receive(kLarge);
    const Transfer& stalled = net.a.Write(net.region.key, 0, kHuge, 5);
    const Transfer& send = net.a.Send(kLarge);
    net.RunFor(microseconds(us));
    Rule& silent = net.On(From(net.client), Fate::kHold);
    const Transfer& write = net.other.Write(net.region.key, 0, kHuge);
    ASSERT_TRUE(net.EndsSoon(write)) << us;

    // What was under way comes late, and must land nowhere.
    net.Release(silent);
    net.RunFor(milliseconds(1));
    EXPECT_TRUE(net.region.memory == write.content) << us;
    silent.Lift();
    ASSERT_TRUE(net.Arrives(send, receive)) << us;
    EXPECT_TRUE(stalled.code == Code::kOk && notice.value == 5U);
    EXPECT_TRUE(net.region.memory == stalled.content) << us;
    net.other.Close();
    EXPECT_TRUE(net.ClosesCleanly());
  }
}

TEST(YieldTest, ASmallWriteIsNeverSeenInPart) {
  Rivals net;
  const Bytes before = net.region.Slice(0, 16384);
  int segments = 0;
  Rule& silent =
      net.On(Both(From(net.client), [&](const Packet&) { return ++segments > 8; }), Fate::kDrop);
  const Transfer& stalled = net.a.Write(net.region.key, 0, 16384);
  net.RunFor(microseconds(100));
  const Transfer& read = net.other.Read(net.region.key, 0, 16384);
  ASSERT_TRUE(net.EndsSoon(read));
  EXPECT_TRUE(read.content == before);
  silent.Lift();
  ASSERT_TRUE(net.Ends(stalled, Code::kOk));
  EXPECT_TRUE(net.region.Slice(0, 16384) == stalled.content);
}

TEST(YieldTest, ASilentReaderHoldsUpNoWriterAndReadsNothingTorn) {
  for (int us = 10; us < 210; us += 20) {
    Rivals net;
    const Transfer& stalled = net.a.Read(net.region.key, 0, kHuge);
    const Transfer& own = net.a.Write(net.region.key, 0, kSmall);
    net.RunFor(microseconds(us));
    net.client.Pause();
    const Transfer& write = net.other.Write(net.region.key, 0, kHuge);
    ASSERT_TRUE(net.EndsSoon(write)) << us;
    net.client.Resume();
    ASSERT_TRUE(net.Ends(own, Code::kOk)) << us;
    EXPECT_TRUE(stalled.content == write.content) << us;
    EXPECT_TRUE(net.region.Slice(0, kSmall) == own.content) << us;
    net.other.Close();
    EXPECT_TRUE(net.ClosesCleanly());
  }
}

TEST(YieldTest, ManyConnectionsOfOneSilentPeerAreWaitedForOnce) {
  Rivals net;
  std::vector<End*> ends;
  ends.reserve(50);
  for (int i = 0; i < 50; ++i) ends.push_back(&net.client.Connect(net.server));
  net.RunFor(milliseconds(20));
  std::vector<const Transfer*> writes;
  writes.reserve(ends.size());
  for (End* end : ends) writes.push_back(&end->Write(net.region.key, 0, kLarge));
  net.RunFor(microseconds(100));
  net.client.Pause();
  // One wait of 4 ms, and then the flush of each one's lanes.
  EXPECT_TRUE(net.EndsSoon(net.other.Write(net.region.key, 0, kLarge), milliseconds(8)));
  net.client.Resume();
  for (const Transfer* write : writes) ASSERT_TRUE(net.Ends(*write, Code::kOk));
  EXPECT_TRUE(std::ranges::any_of(writes, [&](const Transfer* write) {
    return write->content == net.region.Slice(0, kLarge);
  }));
}

TEST(YieldTest, ASlowWriterFinishesAmongBusyOnes) {
  Rivals net;
  const Transfer& slow = net.a.Write(net.region.key, 0, 5 * kLarge);
  const Transfer* busy = nullptr;
  for (int turns = 0; turns < 200 && !slow.done(); ++turns) {
    net.client.Pause();
    if (busy == nullptr || busy->done()) busy = &net.other.Write(net.region.key, 0, kSmall);
    net.RunFor(milliseconds(5));
    net.client.Turn();
  }
  EXPECT_EQ(slow.code, Code::kOk);
}

TEST(YieldTest, ASilentSenderGivesBackTheBuffersAndLanesThatOthersNeed) {
  Rivals net;
  const Transfer& stalled = net.a.Write(net.region.key, 0, kHuge);
  net.RunFor(microseconds(60));
  net.client.Pause();
  net.RunFor(milliseconds(1));
  ASSERT_GT(net.server.endpoint().counters().buffers_in_use, 128U);
  net.RunFor(kPeerTimeout / 2);
  EXPECT_EQ(net.server.endpoint().counters().buffers_in_use, 0);
  EXPECT_EQ(net.server.endpoint().counters().lanes_leased, 0);
  net.client.Resume();
  ASSERT_TRUE(net.Ends(stalled, Code::kOk));
  EXPECT_TRUE(net.region.memory == stalled.content);
}

TEST(YieldTest, WhatIsInFlightToSilentPeersLeavesRoomForOthers) {
  HostConfig config;
  config.endpoint.transmissions = 64;
  Pair pair(config);
  std::vector<std::pair<const Transfer*, const Transfer*>> stalled;
  std::vector<Host*> hosts;
  for (int i = 0; i < 4; ++i) {
    Host& host = *hosts.emplace_back(&pair.AddHost());
    End& end = pair.client.Connect(host);
    const Transfer& receive = pair.Establish(end, host).Receive(16384);
    pair.RunFor(microseconds(100));
    host.Pause();
    stalled.emplace_back(&end.Send(16384), &receive);
  }
  const Time start = pair.now();
  pair.RunFor(milliseconds(1));
  ASSERT_EQ(pair.client.endpoint().counters().transmissions_in_flight, 64);
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kLarge));
  EXPECT_LT(pair.now() - start, kPeerTimeout / 4);
  for (Host* host : hosts) host->Resume();
  for (const auto& [send, receive] : stalled) EXPECT_TRUE(pair.Arrives(*send, *receive));
}

}  // namespace
}  // namespace mprud::test
