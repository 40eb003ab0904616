// How connections begin and end.

#include <gtest/gtest.h>
#include <malloc.h>

#include <chrono>
#include <cstdint>
#include <vector>

#include "core/wire/report.h"
#include "tests/support/network.h"
#include "tests/unit/transport/placements.h"

namespace mprud::test {
namespace {

using std::chrono::milliseconds;

class HandshakeTest : public testing::Test, public Network {
 protected:
  Host& client = AddHost();
  Host& server = AddHost();
};

TEST_F(HandshakeTest, ConnectAndAcceptCarryPrivateData) {
  const Bytes question = Pattern(Endpoint::kMaxPrivateData, 1);
  const Bytes answer = Pattern(Endpoint::kMaxPrivateData, 2);
  server.AnswerByHand();
  End& a = client.Connect(server, question);
  End& b = AwaitRequest(server);
  EXPECT_EQ(b.info().private_data, question);

  // However often the client asks in the meantime, it is one request.
  RunFor(milliseconds(10));
  EXPECT_FALSE(a.connected());
  EXPECT_EQ(server.requests().size(), 1);

  ASSERT_TRUE(server.endpoint().Accept(b.id(), answer).ok());
  ASSERT_TRUE(RunUntil([&] { return a.connected() && b.connected(); }));
  EXPECT_EQ(a.info().private_data, answer);
}

TEST_F(HandshakeTest, RejectCarriesPrivateDataEvenIfItIsLostOnce) {
  const Bytes reason = Pattern(Endpoint::kMaxPrivateData, 1);
  On(First(Is(Kind::kReject)), Fate::kDrop);
  server.AnswerByHand();
  End& a = client.Connect(server);
  const Transfer& send = a.Send(kSmall);
  ASSERT_TRUE(server.endpoint().Reject(AwaitRequest(server).id(), reason).ok());
  EXPECT_TRUE(Ends(send, Code::kRejected));
  EXPECT_TRUE(Closes(a, Code::kRejected));
  EXPECT_EQ(a.info().private_data, reason);
  EXPECT_TRUE(Drains());
}

TEST_F(HandshakeTest, ARejectThatWasLongInComingStillCarriesPrivateData) {
  const Bytes reason = Pattern(20, 1);
  server.AnswerByHand();
  End& a = client.Connect(server);
  const ConnectionId request = AwaitRequest(server).id();
  RunFor(kPeerTimeout / 2);
  client.Pause();
  RunFor(kPeerTimeout / 4);
  ASSERT_TRUE(server.endpoint().Reject(request, reason).ok());
  RunFor(milliseconds(1));
  client.Resume();
  EXPECT_TRUE(Closes(a, Code::kRejected));
  EXPECT_EQ(a.info().private_data, reason);
}

TEST_F(HandshakeTest, PrivateDataIsLimitedTo196Bytes) {
  const Bytes too_much(197);
  EXPECT_EQ(client.endpoint().Connect(server.endpoint().address(), too_much).code(),
            Code::kInvalidArgument);
  server.AnswerByHand();
  client.Connect(server);
  const ConnectionId request = AwaitRequest(server).id();
  EXPECT_EQ(server.endpoint().Accept(request, too_much).code(), Code::kInvalidArgument);
  EXPECT_EQ(server.endpoint().Reject(request, too_much).code(), Code::kInvalidArgument);
  EXPECT_TRUE(server.endpoint().Accept(request, Bytes(196)).ok());
}

TEST_F(HandshakeTest, OperationsMayBePostedBeforeItEnds) {
  End& a = client.Connect(server);
  const Transfer& send = a.Send(kLarge);
  End& b = AwaitRequest(server);
  ASSERT_FALSE(a.connected() || b.connected());
  EXPECT_TRUE(Arrives(send, b.Receive(kLarge)));
}

// The server knows nothing of this client, so the refusal finds its way back by the GRH. In front
// of an IPv4 header the simulated NIC writes rubbish, which differs from host to host.
TEST_F(HandshakeTest, AnotherVersionIsRefusedWhateverRubbishOpensTheGrh) {
  Edit(Any(), [](Packet& packet) {
    wire::Header header = packet.header();
    ++header.version;
    packet.set_header(header);
  });
  const Rule& refusals = Count(Is(Kind::kReject));
  constexpr uint64_t kServers = 100;
  for (uint64_t i = 0; i < kServers; ++i) {
    Host& stranger = AddHost();
    ASSERT_TRUE(Closes(client.Connect(stranger), Code::kVersionMismatch));
    EXPECT_TRUE(stranger.requests().empty());
    EXPECT_EQ(stranger.nic().counters().delivered, 1);
    RemoveHost(stranger);
  }
  EXPECT_EQ(refusals.hits, kServers);
}

TEST_F(HandshakeTest, ConnectingToNobodyFailsWithinThePeerTimeout) {
  End& a = client.Connect(server);
  RemoveHost(server);
  const Time start = now();
  EXPECT_TRUE(Closes(a, Code::kPeerTimeout));
  EXPECT_LE(now() - start, kPeerTimeout);
  EXPECT_TRUE(Drains());
}

TEST_F(HandshakeTest, AClientThatGivesUpLeavesNothingAtTheServer) {
  End& a = client.Connect(server);
  End& b = AwaitRequest(server);
  a.Abort();
  EXPECT_TRUE(Closes(a, Code::kCancelled));
  EXPECT_TRUE(Closes(b, Code::kPeerReset));
  EXPECT_TRUE(Drains());
}

TEST_F(HandshakeTest, AConnectThatTurnsUpAfterTheCloseIsNoNewRequest) {
  Rule& late = On(First(Is(Kind::kConnect)), Fate::kHold);
  End& a = client.Connect(server);
  Establish(a, server);
  a.Close();
  ASSERT_TRUE(Drains());
  Release(late);
  RunFor(milliseconds(1));
  EXPECT_EQ(server.requests().size(), 1);
  EXPECT_TRUE(Drains());
}

TEST(CrossedHandshakeTest, BothSidesAgreeOnTwoConnectionsAndNoDataCrosses) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Network network(seed);
    network.Disturb(0.2);
    Host& left = network.AddHost();
    Host& right = network.AddHost();
    End& left_out = left.Connect(right);
    End& right_out = right.Connect(left);
    const Transfer& from_left = left_out.Send(kSmall);
    const Transfer& from_right = right_out.Send(kSmall);
    const Transfer& left_reply = left_out.Receive(kSmall);
    const Transfer& right_reply = right_out.Receive(kSmall);

    End& right_in = network.AwaitRequest(right);
    End& left_in = network.AwaitRequest(left);
    ASSERT_TRUE(network.Arrives(from_left, right_in.Receive(kSmall)));
    ASSERT_TRUE(network.Arrives(from_right, left_in.Receive(kSmall)));
    ASSERT_TRUE(network.Arrives(right_in.Send(kSmall), left_reply));
    ASSERT_TRUE(network.Arrives(left_in.Send(kSmall), right_reply));
    EXPECT_EQ(left.endpoint().counters().connections, 2);
    EXPECT_EQ(right.endpoint().counters().connections, 2);
  }
}

class ClosingTest : public PlacementTest {};
INSTANTIATE_TEST_SUITE_P(, ClosingTest, EveryPosting(), testing::PrintToStringParamName());

TEST_P(ClosingTest, SendsAlreadyPostedOnEitherSideAreStillDelivered) {
  for (const bool both_close : {false, true}) {
    SCOPED_TRACE(both_close);
    Pair pair(config);
    const Transfer& there = pair.a.Send(kLarge);
    const Transfer& back = pair.b.Send(kHuge);
    const Transfer& at_b = pair.b.Receive(kLarge);
    const Transfer& at_a = pair.a.Receive(kHuge);
    const Transfer& spare = pair.b.Receive(kLarge);
    if (both_close) pair.b.Close();
    EXPECT_TRUE(pair.ClosesCleanly());
    EXPECT_TRUE(pair.Arrives(there, at_b));
    EXPECT_TRUE(pair.Arrives(back, at_a));
    EXPECT_EQ(spare.code, Code::kCancelled);
  }
}

TEST_P(ClosingTest, SendsWithNoReceiveAreCancelledWhenBothSidesClose) {
  Pair pair(config);
  const Transfer& there = pair.a.Send(kLarge);
  const Transfer& back = pair.b.Send(kSmall);
  pair.a.Close();
  pair.b.Close();
  pair.RunFor(milliseconds(2));
  EXPECT_EQ(there.code, Code::kCancelled);
  EXPECT_EQ(back.code, Code::kCancelled);
  EXPECT_TRUE(pair.Drains());
}

TEST_P(ClosingTest, APeerThatHasNotClosedMayStillPostItsReceive) {
  Pair pair(config);
  const Transfer& send = pair.a.Send(kLarge);
  pair.a.Close();
  pair.RunFor(kPeerTimeout / 2);
  EXPECT_TRUE(pair.Arrives(send, pair.b.Receive(kLarge)));
  EXPECT_TRUE(pair.Closes(pair.a, Code::kOk));
  EXPECT_TRUE(pair.Closes(pair.b, Code::kOk));
}

TEST_P(ClosingTest, EndsInBoundedTimeWithTheWindowAndTheSendQueueFull) {
  enum Peer : uint8_t { kReceives, kNeverReceives, kIsGone };
  config.endpoint.send_depth = 4;
  for (const Peer peer : {kReceives, kNeverReceives, kIsGone}) {
    SCOPED_TRACE(static_cast<int>(peer));
    Pair pair(config);
    std::vector<const Transfer*> sends;
    for (uint32_t i = 0; i < config.endpoint.operations; ++i) {
      const size_t size = i % 8 == 7 ? kLarge : size_t{4} * kMtu;
      sends.push_back(&pair.a.Send(size));
      if (peer != kNeverReceives) pair.b.Receive(size);
    }
    if (peer == kIsGone) pair.On(Any(), Fate::kDrop);
    pair.RunFor(4 * Network::kLatency);
    pair.a.Close();
    ASSERT_TRUE(
        pair.RunUntil([&] { return pair.a.closed().has_value(); }, kPeerTimeout + milliseconds(1)));
    for (const Transfer* send : sends) ASSERT_EQ(send->code == Code::kOk, peer == kReceives);
    EXPECT_TRUE(pair.Drains());
  }
}

TEST_P(ClosingTest, AbortInMidMessageCancelsHereAndResetsThere) {
  for (const bool by_sender : {true, false}) {
    SCOPED_TRACE(by_sender);
    Pair pair(config);
    const Transfer& send = pair.a.Send(kHuge);
    const Transfer& receive = pair.b.Receive(kHuge);
    ASSERT_TRUE(pair.Hits(pair.Count(Is(Kind::kChunk)), 200));
    (by_sender ? pair.a : pair.b).Abort();
    pair.RunFor(milliseconds(2));
    EXPECT_EQ(send.code, by_sender ? Code::kCancelled : Code::kPeerReset);
    EXPECT_EQ(receive.code, by_sender ? Code::kPeerReset : Code::kCancelled);
    EXPECT_EQ(pair.a.closed(), send.code);
    EXPECT_EQ(pair.b.closed(), receive.code);
    EXPECT_TRUE(pair.Drains());
  }
}

TEST_P(ClosingTest, AnAbortThatCutsOffAClosingReceiverIsNotGraceful) {
  Pair pair(config);
  pair.a.Send(kHuge);
  const Transfer& receive = pair.b.Receive(kHuge);
  pair.b.Close();
  ASSERT_TRUE(pair.Hits(pair.Count(Is(Kind::kChunk)), 200));
  pair.a.Abort();
  EXPECT_TRUE(pair.Closes(pair.b, Code::kPeerReset));
  EXPECT_EQ(receive.code, Code::kPeerReset);
}

TEST_P(ClosingTest, PacketsOfAClosedConnectionMeanNothingToTheNext) {
  // With the same numbers in both connections, only tokens and keys tell them apart.
  config.endpoint.first_sequence = 1;
  config.endpoint.lanes = 4;
  Pair pair(config);
  Rule& segment = pair.On(First(Is(Kind::kSegment)), Fate::kHold);
  Rule& chunk = pair.On(First(Is(Kind::kChunk)), Fate::kHold);
  Rule& report = pair.On(
      First(Both(Is(Kind::kReport),
                 [](const Packet& packet) { return packet.body<wire::Summary>().delivered == 2; })),
      Fate::kHold);
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kSmall));
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kLarge));
  ASSERT_TRUE(pair.ClosesCleanly());

  End& a = pair.client.Connect(pair.server);
  End& b = pair.Establish(a, pair.server);
  Rule& cut = pair.On(Is(Kind::kSegment), Fate::kDrop);
  const Transfer& send = a.Send(kSmall);
  const Transfer& receive = b.Receive(kSmall);
  pair.RunFor(milliseconds(1));
  const auto stale = [&] {
    return pair.client.endpoint().counters().stale + pair.server.endpoint().counters().stale;
  };
  const uint64_t before = stale();
  for (Rule* rule : {&segment, &chunk, &report}) pair.Release(*rule);
  pair.RunFor(milliseconds(1));
  EXPECT_EQ(stale() - before, 2);
  EXPECT_EQ(pair.server.nic().counters().wrong_q_key, 1);
  EXPECT_FALSE(send.done() || receive.done());

  cut.Lift();
  EXPECT_TRUE(pair.Arrives(send, receive));
  EXPECT_TRUE(pair.Delivers(a, b, kLarge));
}

TEST(PeerTest, AnIdleConnectionOutlivesManyPeerTimeouts) {
  Pair pair;
  const Transfer& receive = pair.b.Receive(kLarge);
  pair.RunFor(50 * kPeerTimeout);
  EXPECT_TRUE(pair.Arrives(pair.a.Send(kLarge), receive));
}

TEST(PeerTest, ADeadOneFailsASideThatOnlyReceivesWithinThePeerTimeout) {
  Pair pair;
  const Transfer& receive = pair.b.Receive(kLarge);
  pair.RunFor(kPeerTimeout / 3);
  pair.RemoveHost(pair.client);
  const Time died = pair.now();
  EXPECT_TRUE(pair.Ends(receive, Code::kPeerTimeout));
  EXPECT_LE(pair.now() - died, kPeerTimeout);
  EXPECT_GE(pair.now() - died, kPeerTimeout / 2);
}

TEST_P(ClosingTest, ARestartedPeerResetsPromptlyAndTakesANewConnection) {
  Pair pair(config);
  pair.b.Receive(kHuge);
  const Transfer& send = pair.a.Send(kHuge);
  ASSERT_TRUE(pair.Hits(pair.Count(Is(Kind::kChunk)), 200));
  pair.server.Restart();
  pair.RunFor(milliseconds(2));
  EXPECT_EQ(send.code, Code::kPeerReset);
  EXPECT_EQ(pair.a.closed(), Code::kPeerReset);

  End& again = pair.client.Connect(pair.server);
  EXPECT_TRUE(pair.Delivers(again, pair.Establish(again, pair.server), kLarge));
}

// Each peer connects, sends a message and vanishes, every other one in the middle of a second
// message. The server holds all their connections at once, until they time out.
void ServeOneWave(Network& network, Host& server, size_t peers) {
  constexpr size_t kSize = 17 * size_t{kMtu};
  const HostConfig tiny{.endpoint = {.paths = 2,
                                     .peer_timeout = kPeerTimeout,
                                     .lanes = 0,
                                     .slots = 1,
                                     .shared_depth = 8,
                                     .send_depth = 8,
                                     .buffers = 0,
                                     .operations = 2,
                                     .transmissions = 32,
                                     .connections = 1}};
  for (size_t i = 0; i < peers; ++i) {
    Host& peer = network.AddHost(tiny);
    End& near = peer.Connect(server);
    End& far = network.Establish(near, server);
    ASSERT_TRUE(network.Delivers(near, far, i % 2 == 0 ? kSize : kSmall));
    if (i % 2 == 1) {
      near.Send(kSize);
      far.Receive(kSize);
      network.RunFor(2 * Network::kLatency);
    }
    network.RemoveHost(peer);
  }
  ASSERT_TRUE(network.Drains());
  server.ForgetClosed();
}

TEST(PeerTest, FiveThousandThatConnectSendAndVanishLeaveNothingBehind) {
  constexpr size_t kPeers = 5000;
  constexpr size_t kWave = 100;
  Network network;
  HostConfig config;
  config.endpoint.peer_timeout = milliseconds(20);
  Host& server = network.AddHost(config);
  const sim::NicCounters at_start = server.nic().counters();
  const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  size_t warm_bytes = 0;
  for (size_t served = 0; served < kPeers; served += kWave) {
    if (served == kPeers / 5) warm_bytes = heap_bytes();
    ASSERT_NO_FATAL_FAILURE(ServeOneWave(network, server, kWave));
  }
  EXPECT_EQ(server.nic().counters().queue_pairs.peak, at_start.queue_pairs.live);
  EXPECT_EQ(server.nic().counters().regions.live, at_start.regions.live);
  // Less than the smallest allocation for each peer.
  EXPECT_LE(heap_bytes(), warm_bytes + 8 * kPeers);
}

TEST(ManyRequestsTest, ASlowPeerIsNotFloodedWithRepeats) {
  const auto connects_for = [](int requests) {
    Network network;
    Host& client = network.AddHost();
    Host& server = network.AddHost();
    const Rule& connects = network.Count(Is(Kind::kConnect));
    server.Pause();
    std::vector<const End*> ends(requests);
    for (const End*& end : ends) end = &client.Connect(server);
    network.RunFor(std::chrono::milliseconds(10));
    const uint64_t hits = connects.hits;
    server.Resume();
    EXPECT_TRUE(network.RunUntil([&] { return std::ranges::all_of(ends, &End::connected); }));
    return hits;
  };
  EXPECT_LT(connects_for(16), 5 * connects_for(1));
}

}  // namespace
}  // namespace mprud::test
