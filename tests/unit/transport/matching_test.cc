#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <map>
#include <vector>

#include "tests/support/network.h"

namespace mprud::test {
namespace {

using std::chrono::microseconds;

TEST(GatherTest, PartsOfAnySizeArriveAsOneMessage) {
  Pair pair;
  pair.Disturb(0.02);
  for (const std::vector<size_t>& sizes : std::vector<std::vector<size_t>>{
           {}, {3, 0, 5}, {32, 100'000}, {50'001, 7, 60'000, 2000, 1}}) {
    const Transfer& send = pair.a.Gather(sizes, 9);
    const Transfer& receive = pair.b.Receive(120'000, 16);
    EXPECT_TRUE(pair.Arrives(send, receive));
    EXPECT_EQ(receive.value, 9U);
  }
  EXPECT_GT(pair.b.counters().chunks_in_place, 100U);
  EXPECT_EQ(pair.b.counters().messages_received, 4U);
  EXPECT_TRUE(pair.ClosesCleanly());
}

TEST(GatherTest, AReceiveThatEndsInAnEarlyPartIsTruncated) {
  Pair pair;
  const Transfer& send = pair.a.Gather({10, 50'000, 40'000, 10});
  const Transfer& receive = pair.b.Receive(30'000, 16);
  EXPECT_TRUE(pair.Ends(send, Code::kTruncated));
  EXPECT_TRUE(pair.Ends(receive, Code::kTruncated));
  EXPECT_EQ(receive.size, 90'020U);
  EXPECT_TRUE(std::ranges::equal(receive.content, std::span(send.content).first(30'000)));
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, 10));
}

TEST(BundleTest, TinyMessagesShareDatagrams) {
  Pair pair;
  const Rule& segments = pair.Count(Is(Kind::kSegment));
  std::vector<std::pair<const Transfer*, const Transfer*>> messages;
  messages.reserve(100);
  for (int i = 0; i < 100; ++i) messages.emplace_back(&pair.a.Send(60), &pair.b.Receive(60));
  for (const auto& [send, receive] : messages) EXPECT_TRUE(pair.Arrives(*send, *receive));
  EXPECT_EQ(segments.hits, 7U);
}

TEST(BundleTest, EachIsDeliveredOnceEvenIfItsNeighboursFindNoRoom) {
  HostConfig config;
  config.endpoint.buffers = 0;
  Pair pair(config);
  pair.Disturb(0.05);
  std::vector<const Transfer*> sends;
  sends.reserve(40);
  for (size_t size = 0; size < 40; ++size) sends.push_back(&pair.a.Send(size));
  for (const Transfer* send : sends) ASSERT_TRUE(pair.Arrives(*send, pair.b.Receive(40)));
  EXPECT_TRUE(pair.ClosesCleanly());
}

TEST(CancelTest, ACancelledReceiveLeavesItsMessageToTheNext) {
  Pair pair;
  Endpoint& endpoint = pair.server.endpoint();
  std::array<std::byte, 8> buffer{};
  ASSERT_TRUE(endpoint.Receive(pair.b.id(), buffer, nullptr, Host::kOwnTags).ok());
  EXPECT_FALSE(endpoint.CancelReceive(pair.b.id(), Host::kOwnTags + 1));
  EXPECT_TRUE(endpoint.CancelReceive(pair.b.id(), Host::kOwnTags));
  EXPECT_FALSE(endpoint.CancelReceive(pair.b.id(), Host::kOwnTags));
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, 8));
  ASSERT_EQ(pair.server.own_events().size(), 1U);
  EXPECT_EQ(pair.server.own_events()[0].code, Code::kCancelled);
}

TEST(SharedReceiveTest, StarvedConnectionsTakeTurnsAndKeepTheirOrder) {
  Network network;
  Host& server = network.AddHost();
  server.AcceptWith({.shares_receives = true});
  std::map<ConnectionId, std::vector<const Transfer*>> sends;
  for (int peer = 0; peer < 3; ++peer) {
    End& end = network.AddHost().Connect(server);
    const ConnectionId id = network.Establish(end, server).id();
    for (int i = 0; i < 4; ++i) sends[id].push_back(&end.Send(100));
  }
  network.RunFor(microseconds(100));

  std::array<std::byte, 100> buffer{};
  std::map<ConnectionId, size_t> taken;
  for (size_t i = 0; i < 12; ++i) {
    ASSERT_TRUE(server.endpoint().ReceiveShared(buffer, nullptr, Host::kOwnTags).ok());
    ASSERT_TRUE(network.RunUntil([&] { return server.own_events().size() > i; }));
    const ConnectionId from = server.own_events()[i].connection;
    ASSERT_EQ(taken[from]++, i / 3);
    EXPECT_TRUE(std::ranges::equal(buffer, sends[from][i / 3]->content));
  }
}

TEST(SharedReceiveTest, AConnectionThatDoesNotShareLeavesThemAlone) {
  Pair pair;
  std::array<std::byte, 8> buffer{};
  ASSERT_TRUE(pair.server.endpoint().ReceiveShared(buffer, nullptr, Host::kOwnTags).ok());
  const Transfer& send = pair.a.Send(8);
  pair.RunFor(microseconds(500));
  EXPECT_FALSE(send.done());
  EXPECT_TRUE(pair.server.endpoint().CancelReceive(std::nullopt, Host::kOwnTags));
}

TEST(PriorityTest, EachPriorityAddsItsQueuePairsOnceAndHoldsForBothEnds) {
  Pair pair;
  const auto queue_pairs = [&] { return pair.server.nic().counters().queue_pairs.live; };
  const auto before = queue_pairs();
  End& urgent = pair.client.Connect(pair.server, {}, {.priority = 5});
  End& other_end = pair.AwaitRequest(pair.server, 1);
  EXPECT_TRUE(pair.Delivers(other_end, urgent, 100'000));
  EXPECT_EQ(other_end.info().priority, 5);
  EXPECT_EQ(queue_pairs(), before + 8);

  pair.client.Connect(pair.server, {}, {.priority = 5});
  pair.AwaitRequest(pair.server, 2);
  EXPECT_EQ(queue_pairs(), before + 8);
  EXPECT_EQ(
      pair.client.endpoint().Connect(pair.server.endpoint().address(), {}, {.priority = 8}).code(),
      Code::kInvalidArgument);
}

// One connection that shares the server's receives.
struct Sharing : Network {
  Sharing() { server.AcceptWith({.shares_receives = true}); }

  bool Share() { return server.endpoint().ReceiveShared(buffer, nullptr, Host::kOwnTags).ok(); }

  Host& server = AddHost();
  End& end = AddHost().Connect(server);
  std::array<std::byte, 8> buffer{};
};

TEST(SharedReceiveTest, AWriteThatWaitsForOneFailsWithItsRegionAndTakesNone) {
  for (const bool shares_first : {false, true}) {
    Sharing net;
    const Region& region = net.server.Expose(100);
    const Transfer& write = net.end.Write(region.key, 0, 100, 7);
    net.RunFor(microseconds(200));
    ASSERT_FALSE(write.done());
    ASSERT_TRUE(!shares_first || net.Share());
    net.server.Withdraw(region);
    EXPECT_TRUE(net.Ends(write, Code::kWrongKey));
    ASSERT_TRUE(shares_first || net.Share());
    EXPECT_TRUE(net.server.endpoint().CancelReceive(std::nullopt, Host::kOwnTags));
  }
}

TEST(SharedReceiveTest, AConnectionWhoseOwnReceiveIsCancelledTakesASharedOne) {
  Sharing net;
  const ConnectionId id = net.Establish(net.end, net.server).id();
  const Transfer& send = net.end.Send(8);
  net.RunFor(microseconds(200));
  std::array<std::byte, 8> own{};
  ASSERT_TRUE(net.server.endpoint().Receive(id, own, nullptr, Host::kOwnTags + 1).ok());
  ASSERT_TRUE(net.Share());
  ASSERT_TRUE(net.server.endpoint().CancelReceive(id, Host::kOwnTags + 1));
  EXPECT_TRUE(net.Ends(send, Code::kOk));
  EXPECT_TRUE(std::ranges::equal(net.buffer, send.content));
}

}  // namespace
}  // namespace mprud::test
