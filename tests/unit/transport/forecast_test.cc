// Chunks that are granted before their message is announced, and guesses that turn out wrong.

#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/wire/message.h"
#include "tests/support/network.h"
#include "tests/unit/transport/placements.h"

namespace mprud::test {
namespace {

// Both ends allow all of their buffers to be written.
struct Foreseeing : Network {
  explicit Foreseeing(const HostConfig& config = {})
      : client(AddHost(config)), server(AddHost(config)), a(Open()), b(Establish(a, server)) {
    Settle();
  }

  End& Open() {
    server.AcceptWith({.whole_buffers = true});
    return client.Connect(server, {}, {.whole_buffers = true});
  }
  void Settle() { RunFor(20 * kLatency); }
  uint64_t misses() { return server.endpoint().counters().rare.Count("forecast_missed"); }
  uint32_t slots() { return server.endpoint().counters().slots_posted; }

  // From the post of a send until its receive, which was posted long before, has ended.
  Duration TimeOf(size_t size, size_t capacity) {
    const Transfer& receive = b.Receive(capacity);
    Settle();
    const Time start = now();
    const Transfer& send = a.Send(size);
    EXPECT_TRUE(RunUntil([&] { return receive.done(); }));
    const Duration time = now() - start;
    EXPECT_TRUE(Arrives(send, receive));
    return time;
  }

  testing::AssertionResult Finishes() {
    a.Close();
    if (auto closed = Closes(a, Code::kOk); !closed) return closed;
    return Drains();
  }

  Host& client;
  Host& server;
  End& a;
  End& b;
};

constexpr size_t kMedium = 20 * kMtu + 5;
constexpr Duration kUnderTwoTrips = 3 * Network::kLatency;

class ForecastTest : public PlacementTest {};
INSTANTIATE_TEST_SUITE_P(, ForecastTest, EveryPosting(), testing::PrintToStringParamName());

TEST(ForecastPromiseTest, WithoutItNoSlotLiesInABufferThatNoMessageHasTaken) {
  Pair pair;
  pair.b.Receive(kLarge);
  pair.RunFor(20 * Network::kLatency);
  EXPECT_EQ(pair.server.endpoint().counters().slots_posted, 0U);
}

TEST(ForecastPromiseTest, AMessageThatFillsItsReceiveTakesOneTripAndNoCopy) {
  Foreseeing net;
  for (const size_t size : {kMedium, size_t{kMtu}, size_t{3} * kMtu + 1}) {
    EXPECT_LT(net.TimeOf(size, size), kUnderTwoTrips) << size;
  }
  EXPECT_EQ(net.b.counters().chunks_in_place, 20U + 1 + 3);
  EXPECT_EQ(net.misses(), 0U);
}

TEST(ForecastPromiseTest, AReadTakesOneRoundTrip) {
  Foreseeing net;
  const Region& region = net.server.Expose(kMedium);
  ASSERT_TRUE(net.Ends(net.a.Read(region.key, 0, kMedium), Code::kOk));
  const Time start = net.now();
  const Transfer& read = net.a.Read(region.key, 0, kMedium);
  ASSERT_TRUE(net.Ends(read, Code::kOk));
  EXPECT_LT(net.now() - start, 4 * Network::kLatency);
  EXPECT_EQ(read.content, region.memory);
}

TEST(ForecastPromiseTest, HeadersBetweenBodiesDoNotStopIt) {
  Foreseeing net;
  std::vector<std::pair<const Transfer*, const Transfer*>> transfers;
  const std::vector<size_t> sizes = {16, size_t{5} * kMtu, 16, 0, size_t{7} * kMtu};
  transfers.reserve(sizes.size());
  for (const size_t size : sizes) transfers.emplace_back(nullptr, &net.b.Receive(size));
  net.Settle();
  EXPECT_EQ(net.slots(), 12U);
  for (size_t i = 0; i < sizes.size(); ++i) transfers[i].first = &net.a.Send(sizes[i]);
  for (const auto& [send, receive] : transfers) EXPECT_TRUE(net.Arrives(*send, *receive));
  EXPECT_EQ(net.misses(), 0U);
}

TEST(ForecastPromiseTest, MessagesOfOneSizeAreForeseenInLongerBuffersAfterOneMiss) {
  Foreseeing net;
  net.TimeOf(kSmall, kLarge);
  EXPECT_EQ(net.misses(), 1U);
  EXPECT_GT(net.TimeOf(kMedium, kLarge), kUnderTwoTrips);
  for (int i = 0; i < 16; ++i) net.TimeOf(kMedium, kLarge);
  EXPECT_LT(net.TimeOf(kMedium, kLarge), kUnderTwoTrips);
  EXPECT_EQ(net.misses(), 1U);
}

TEST(ForecastPromiseTest, SizesThatNeverRepeatCostOneMissInAll) {
  Foreseeing net;
  for (size_t i = 0; i < 60; ++i) net.TimeOf(i % 2 == 0 ? kSmall : kMtu + i, kLarge);
  EXPECT_EQ(net.misses(), 1U);
}

TEST_P(ForecastTest, TheSameChunksAtAnotherOffsetAreAMiss) {
  Foreseeing net(config);
  const Transfer& receive = net.b.Receive(kMedium);
  net.Settle();
  net.a.Send(kMedium + 1);
  EXPECT_TRUE(net.Ends(receive, Code::kTruncated));
  EXPECT_EQ(net.misses(), 1U);
  EXPECT_TRUE(net.Delivers(net.a, net.b, kMedium));
  EXPECT_TRUE(net.Finishes());
}

TEST_P(ForecastTest, FewerChunksAtTheSameOffsetAreAMiss) {
  Foreseeing net(config);
  net.TimeOf(kMedium - kMtu, kMedium);
  EXPECT_EQ(net.misses(), 1U);
  EXPECT_TRUE(net.Delivers(net.a, net.b, kMedium));
  EXPECT_TRUE(net.Finishes());
}

TEST_P(ForecastTest, AWriteOfTheSameLengthSendsNothingToTheSlotsOfAReceive) {
  Foreseeing net(config);
  const Region& region = net.server.Expose(kHuge);
  const Transfer& receive = net.b.Receive(kMedium);
  net.Settle();
  const Rule& chunks = net.Count(Is(Kind::kChunk));
  const Transfer& write = net.a.Write(region.key, 0, kMedium + wire::kTailBytes);
  ASSERT_TRUE(net.RunUntil([&] { return net.misses() == 1; }));
  EXPECT_EQ(chunks.hits, 0U);
  EXPECT_TRUE(net.Arrives(net.a.Send(kMedium), receive));
  EXPECT_EQ(region.Slice(0, write.content.size()), write.content);
  EXPECT_TRUE(net.Finishes());
}

TEST_P(ForecastTest, ARefusedReadFailsAloneAndTheNextSucceeds) {
  Foreseeing net(config);
  const Region& region = net.server.Expose(kLarge);
  const Transfer& refused = net.a.Read(region.key + 1, 0, kMedium);
  const Transfer& next = net.a.Read(region.key, 7, kMedium);
  EXPECT_TRUE(net.Ends(refused, Code::kWrongKey));
  ASSERT_TRUE(net.Ends(next, Code::kOk));
  EXPECT_EQ(next.content, region.Slice(7, kMedium));
  EXPECT_TRUE(net.Finishes());
}

TEST_P(ForecastTest, ACancelledReceiveHasNoSlotLeftInIt) {
  Foreseeing net(config);
  Region& own = net.server.Expose(kMedium);
  Endpoint& endpoint = net.server.endpoint();
  ASSERT_TRUE(endpoint.Receive(net.b.id(), own.memory, own.registered.get(), Host::kOwnTags).ok());
  net.Settle();
  ASSERT_GT(net.slots(), 0U);
  EXPECT_TRUE(endpoint.CancelReceive(net.b.id(), Host::kOwnTags));
  EXPECT_EQ(net.slots(), 0U);
  const Bytes before = own.memory;
  EXPECT_TRUE(net.Delivers(net.a, net.b, kMedium));
  EXPECT_EQ(own.memory, before);
  EXPECT_TRUE(net.Finishes());
}

TEST_P(ForecastTest, AnIdleConnectionGivesUpItsSlotsAndIsPacked) {
  config.endpoint.idle_after = std::chrono::milliseconds(1);
  Foreseeing net(config);
  const Transfer& receive = net.b.Receive(kLarge);
  net.Settle();
  ASSERT_GT(net.slots(), 0U);
  net.RunFor(std::chrono::milliseconds(4));
  EXPECT_EQ(net.server.endpoint().counters().idle_connections, 1U);
  EXPECT_EQ(net.slots(), 0U);
  EXPECT_TRUE(net.Arrives(net.a.Send(kLarge), receive));
  EXPECT_TRUE(net.Finishes());
}

TEST_P(ForecastTest, MissesDoNotGoOnForEverWhenPackingForgetsThem) {
  config.endpoint.idle_after = std::chrono::microseconds(1);
  Foreseeing net(config);
  const Transfer& first = net.b.Receive(kLarge);
  const Transfer& second = net.b.Receive(kLarge);
  const Transfer& send = net.a.Send(kLarge);
  const Transfer& short_send = net.a.Send(kSmall);
  EXPECT_TRUE(net.Arrives(send, first));
  EXPECT_TRUE(net.Arrives(short_send, second));
  EXPECT_TRUE(net.Finishes());
}

TEST_P(ForecastTest, SurvivesTheLossOfAnyOnePacket) {
  for (uint64_t nth = 0; !HasFailure(); ++nth) {
    SCOPED_TRACE(testing::Message() << "packet " << nth);
    Foreseeing net(config);
    const Rule& fault = net.On(Nth(nth, Any()), Fate::kDrop);
    net.TimeOf(size_t{6} * kMtu + 1, size_t{6} * kMtu + 1);
    net.TimeOf(kSmall, kLarge);
    EXPECT_TRUE(net.Finishes());
    if (fault.hits > 0) continue;
    EXPECT_GT(nth, 10U);
    break;
  }
}

}  // namespace
}  // namespace mprud::test
