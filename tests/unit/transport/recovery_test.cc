// Packets and paths that are lost, doubled, late or broken.

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/base/random.h"
#include "core/wire/format.h"
#include "tests/support/network.h"
#include "tests/unit/transport/placements.h"

namespace mprud::test {
namespace {

using std::chrono::milliseconds;

class RecoveryTest : public PlacementTest {};
INSTANTIATE_TEST_SUITE_P(, RecoveryTest, EveryPosting(), testing::PrintToStringParamName());

// A connect, a small message, a large one and a close.
void LiveOneConnection(Network& network, const HostConfig& config) {
  Host& server = network.AddHost(config);
  End& a = network.AddHost(config).Connect(server);
  End& b = network.Establish(a, server);
  ASSERT_TRUE(network.Delivers(a, b, kSmall));
  ASSERT_TRUE(network.Delivers(a, b, kLarge));
  const Transfer& spare = b.Receive(kLarge);
  a.Close();
  EXPECT_TRUE(network.Ends(spare, Code::kCancelled));
  EXPECT_TRUE(network.Closes(a, Code::kOk));
  EXPECT_TRUE(network.Closes(b, Code::kOk));
  EXPECT_TRUE(network.Drains());
}

void StrikeEachPacketInTurn(Fate fate, const HostConfig& config) {
  for (uint64_t nth = 0; !testing::Test::HasFailure(); ++nth) {
    SCOPED_TRACE(testing::Message() << "packet " << nth);
    Network network;
    const Rule& fault = network.On(Nth(nth, Any()), fate);
    LiveOneConnection(network, config);
    if (fault.hits > 0) continue;
    EXPECT_GT(nth, kLarge / kMtu);
    break;
  }
}

// Messages of mixed sizes, all posted at once, in both directions.
void ExchangeMany(Pair& pair, int messages) {
  Random random(1);
  std::vector<std::pair<const Transfer*, const Transfer*>> transfers;
  for (int i = 0; i < messages; ++i) {
    const size_t size = random.Below(i % 3 == 0 ? 2 * kLarge : size_t{3} * kMtu);
    transfers.emplace_back(&pair.a.Send(size), &pair.b.Receive(size));
    transfers.emplace_back(&pair.b.Send(size), &pair.a.Receive(size));
  }
  for (const auto& [send, receive] : transfers) ASSERT_TRUE(pair.Arrives(*send, *receive));
}

// Starts a huge message from the client, and runs until it is well under way.
std::pair<const Transfer&, const Transfer&> RunToMidMessage(Pair& pair) {
  const Transfer& receive = pair.b.Receive(kHuge);
  const Transfer& send = pair.a.Send(kHuge);
  EXPECT_TRUE(pair.Hits(pair.Count(Is(Kind::kChunk)), 200));
  return {send, receive};
}

TEST_P(RecoveryTest, SurvivesTheLossOfAnyOnePacket) { StrikeEachPacketInTurn(Fate::kDrop, config); }

TEST_P(RecoveryTest, SurvivesAnyOnePacketArrivingTwice) {
  StrikeEachPacketInTurn(Fate::kDouble, config);
}

TEST_P(RecoveryTest, SurvivesAnyOnePacketArrivingLate) {
  StrikeEachPacketInTurn(Fate::kDelay, config);
}

TEST_P(RecoveryTest, SurvivesAnEmptyReceiveQueueAsAnyOnePacketArrives) {
  StrikeEachPacketInTurn(Fate::kStarve, config);
}

TEST_P(RecoveryTest, SurvivesAnEmptyReceiveQueueForFillersAndPieces) {
  for (const Kind kind : {Kind::kFiller, Kind::kPiece}) {
    config.endpoint.lanes = kind == Kind::kFiller ? 4 : 0;
    Pair pair(config);
    const Rule& starved = pair.On(First(Is(kind)), Fate::kStarve);
    pair.Disturb(0.1);  // Only a lane that has drifted needs a filler.
    while (starved.hits == 0 && pair.b.counters().messages_received < 50) {
      ASSERT_TRUE(pair.Delivers(pair.a, pair.b, 4 * kLarge));
    }
    pair.RunFor(2 * Network::kLatency);
    EXPECT_EQ(starved.hits, 1);
    EXPECT_GT(pair.server.nic().counters().no_receive, 1);
    EXPECT_TRUE(pair.ClosesCleanly());
  }
}

TEST_P(RecoveryTest, SurvivesASharedQueueThatOverflowsWhileItsPollerIsAway) {
  config.endpoint.shared_depth = 2;
  Pair pair(config);
  pair.server.Pause();
  const Transfer& send = pair.a.Send(size_t{12} * kMtu);
  pair.RunFor(milliseconds(2));
  EXPECT_GT(pair.server.nic().counters().no_receive, 0);
  pair.server.Resume();
  EXPECT_TRUE(pair.Arrives(send, pair.b.Receive(size_t{12} * kMtu)));
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kLarge));
}

TEST(AcknowledgementTest, LosingTheOnlyOneDeliversNothingTwice) {
  Pair pair;
  const Transfer& first = pair.b.Receive(kSmall);
  const Transfer& second = pair.b.Receive(kSmall);
  pair.RunFor(milliseconds(1));
  const Rule& lost = pair.On(First(Both(From(pair.server), Is(Kind::kReport))), Fate::kDrop);
  EXPECT_TRUE(pair.Arrives(pair.a.Send(kSmall), first));
  EXPECT_EQ(lost.hits, 1);
  pair.RunFor(milliseconds(10));
  EXPECT_FALSE(second.done());
}

TEST(AcknowledgementTest, ADuplicateIsAcknowledgedButNotDeliveredAgain) {
  Pair pair;
  Packet copy;
  pair.Edit(Is(Kind::kSegment), [&](const Packet& packet) { copy = packet; });
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kSmall));
  const Transfer& next = pair.b.Receive(kSmall);
  pair.RunFor(milliseconds(1));

  const Rule& reports = pair.Count(Both(From(pair.server), Is(Kind::kReport)));
  pair.Inject(copy);
  pair.RunFor(milliseconds(1));
  EXPECT_EQ(reports.hits, 1);
  EXPECT_EQ(pair.b.counters().duplicates, 1);
  EXPECT_FALSE(next.done());
}

TEST_P(RecoveryTest, CountersWrapUnderLossAndReordering) {
  for (const uint32_t first : {(1U << 31) - 3, (1U << 31) - 200, 0U - 3, 0U - 200}) {
    SCOPED_TRACE(first);
    config.endpoint.first_sequence = first;
    Pair pair(config, first);
    pair.Disturb(0.03);
    ExchangeMany(pair, 100);
    EXPECT_GT(pair.a.counters().retransmissions, 0);
    EXPECT_EQ(pair.b.counters().messages_received, 100);
    EXPECT_TRUE(pair.ClosesCleanly());
  }
}

HostConfig WithRandomPools(HostConfig config, Random& random) {
  const auto draw = [&](uint32_t least) {
    return least + static_cast<uint32_t>(random.Below(uint64_t{1} << random.Below(8)));
  };
  config.ports = 1 + random.Next32() % 2;
  EndpointConfig& pools = config.endpoint;
  pools.seed = random.Next();
  pools.paths = 1 + random.Next32() % 8;
  pools.lanes = draw(0) / 4;
  pools.lane_depth = draw(1);
  pools.slots = draw(1);
  pools.shared_depth = draw(2);
  pools.send_depth = draw(4);
  pools.buffers = draw(0);
  pools.transmissions = draw(1);
  return config;
}

TEST_P(RecoveryTest, HostsWithAnyMixOfSmallPoolsSurviveLossAndReordering) {
  for (uint64_t seed = 0; seed < 25 && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Random random(seed);
    const HostConfig of_client = WithRandomPools(config, random);
    Pair pair(of_client, WithRandomPools(config, random), seed);
    pair.Disturb(0.03);
    ExchangeMany(pair, 12);
    EXPECT_TRUE(pair.ClosesCleanly());
  }
}

TEST(RingTest, ASegmentThatCameEarlyIsNotDeliveredAgainOneLapLater) {
  constexpr size_t kAlone = 200;  // Too long to share a datagram.
  Pair pair;
  for (size_t sent = 0; sent < 3 * wire::kSegmentWindow; sent += 2) {
    // The second overtakes the first in one lap, and is itself late in the next.
    if (sent % wire::kSegmentWindow == 0) {
      pair.On(Nth(sent / wire::kSegmentWindow % 2, Is(Kind::kSegment)), Fate::kDelay);
    }
    const Transfer& first = pair.b.Receive(kAlone);
    const Transfer& second = pair.b.Receive(kAlone);
    const Transfer& send = pair.a.Send(kAlone);
    ASSERT_TRUE(pair.Arrives(pair.a.Send(kAlone), second));
    ASSERT_TRUE(pair.Arrives(send, first));
  }
  EXPECT_GE(pair.b.counters().parked, 2);
}

TEST_P(RecoveryTest, AChunkThatCameEarlyIsNotDeliveredAgainOneLapLater) {
  config.mtu = wire::kMinMtu;
  const size_t lap = wire::kUsualChunks * config.mtu;
  Pair pair(config);
  Rule& late = pair.On(Nth(5, Is(Kind::kChunk)), Fate::kHold);
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, lap));
  ASSERT_EQ(late.held.size(), 1);

  // The chunks that overtook it are lost this time, and it turns up in their place.
  const uint32_t number = late.held.front().immediate + wire::kUsualChunks;
  Rule& lost = pair.On(
      Both(Is(Kind::kChunk), [=](const Packet& packet) { return packet.immediate - number < 4; }),
      Fate::kDrop);
  const Transfer& receive = pair.b.Receive(lap / 8);
  const Transfer& send = pair.a.Send(lap / 8);
  ASSERT_TRUE(pair.Hits(lost, 4));
  lost.Lift();
  pair.Release(late);
  EXPECT_TRUE(pair.Arrives(send, receive));
}

TEST_P(RecoveryTest, WhenAllPathsDieInMidMessageEachOperationFailsOnce) {
  Pair pair(config);
  const auto [send, receive] = RunToMidMessage(pair);
  const Transfer& next_send = pair.a.Send(kSmall);
  const Transfer& next_receive = pair.b.Receive(kSmall);
  Rule& cut = pair.On(Any(), Fate::kHold);
  const Time cut_at = pair.now();
  for (const Transfer* transfer : {&send, &receive, &next_send, &next_receive}) {
    EXPECT_TRUE(pair.Ends(*transfer, Code::kPeerTimeout));
  }
  EXPECT_LE(pair.now() - cut_at, kPeerTimeout);

  // The buffers have been freed, and now all that was on its way arrives.
  cut.Lift();
  pair.Release(cut);
  pair.RunFor(milliseconds(1));
  EXPECT_TRUE(pair.Drains());
}

TEST_P(RecoveryTest, AnOutageShorterThanThePeerTimeoutFailsNothing) {
  Pair pair(config);
  const auto [send, receive] = RunToMidMessage(pair);
  Rule& cut = pair.On(Any(), Fate::kDrop);
  pair.RunFor(kPeerTimeout / 2);
  cut.Lift();
  EXPECT_TRUE(pair.Arrives(send, receive));
}

TEST_P(RecoveryTest, OnePathForwardsAndAnotherBackwardsAreEnough) {
  config.addresses = config.endpoint.paths;
  for (const bool from_the_start : {false, true}) {
    SCOPED_TRACE(from_the_start);
    Network network;
    Host& client = network.AddHost(config);
    Host& server = network.AddHost(config);
    const Match others = [&](const Packet& packet) {
      return packet.from().address != (packet.from().host == client.number() ? 2 : 3);
    };
    if (from_the_start) network.On(others, Fate::kDrop);
    End& a = client.Connect(server);
    End& b = network.Establish(a, server);
    network.On(others, Fate::kDrop);
    EXPECT_TRUE(network.Delivers(a, b, kLarge));
    EXPECT_TRUE(network.Delivers(b, a, kLarge));
    a.Close();
    EXPECT_TRUE(network.Closes(a, Code::kOk));
    EXPECT_TRUE(network.Closes(b, Code::kOk));
  }
}

TEST_P(RecoveryTest, LanesOfAPortThatIsCutOffSilentlyAreFlushed) {
  config.ports = 2;
  Pair pair(config);
  const auto [send, receive] = RunToMidMessage(pair);
  pair.On([](const Packet& packet) { return packet.to().port == 1; }, Fate::kDrop);
  EXPECT_TRUE(pair.Arrives(send, receive));
  EXPECT_GT(pair.b.counters().lanes_flushed, 0);
  EXPECT_TRUE(pair.ClosesCleanly());
}

TEST_P(RecoveryTest, APortThatGoesDownIsUsedAgainWhenItReturns) {
  config.ports = 2;
  for (const bool at_sender : {true, false}) {
    SCOPED_TRACE(at_sender);
    Pair pair(config);
    sim::Nic& nic = (at_sender ? pair.client : pair.server).nic();
    const auto [send, receive] = RunToMidMessage(pair);
    nic.SetPortActive(0, false);
    ASSERT_TRUE(pair.Arrives(send, receive));
    EXPECT_FALSE(pair.a.info().paths[0].up);

    nic.SetPortActive(0, true);
    const Rule& chunks = pair.Count(
        Both(Is(Kind::kChunk), [](const Packet& packet) { return packet.from().port == 0; }));
    pair.RunFor(milliseconds(10));
    for (int i = 0; i < 3; ++i) ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kHuge));
    EXPECT_TRUE(pair.a.info().paths[0].up);
    EXPECT_GT(chunks.hits, kHuge / kMtu / 2);
  }
}

TEST_P(RecoveryTest, ALaneBrokenByAnOversizeDatagramIsReset) {
  // Slots fit the connection's MTU, and the receiver's port lets more through.
  HostConfig wide = config;
  wide.mtu = 4 * kMtu;
  Pair pair(config, wide);
  pair.Edit(Nth(100, Is(Kind::kChunk)), [&](Packet& packet) { packet.payload.resize(wide.mtu); });
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kHuge));
  EXPECT_EQ(pair.server.nic().counters().queue_pair_errors, 1);
  EXPECT_EQ(pair.b.counters().lanes_flushed, 1);
  EXPECT_TRUE(pair.ClosesCleanly());
}

TEST(LaneTest, WhatABrokenLaneLeftUnpolledDoesNotEndItsNextLease) {
  HostConfig narrow{.mtu = 256};
  narrow.endpoint.lanes = 1;
  narrow.endpoint.lane_depth = narrow.endpoint.slots;
  HostConfig wide = narrow;
  wide.mtu = 512;
  Pair pair(narrow, wide);
  const Transfer& receive = pair.b.Receive(1 << 20);
  const Transfer& send = pair.a.Send(1 << 20);
  // Each slot will complete as flushed, and one turn takes only 256 completions.
  ASSERT_TRUE(pair.RunUntil([&] { return pair.server.endpoint().counters().slots_posted > 400; }));
  pair.Edit(First(Is(Kind::kChunk)), [&](Packet& packet) { packet.payload.resize(wide.mtu); });
  EXPECT_TRUE(pair.Arrives(send, receive));
  EXPECT_EQ(pair.b.counters().lanes_flushed, 1);
}

TEST(SendQueueTest, CompletionsFromBeforeAResetAreIgnored) {
  HostConfig config;
  config.endpoint = {.paths = 1, .peer_timeout = kPeerTimeout, .lanes = 0};
  Pair pair(config);
  Endpoint& endpoint = pair.client.endpoint();
  // Each is a burst of its own, and one turn takes only 128 completions.
  for (int i = 0; i < 150; ++i) {
    pair.a.Send(1);
    endpoint.Progress(pair.now());
  }
  pair.a.Abort();
  endpoint.Progress(pair.now());
  for (sim::Datagram datagram; pair.client.nic().Transmit(0, datagram);) continue;

  const Time impatient = pair.now() + kPeerTimeout;
  endpoint.Progress(impatient);
  ASSERT_EQ(endpoint.counters().queue_pair_resets, 1);
  ASSERT_TRUE(pair.client.nic().pollable());
  endpoint.Progress(impatient);
  EXPECT_EQ(endpoint.counters().queue_pair_resets, 1);
}

TEST(SharedQueueTest, NoDatagramThatThePortLetsThroughBreaksIt) {
  Pair pair({}, {.mtu = 4 * kMtu});
  for (const size_t size : {4 * kMtu, 4 * kMtu + 1}) {
    pair.Edit(First(Is(Kind::kSegment)), [=](Packet& packet) { packet.payload.resize(size); });
    EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kSmall));
  }
  EXPECT_EQ(pair.b.counters().malformed, 1);
  EXPECT_EQ(pair.server.nic().counters().over_mtu, 1);
  EXPECT_EQ(pair.server.nic().counters().queue_pair_errors, 0);
}

TEST(SharedQueueTest, OneBrokenByAnOversizeDatagramIsReset) {
  Pair pair({}, {.mtu_excess = 1});
  pair.Edit(First(Is(Kind::kSegment)), [](Packet& packet) { packet.payload.resize(kMtu + 1); });
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, size_t{8} * kMtu));
  EXPECT_EQ(pair.server.nic().counters().receive_failed, 1);
  EXPECT_EQ(pair.server.endpoint().counters().queue_pair_resets, 1);
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kLarge));
  EXPECT_TRUE(pair.ClosesCleanly());
}

// Changes a few bytes, the length or the immediate. Damage goes mostly to the headers.
void Mutate(Packet& packet, Random& random) {
  Bytes& payload = packet.payload;
  const uint64_t choice = random.Below(8);
  if (choice == 0) {
    payload.resize(random.Below(payload.size() + 1));
  } else if (choice == 1) {
    payload.resize(payload.size() + random.Below(64));
  } else if (choice == 2 || packet.is_for_lane() || payload.empty()) {
    packet.immediate ^= 1U << random.Below(32);
  } else {
    const size_t reach = packet.kind() == Kind::kReport ? payload.size() : 48;
    for (uint64_t left = 1 + random.Below(3); left > 0; --left) {
      payload[random.Below(std::min(reach, payload.size()))] ^=
          static_cast<std::byte>(choice % 2 == 0 ? random.Next() : 1U << random.Below(8));
    }
  }
}

// What is delivered may be wrong, since only the NIC's CRC protects it. The hosts check the rest.
TEST_P(RecoveryTest, MutatedDatagramsNeverReachOutsideABufferOrLeakAnything) {
  constexpr size_t kMargin = 2 * size_t{kMtu};
  config.endpoint.peer_timeout = milliseconds(5);
  for (uint64_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    config.endpoint.lanes = seed % 4 == 0 ? 0 : 8;
    config.endpoint.seed = seed;
    Random random(seed);
    Network network(seed);
    Host& server = network.AddHost(config);
    End& a = network.AddHost(config).Connect(server);
    network.Edit(network.Chance(seed % 2 == 0 ? 0.02 : 0.2),
                 [&](Packet& packet) { Mutate(packet, random); });
    network.RunUntil([&] { return !server.requests().empty() || a.closed(); });
    std::vector<End*> ends = server.requests();
    ends.push_back(&a);
    std::erase_if(ends, [](const End* end) { return end->closed().has_value(); });
    for (End* end : ends) {
      for (const size_t size : {kSmall, kLarge, size_t{3} * kMtu, kLarge}) {
        end->Send(size, kMargin);
        end->Receive(size, kMargin);
      }
    }
    network.RunFor(milliseconds(2));
    for (End* end : ends) {
      if (!end->closed()) end->Close();
    }
    EXPECT_TRUE(network.Drains());
  }
}

}  // namespace
}  // namespace mprud::test
