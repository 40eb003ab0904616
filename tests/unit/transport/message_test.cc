// Messages of every size, between peers of every shape and pace.

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/wire/report.h"
#include "tests/support/network.h"
#include "tests/unit/transport/placements.h"

namespace mprud::test {
namespace {

using std::chrono::milliseconds;

class MessageTest : public PlacementTest {};
INSTANTIATE_TEST_SUITE_P(, MessageTest, EveryPosting(), testing::PrintToStringParamName());

// Around each multiple of a segment's payload and of the MTU, on both sides of the size at which
// messages begin to have chunks.
std::vector<size_t> EdgeSizes() {
  std::vector<size_t> sizes = {0, 1, 2};
  for (const size_t unit : {kMtu - wire::kSegmentHeaderBytes, kMtu}) {
    for (const size_t count : {1, 2, 3, 16, 17, 18, 65}) {
      for (const int step : {-41, -40, -25, -24, -23, -1, 0, 1, 39, 40, 41}) {
        sizes.push_back(unit * count + step);
      }
    }
  }
  return sizes;
}

TEST_P(MessageTest, EverySizeArrivesAtEveryAlignmentAndTouchesNothingElse) {
  Pair pair(config);
  size_t turn = 0;
  for (const size_t size : EdgeSizes()) {
    for (const size_t spare : {0U, 1U, 2 * kMtu}) {
      ++turn;
      const Transfer& receive = pair.b.Receive(size + spare, 64 + turn % 61);
      ASSERT_TRUE(pair.Arrives(pair.a.Send(size, turn % 7), receive)) << size << " + " << spare;
    }
  }
  EXPECT_EQ(pair.a.counters().retransmissions, 0);
  EXPECT_TRUE(pair.ClosesCleanly());
}

TEST_P(MessageTest, ChunksLandInPlaceUnlessThePlacementIsCopy) {
  Pair pair(config);
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kHuge));
  const ConnectionCounters counters = pair.b.counters();
  EXPECT_EQ(counters.chunks_in_place + counters.chunks_copied, kHuge / kMtu);
  if (GetParam().placement == Placement::kCopy) {
    EXPECT_EQ(counters.chunks_in_place, 0);
  } else {
    // With one scatter entry, the lowest chunk of each run is bounced.
    EXPECT_LE(counters.chunks_copied, GetParam().receive_entries == 1 ? kHuge / kMtu / 25 : 0);
  }
}

TEST(SmallMessageTest, AReportThatWaitsForAnAnswerComesWithOrWithoutOne) {
  HostConfig config;
  config.endpoint.answers_first = true;
  Pair pair(config);
  const Rule& probes = pair.Count(Is(Kind::kProbe));
  const uint64_t reports = pair.b.counters().reports_sent;
  const Transfer& receive = pair.b.Receive(kSmall);
  const Transfer& send = pair.a.Send(kSmall);
  EXPECT_TRUE(pair.RunUntil([&] { return receive.done(); }));
  EXPECT_EQ(pair.b.counters().reports_sent, reports);
  EXPECT_TRUE(pair.RunUntil([&] { return send.done(); }, 2 * Network::kLatency));
  EXPECT_TRUE(pair.Arrives(send, receive));
  EXPECT_EQ(probes.hits, 0);

  pair.Disturb(0.05);
  for (int round = 0; round < 100; ++round) {
    const Transfer& request = pair.b.Receive(kSmall);
    const Transfer& answer = pair.a.Receive(kSmall);
    const Transfer& asked = pair.a.Send(kSmall);
    ASSERT_TRUE(pair.RunUntil([&] { return request.done(); }));
    ASSERT_TRUE(pair.Arrives(pair.b.Send(kSmall), answer));
    ASSERT_TRUE(pair.Arrives(asked, request));
  }
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kHuge));
  EXPECT_TRUE(pair.ClosesCleanly());
}

TEST(SmallMessageTest, AnAnswerOnAnotherConnectionLeavesBeforeTheReport) {
  HostConfig config;
  config.endpoint.answers_first = true;
  Pair pair(config);
  End& other_a = pair.client.Connect(pair.server);
  End& other_b = pair.Establish(other_a, pair.server);
  pair.RunFor(100 * Network::kLatency);
  std::vector<Kind> sent;
  pair.Edit(From(pair.server), [&](Packet& packet) { sent.push_back(packet.kind()); });
  const Transfer& request = pair.b.Receive(kSmall);
  const Transfer& answer = other_a.Receive(kSmall);
  const Transfer& asked = pair.a.Send(kSmall);
  ASSERT_TRUE(pair.RunUntil([&] { return request.done(); }));
  EXPECT_TRUE(pair.Arrives(other_b.Send(kSmall), answer));
  EXPECT_TRUE(pair.Arrives(asked, request));
  EXPECT_EQ(sent, (std::vector{Kind::kSegment, Kind::kReport}));
}

TEST(SmallMessageTest, AWriteIsReportedInItsOwnTurnIfOneSidedOnesArePrompt) {
  for (const bool is_prompt : {false, true}) {
    for (const bool has_message : {false, true}) {
      HostConfig config;
      config.endpoint.answers_first = true;
      config.endpoint.prompts_one_sided = is_prompt;
      Pair pair(config);
      const Region& region = pair.server.Expose(kSmall);
      const Transfer& receive = pair.b.Receive(kSmall);
      const uint64_t reports = pair.b.counters().reports_sent;
      pair.a.Write(region.key, 0, kSmall);
      if (has_message) pair.a.Send(kSmall);
      ASSERT_TRUE(pair.RunUntil([&] { return pair.b.counters().messages_received > 0; }));
      EXPECT_EQ(receive.done(), has_message);
      EXPECT_EQ(pair.b.counters().reports_sent - reports, is_prompt ? 1 : 0);

      // A message on its own still waits.
      pair.RunFor(100 * Network::kLatency);
      const Transfer& next = has_message ? pair.b.Receive(kSmall) : receive;
      const uint64_t later = pair.b.counters().reports_sent;
      pair.a.Send(kSmall);
      ASSERT_TRUE(pair.RunUntil([&] { return next.done(); }));
      EXPECT_EQ(pair.b.counters().reports_sent, later);
    }
  }
}

// Each answer comes with the report of its request behind it, which waits for the next turn.
TEST(SmallMessageTest, AnswersThatGoFirstCostNoProbeAndNoRepeat) {
  HostConfig config;
  config.endpoint.answers_first = true;
  for (const size_t size : {size_t{0}, kSmall, size_t{2} * kMtu, size_t{7} * kMtu}) {
    Pair pair(config);
    const Rule& probes = pair.Count(Is(Kind::kProbe));
    for (int round = 0; round < 20; ++round) {
      const Transfer& request = pair.b.Receive(size);
      const Transfer& answer = pair.a.Receive(size);
      const Transfer& asked = pair.a.Send(size);
      ASSERT_TRUE(pair.RunUntil([&] { return request.done(); }));
      const Transfer& answered = pair.b.Send(size);
      ASSERT_TRUE(pair.RunUntil([&] { return answer.done(); }));
      ASSERT_TRUE(pair.RunUntil([&] { return asked.done(); }, Network::kLatency)) << size;
      ASSERT_TRUE(pair.Arrives(asked, request));
      ASSERT_TRUE(pair.Arrives(answered, answer));
    }
    EXPECT_EQ(probes.hits, 2) << size;  // Each side greets its path.
    EXPECT_EQ(pair.a.counters().retransmissions + pair.b.counters().retransmissions, 0) << size;
    EXPECT_TRUE(pair.ClosesCleanly());
  }
}

TEST(SmallMessageTest, APauseAfterAnAnswerIsNoPartOfItsRoundTrip) {
  HostConfig config;
  config.endpoint.answers_first = true;
  config.endpoint.paths = 1;
  Pair pair(config);
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kSmall));
  const Rule& probes = pair.Count(Both(From(pair.client), Is(Kind::kProbe)));
  for (int round = 0; round < 50; ++round) {
    const Transfer& request = pair.b.Receive(kSmall);
    const Transfer& answer = pair.a.Receive(kSmall);
    pair.a.Send(kSmall);
    ASSERT_TRUE(pair.RunUntil([&] { return request.done(); }));
    const Transfer& answered = pair.b.Send(kSmall);
    pair.client.Pause();
    pair.RunFor(Network::kLatency * 3 / 2);
    pair.client.Turn();  // It finds the answer, and the report behind that.
    ASSERT_TRUE(answer.done());
    pair.RunFor(std::chrono::milliseconds(1));
    pair.client.Resume();
    ASSERT_TRUE(pair.Arrives(answered, answer));
    pair.RunFor(4 * Network::kLatency);
  }
  EXPECT_LT(std::chrono::nanoseconds(pair.a.counters().round_trip_ns), 4 * Network::kLatency);
  EXPECT_EQ(probes.hits, 0);
}

TEST(SmallMessageTest, RequestsInEveryTurnDoNotUseUpTheSharedQueue) {
  HostConfig config;
  config.endpoint.answers_first = true;
  config.endpoint.paths = 1;
  Pair pair(config);
  // Two take turns, so that no report has to wait for the last of its connection.
  End& other_a = pair.client.Connect(pair.server);
  End& other_b = pair.Establish(other_a, pair.server);
  std::vector<const Transfer*> receives(config.endpoint.shared_depth * 3 / 2);
  for (size_t i = 0; i < receives.size(); ++i) {
    receives[i] = &(i % 2 == 0 ? pair.b : other_b).Receive(kSmall);
  }
  pair.RunFor(100 * Network::kLatency);
  pair.server.Pause();
  for (size_t i = 0; i < receives.size(); ++i) {
    (i % 2 == 0 ? pair.a : other_a).Send(kSmall);
    pair.RunFor(Network::kLatency * 3 / 2);
    pair.server.Turn();
    ASSERT_TRUE(receives[i]->done()) << i;
  }
}

TEST(SmallMessageTest, CrossesOnceWithNoHandshake) {
  Pair pair;
  const Rule& segments = pair.Count(Is(Kind::kSegment));
  const Transfer& receive = pair.b.Receive(kSmall);
  const Transfer& send = pair.a.Send(kSmall);
  EXPECT_TRUE(pair.RunUntil([&] { return receive.done(); }, 2 * Network::kLatency));
  EXPECT_FALSE(send.done());
  EXPECT_TRUE(pair.Arrives(send, receive));
  EXPECT_EQ(segments.hits, 1);
}

TEST_P(MessageTest, OneLargerThanItsReceiveFailsAloneAndWritesNothingPastIt) {
  for (const double faults : {0.0, 0.05}) {
    Pair pair(config);
    pair.Disturb(faults);
    for (const size_t size : {kSmall, size_t{3} * kMtu, kLarge}) {
      for (const size_t capacity : {size_t{0}, size_t{1}, size / 2, size - 1}) {
        SCOPED_TRACE(testing::Message() << size << " into " << capacity << ", faults " << faults);
        const Transfer& receive = pair.b.Receive(capacity, kLarge);
        const Transfer& next_receive = pair.b.Receive(size);
        const Transfer& send = pair.a.Send(size);
        ASSERT_TRUE(pair.Arrives(pair.a.Send(size), next_receive));
        EXPECT_EQ(send.code, Code::kTruncated);
        EXPECT_EQ(receive.code, Code::kTruncated);
        EXPECT_EQ(receive.size, size);
      }
    }
    EXPECT_TRUE(pair.ClosesCleanly());
  }
}

TEST_P(MessageTest, EachConnectionUsesTheSmallerOfItsTwoMtus) {
  HostConfig wide = config;
  wide.mtu = 4096;
  Network network;
  Host& hub = network.AddHost(wide);
  for (const HostConfig& other : {config, wide}) {
    Host& peer = network.AddHost(other);
    for (const bool hub_connects : {true, false}) {
      End& a = hub_connects ? hub.Connect(peer) : peer.Connect(hub);
      End& b = network.Establish(a, hub_connects ? peer : hub);
      Rule& whole =
          network.Count([&](const Packet& packet) { return packet.payload.size() == other.mtu; });
      EXPECT_TRUE(network.Delivers(a, b, kLarge));
      EXPECT_TRUE(network.Delivers(b, a, kLarge));
      EXPECT_GE(whole.hits, 2 * (kLarge / other.mtu));
      EXPECT_EQ(a.counters().mtu, other.mtu);
      EXPECT_EQ(b.counters().mtu, other.mtu);
      whole.Lift();
    }
    EXPECT_EQ(peer.nic().counters().over_mtu, 0);
  }
}

TEST_P(MessageTest, SixtyFourPathsWorkAtTheSmallestMtu) {
  config.mtu = wire::kMinMtu;
  config.addresses = config.endpoint.paths = config.endpoint.lanes = wire::kMaxPaths;
  config.endpoint.shared_depth = 512;
  Network network;
  const Rule& fragment = network.On(Nth(3, Is(Kind::kConnect)), Fate::kDrop);
  const Rule& later_parts = network.Count(Both(Is(Kind::kReport), [](const Packet& packet) {
    return packet.body<wire::Summary>().part > 0;
  }));
  Host& server = network.AddHost(config);
  const Bytes private_data = Pattern(Endpoint::kMaxPrivateData, 1);
  End& a = network.AddHost(config).Connect(server, private_data);
  End& b = network.Establish(a, server);
  EXPECT_EQ(fragment.hits, 1);
  EXPECT_EQ(b.info().private_data, private_data);

  EXPECT_TRUE(network.Delivers(a, b, kHuge));
  EXPECT_GT(later_parts.hits, 0);
  ASSERT_EQ(a.info().paths.size(), wire::kMaxPaths);
  for (const PathCounters& path : a.info().paths) EXPECT_GT(path.bytes_sent, 0);

  network.Disturb(0.02);
  EXPECT_TRUE(network.Delivers(b, a, kHuge));
}

TEST_P(MessageTest, ALateReceiverSlowsTheSenderAndNothingIsSentTwice) {
  constexpr size_t kMessages = 200;
  const auto size_of = [](size_t i) { return i % 10 == 9 ? kLarge : size_t{2} * kMtu; };
  Pair pair(config);
  std::vector<const Transfer*> sends(kMessages);
  for (size_t i = 0; i < kMessages; ++i) sends[i] = &pair.a.Send(size_of(i));
  pair.RunFor(milliseconds(10));

  const Rule& while_waiting = pair.Count(From(pair.client));
  pair.RunFor(3 * kPeerTimeout);
  EXPECT_LT(while_waiting.hits, 1000);
  EXPECT_FALSE(sends.front()->done());
  EXPECT_LE(pair.server.endpoint().counters().buffers_in_use, config.endpoint.buffers / 2);

  for (size_t i = 0; i < kMessages; ++i) {
    ASSERT_TRUE(pair.Arrives(*sends[i], pair.b.Receive(size_of(i))));
  }
  EXPECT_EQ(pair.a.counters().retransmissions, 0);
}

TEST_P(MessageTest, APeerThatStopsPollingCausesNoRetransmission) {
  for (const bool receiver_stops : {true, false}) {
    SCOPED_TRACE(receiver_stops);
    Pair pair(config);
    Host& stopped = receiver_stops ? pair.server : pair.client;
    const Transfer& receive = pair.b.Receive(kHuge);
    const Transfer& send = pair.a.Send(kHuge);
    ASSERT_TRUE(pair.Hits(pair.Count(Is(Kind::kChunk)), 200));
    stopped.Pause();
    pair.RunFor(kPeerTimeout / 2);
    stopped.Resume();
    EXPECT_TRUE(pair.Arrives(send, receive));
    EXPECT_EQ(pair.a.counters().retransmissions, 0);
  }
}

TEST_P(MessageTest, ALateChunkNeverLandsInTheBufferOfItsLanesNextConnection) {
  config.endpoint.lanes = 1;
  config.endpoint.first_sequence = 1;
  Pair pair(config);
  Rule& late = pair.On(First(Is(Kind::kChunk)), Fate::kHold);
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kLarge));
  pair.RunFor(milliseconds(1));

  // The first connection stays open, and the second takes its lane and posts slots there.
  End& c = pair.AddHost(config).Connect(pair.server);
  End& d = pair.Establish(c, pair.server);
  for (int i = 0; pair.server.endpoint().counters().lane_key_changes == 0; ++i) {
    ASSERT_LT(i, 100) << "a need that lasts is worth a new Q_Key";
    ASSERT_TRUE(pair.Delivers(c, d, kLarge));
  }
  Rule& waiting = pair.On(Is(Kind::kChunk), Fate::kHold);
  const Transfer& receive = d.Receive(kLarge);
  const Transfer& send = c.Send(kLarge);
  ASSERT_TRUE(pair.Hits(waiting));
  pair.RunFor(4 * Network::kLatency);
  ASSERT_EQ(waiting.held.front().destination_queue_pair, late.held.front().destination_queue_pair);
  EXPECT_EQ(pair.Inject(late.held.front()), sim::Arrival::kWrongQKey);

  waiting.Lift();
  pair.Release(waiting);
  EXPECT_TRUE(pair.Arrives(send, receive));
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kLarge));
}

TEST_P(MessageTest, ManySendersShareFewLanes) {
  constexpr size_t kSenders = 8;
  config.endpoint.lanes = 3;
  Network network;
  network.Disturb(0.01);
  Host& server = network.AddHost(config);
  std::vector<std::pair<End*, End*>> connections;
  for (size_t i = 0; i < kSenders; ++i) {
    End& near = network.AddHost(config).Connect(server);
    connections.emplace_back(&near, &network.Establish(near, server));
  }
  std::vector<std::pair<const Transfer*, const Transfer*>> transfers;
  for (size_t i = 0; i < 4 * kSenders; ++i) {
    const auto [near, far] = connections[i % kSenders];
    transfers.emplace_back(&near->Send(4 * kLarge), &far->Receive(4 * kLarge));
  }
  for (const auto& [send, receive] : transfers) ASSERT_TRUE(network.Arrives(*send, *receive));
}

}  // namespace
}  // namespace mprud::test
