// Peers that are stopped, starved or gone, and endpoints that are stopped themselves.

#include <gtest/gtest.h>

#include <chrono>
#include <vector>

#include "tests/support/network.h"
#include "tests/unit/transport/placements.h"

namespace mprud::test {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::minutes;
using std::chrono::seconds;

HostConfig WithDefaultTimeout() {
  HostConfig config;
  config.endpoint.peer_timeout = EndpointConfig().peer_timeout;
  return config;
}

// The server's process ends, and from then on its system answers for it, as often as `answers`.
void Exit(Pair& pair, const Match& answers = Any()) {
  pair.server.Pause();
  pair.Edit(Both(From(pair.client), answers),
            [&pair](Packet& packet) { pair.client.Refuse(packet); });
}

Match BelowPriority(int priority) {
  return [priority](const Packet& packet) { return packet.traffic_class >> 5 < priority; };
}

TEST(PauseTest, AJobThatIsSuspendedAsAWholeGoesOn) {
  for (const Duration idle_after : {Duration(milliseconds(1)), Duration(seconds(10))}) {
    HostConfig config;
    config.endpoint.idle_after = idle_after;
    Pair pair(config);
    End& idle = pair.client.Connect(pair.server);
    End& waiting = pair.Establish(idle, pair.server);
    const Transfer& awaited = waiting.Receive(kSmall);
    pair.RunFor(milliseconds(5));
    const Transfer& receive = pair.b.Receive(kHuge);
    const Transfer& send = pair.a.Send(kHuge);
    pair.RunFor(microseconds(50));
    End& late = pair.client.Connect(pair.server);

    // The two are stopped and resumed a while apart.
    pair.server.Pause();
    pair.RunFor(kPeerTimeout / 4);
    pair.client.Pause();
    pair.RunFor(100 * kPeerTimeout);
    pair.client.Resume();
    pair.RunFor(kPeerTimeout / 2);
    pair.server.Resume();
    EXPECT_TRUE(pair.Arrives(send, receive));
    EXPECT_TRUE(pair.Arrives(idle.Send(kSmall), awaited));
    EXPECT_TRUE(pair.RunUntil([&] { return late.connected(); }));
  }
}

TEST(PauseTest, ACloseOutlastsIt) {
  Pair pair;
  const Transfer& send = pair.a.Send(kLarge);
  pair.a.Close();
  pair.RunFor(milliseconds(1));
  pair.client.Pause();
  pair.server.Pause();
  pair.RunFor(10 * kPeerTimeout);
  pair.client.Resume();
  pair.server.Resume();
  pair.RunFor(milliseconds(1));
  EXPECT_TRUE(pair.Arrives(send, pair.b.Receive(kLarge)));
}

TEST(PauseTest, ACallerThatSeldomPollsStillFindsADeadPeer) {
  Pair pair;
  pair.server.Pause();
  pair.client.Pause();
  const Transfer& send = pair.a.Send(kSmall);
  int turns = 0;
  for (; turns < 100 && !send.done(); ++turns) {
    pair.RunFor(kPeerTimeout);
    pair.client.Turn();
  }
  EXPECT_EQ(send.code, Code::kPeerTimeout);
  EXPECT_GT(turns, 16);
}

TEST(SilenceTest, ByDefaultAPeerMayComputeForMinutesAndIsSeldomAsked) {
  Pair pair(WithDefaultTimeout());
  const Transfer& receive = pair.b.Receive(kLarge);
  pair.server.Pause();
  const Rule& asked = pair.Count(From(pair.client));
  const Transfer& send = pair.a.Send(kLarge);
  pair.RunFor(minutes(9));
  EXPECT_LT(asked.hits, 4000U);
  pair.server.Resume();
  EXPECT_TRUE(pair.Arrives(send, receive));

  pair.server.Pause();
  const Transfer& unheard = pair.a.Send(kSmall);
  EXPECT_TRUE(pair.RunUntil([&] { return unheard.done(); }, minutes(10)));
  EXPECT_EQ(unheard.code, Code::kPeerTimeout);
}

TEST(SilenceTest, APatientConnectionEndsOnlyWithAMessageUnderWay) {
  Pair pair;
  ASSERT_TRUE(pair.client.endpoint().Change(pair.a.id(), true, 0).ok());
  const Transfer& receive = pair.a.Receive(kSmall);
  pair.server.Pause();
  pair.RunFor(20 * kPeerTimeout);
  const Transfer& send = pair.a.Send(kSmall);
  pair.RunFor(kPeerTimeout * 3 / 4);
  EXPECT_FALSE(receive.done() || send.done());
  EXPECT_TRUE(pair.Ends(send, Code::kPeerTimeout));
}

TEST(SilenceTest, WhatAPatientConnectionHasPutUpWithDoesNotCountLater) {
  Pair pair;
  ASSERT_TRUE(pair.client.endpoint().Change(pair.a.id(), true, 0).ok());
  const Transfer& receive = pair.a.Receive(kSmall);
  pair.server.Pause();
  pair.RunFor(20 * kPeerTimeout);
  ASSERT_TRUE(pair.client.endpoint().Change(pair.a.id(), false, 0).ok());
  pair.RunFor(kPeerTimeout * 3 / 4);
  EXPECT_FALSE(receive.done());
  EXPECT_TRUE(pair.Ends(receive, Code::kPeerTimeout));
}

TEST(GoneTest, TheSystemsWordEndsEverythingAtOnce) {
  Pair pair(WithDefaultTimeout());
  Exit(pair);
  const Time start = pair.now();
  EXPECT_TRUE(pair.Ends(pair.a.Send(kLarge), Code::kPeerReset));
  EXPECT_TRUE(pair.Closes(pair.client.Connect(pair.server), Code::kRejected));
  EXPECT_LT(pair.now() - start, milliseconds(5));
}

TEST(GoneTest, AnIdleConnectionFindsOutInSeconds) {
  Pair pair(WithDefaultTimeout());
  ASSERT_TRUE(pair.client.endpoint().Change(pair.a.id(), true, 0).ok());
  const Transfer& receive = pair.a.Receive(kSmall);
  pair.RunFor(seconds(30));
  Exit(pair);
  EXPECT_TRUE(pair.RunUntil([&] { return receive.done(); }, seconds(3)));
  EXPECT_EQ(receive.code, Code::kPeerReset);
}

TEST(GoneTest, OneWordIsEnoughForAllConnectionsToThatPeer) {
  Pair pair(WithDefaultTimeout());
  std::vector<End*> ends;
  ends.reserve(100);
  for (int i = 0; i < 100; ++i) ends.push_back(&pair.client.Connect(pair.server));
  pair.RunFor(milliseconds(50));
  Exit(pair, First(Is(Kind::kProbe)));
  for (End* end : ends) end->Send(kSmall);
  for (const End* end : ends) ASSERT_TRUE(pair.Closes(*end, Code::kPeerReset));
}

TEST(GoneTest, APeersLastReportIsReadFirst) {
  Pair pair;
  Rule& probes = pair.On(Both(From(pair.client), Is(Kind::kProbe)), Fate::kHold);
  Rule& reports = pair.On(From(pair.server), Fate::kHold);
  pair.b.Receive(kSmall);
  const Transfer& send = pair.a.Send(kSmall);
  ASSERT_TRUE(pair.Hits(probes));
  pair.server.Pause();
  pair.client.Refuse(probes.held.front());
  pair.Release(reports);
  EXPECT_TRUE(pair.Closes(pair.a, Code::kPeerReset));
  EXPECT_EQ(send.code, Code::kOk);
}

TEST(GoneTest, ARailThatIsWalledOffOrAWordWithoutOurTokenEndsNothing) {
  Pair pair({.ports = 2});
  const Match walled = [](const Packet& packet) { return packet.to().port == 1; };
  pair.Edit(Both(From(pair.client), walled), [&](Packet& packet) { pair.client.Refuse(packet); });
  pair.On(walled, Fate::kDrop);
  pair.Edit(Both(From(pair.client), Is(Kind::kProbe)), [&](Packet packet) {
    packet.payload[sizeof(wire::Header) + sizeof(uint32_t)] ^= std::byte{2};
    pair.client.Refuse(packet);
  });
  for (int i = 0; i < 5; ++i) ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kHuge));
}

TEST(StarvationTest, ALowPriorityWaitsWhateverItIsDoing) {
  HostConfig config;
  config.endpoint.idle_after = milliseconds(1);
  for (const bool both_ways : {false, true}) {
    Pair pair(config);
    End& idle = pair.client.Connect(pair.server, {}, {.priority = 3});
    const Transfer& awaited = pair.Establish(idle, pair.server).Receive(kSmall);
    End& closing = pair.client.Connect(pair.server);
    const Transfer& last_receive = pair.Establish(closing, pair.server).Receive(kLarge);
    pair.RunFor(milliseconds(5));

    Rule& starved =
        pair.On(Both(BelowPriority(7), both_ways ? Any() : From(pair.client)), Fate::kDrop);
    const Transfer& receive = pair.b.Receive(kLarge);
    const Transfer& send = pair.a.Send(kLarge);
    const Transfer& last = closing.Send(kLarge);
    closing.Close();
    End& late = pair.client.Connect(pair.server);
    End& answer = pair.AwaitRequest(pair.server, pair.server.requests().size());
    pair.RunFor(5 * kPeerTimeout);
    starved.Lift();
    EXPECT_TRUE(pair.Arrives(send, receive));
    EXPECT_TRUE(pair.Arrives(idle.Send(kSmall), awaited));
    EXPECT_TRUE(pair.Arrives(last, last_receive));
    EXPECT_TRUE(pair.Closes(closing, Code::kOk));
    EXPECT_TRUE(pair.Delivers(late, answer, kSmall));
  }
}

TEST(StarvationTest, APeerThatDiesMeanwhileIsStillFound) {
  Pair pair;
  pair.On(BelowPriority(7), Fate::kDrop);
  const Transfer& send = pair.a.Send(kSmall);
  pair.RunFor(2 * kPeerTimeout);
  pair.server.Pause();
  EXPECT_TRUE(pair.RunUntil([&] { return send.done(); }, kPeerTimeout + milliseconds(1)));
  EXPECT_EQ(send.code, Code::kPeerTimeout);
}

}  // namespace
}  // namespace mprud::test
