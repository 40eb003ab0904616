// Writes and reads of several buffers, parts of regions, pools of receives, and what an endpoint
// tells of a peer.

#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <vector>

#include "tests/support/network.h"
#include "tests/unit/transport/placements.h"

namespace mprud::test {
namespace {

constexpr std::array<size_t, 6> kPartSizes{3, kLarge, 0, 129, 5000, 40'000};
constexpr size_t kAllParts = 3 + kLarge + 129 + 5000 + 40'000;

// The client's parts lie in its buffer from the last to the first.
struct Vectored : Pair {
  explicit Vectored(uint64_t seed = 0) : Pair({}, {}, seed) {
    size_t end = kAllParts;
    for (const size_t size : kPartSizes) {
      parts.push_back({std::span(own.memory).subspan(end -= size, size), own.registered.get()});
    }
  }

  Event Run(Work work) {
    work.parts = parts;
    work.tag = Host::kOwnTags;
    client.own_events().clear();
    EXPECT_TRUE(client.endpoint().Post(a.id(), work).ok());
    EXPECT_TRUE(RunUntil([&] { return !client.own_events().empty(); }));
    RunFor(std::chrono::milliseconds(1));
    EXPECT_EQ(client.own_events().size(), 1);
    return client.own_events().at(0);
  }

  Bytes Joined() const {
    Bytes joined;
    for (const Part& part : parts) {
      joined.insert(joined.end(), part.bytes.begin(), part.bytes.end());
    }
    return joined;
  }

  Region& own = client.Expose(kAllParts);
  Region& region = server.Expose(kAllParts + 10, Exposure::kRead | Exposure::kWrite, 0, false);
  std::vector<Part> parts;
};

TEST(VectoredTest, AWriteGathersAndAReadScattersAsOneOperation) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    Vectored net(seed);
    net.Disturb(0.01 * static_cast<double>(seed));
    const Event read = net.Run({.kind = Work::Kind::kRead, .key = net.region.key, .address = 10});
    EXPECT_TRUE(read.code == Code::kOk && read.size == kAllParts);
    EXPECT_TRUE(net.Joined() == net.region.Slice(10, kAllParts));

    const Transfer& notice = net.b.Receive(0);
    const Event write =
        net.Run({.kind = Work::Kind::kWrite, .key = net.region.key, .address = 1, .immediate = 7});
    EXPECT_TRUE(write.code == Code::kOk && write.size == kAllParts);
    EXPECT_TRUE(notice.size == kAllParts && notice.value == 7U);
    EXPECT_TRUE(net.Joined() == net.region.Slice(1, kAllParts));
    EXPECT_EQ(net.a.counters().messages_sent, 2);
    EXPECT_EQ(net.b.counters().messages_received, 2);
    EXPECT_TRUE(net.ClosesCleanly());
  }
}

TEST(VectoredTest, OneWhoseLastByteIsOutOfRangeTouchesNothing) {
  Vectored net;
  const Bytes theirs = net.region.memory;
  const Bytes ours = net.own.memory;
  for (const Work::Kind kind : {Work::Kind::kWrite, Work::Kind::kRead}) {
    EXPECT_EQ(net.Run({.kind = kind, .key = net.region.key, .address = 11}).code,
              Code::kOutOfRange);
  }
  EXPECT_TRUE(net.region.memory == theirs && net.own.memory == ours);
  EXPECT_EQ(net.Run({.kind = Work::Kind::kWrite, .key = net.region.key}).code, Code::kOk);
}

TEST(VectoredTest, OneThatIsCutOffEndsOnceAndLeavesNothing) {
  for (int us = 0; us < 100; us += 10) {
    Vectored net;
    for (const Work::Kind kind : {Work::Kind::kRead, Work::Kind::kWrite}) {
      const Work work{
          .kind = kind, .parts = net.parts, .key = net.region.key, .tag = Host::kOwnTags};
      ASSERT_TRUE(net.client.endpoint().Post(net.a.id(), work).ok());
    }
    net.RunFor(std::chrono::microseconds(us));
    net.a.Abort();
    EXPECT_TRUE(net.Drains());
    EXPECT_EQ(net.client.own_events().size(), 2);
  }
}

TEST(ExposureTest, APartOfARegionIsAllThatItsKeyReaches) {
  Pair pair;
  const Region& region = pair.server.Expose(1000, 0);
  Exposure window{region.registered.get(), 5,     70,
                  Exposure::kRead,         false, std::span(region.memory).subspan(100, 200)};
  ASSERT_TRUE(pair.server.endpoint().Expose(window).ok());
  const Transfer& read = pair.a.Read(5, 70, 200);
  ASSERT_TRUE(pair.Ends(read, Code::kOk));
  EXPECT_EQ(read.content, region.Slice(100, 200));
  EXPECT_TRUE(pair.Ends(pair.a.Read(5, 71, 200), Code::kOutOfRange));
  EXPECT_TRUE(pair.Ends(pair.a.Read(5, 69, 1), Code::kOutOfRange));

  const Bytes elsewhere(8);
  window.key = 6;
  window.part = elsewhere;
  EXPECT_EQ(pair.server.endpoint().Expose(window).code(), Code::kInvalidArgument);
}

TEST(ExposureTest, WithdrawingItAfterItsReadHasLeftResetsNoQueuePair) {
  Pair pair;
  const Region& region = pair.server.Expose(5000);
  Rule& reports = pair.On(Both(From(pair.client), Is(Kind::kReport)), Fate::kHold);
  const Transfer& read = pair.a.Read(region.key, 0, 5000);
  ASSERT_TRUE(pair.Ends(read, Code::kOk) && pair.Hits(reports));
  pair.server.Withdraw(region);
  EXPECT_EQ(pair.server.endpoint().counters().queue_pair_resets, 0);
}

TEST(PoolTest, AConnectionTakesReceivesOnlyFromItsOwn) {
  Pair pair;
  pair.server.AcceptWith({.shares_receives = true, .pool = 65535});
  End& end = pair.client.Connect(pair.server);
  const End& other = pair.Establish(end, pair.server);
  std::array<std::byte, 8> buffer{};
  Endpoint& server = pair.server.endpoint();
  ASSERT_TRUE(server.ReceiveShared(buffer, nullptr, Host::kOwnTags, 3).ok());
  const Transfer& send = end.Send(8);
  pair.RunFor(std::chrono::milliseconds(1));
  EXPECT_FALSE(send.done());
  ASSERT_TRUE(server.ReceiveShared(buffer, nullptr, Host::kOwnTags + 1, 65535).ok());
  ASSERT_TRUE(pair.Ends(send, Code::kOk));
  EXPECT_TRUE(pair.server.own_events().at(0).connection == other.id());
  EXPECT_FALSE(server.CancelReceive(std::nullopt, Host::kOwnTags, 65535));
  EXPECT_TRUE(server.CancelReceive(std::nullopt, Host::kOwnTags, 3));
}

TEST(InspectTest, ARequestNamesItsPeerAndAnIdleConnectionItsRoundTrip) {
  Network net;
  HostConfig config{.ports = 2};
  config.endpoint.idle_after = std::chrono::milliseconds(1);
  Host& client = net.AddHost(config);
  Host& server = net.AddHost(config);
  server.AnswerByHand();
  const End& end = client.Connect(server);
  const End& other = net.AwaitRequest(server);
  EXPECT_TRUE(other.info().peer == client.endpoint().address().contacts);
  ASSERT_TRUE(server.endpoint().Accept(other.id()).ok());
  net.RunFor(std::chrono::milliseconds(10));
  ASSERT_EQ(client.endpoint().counters().idle_connections, 1);
  EXPECT_TRUE(end.info().peer == server.endpoint().address().contacts);
  const Duration round_trip(end.counters().round_trip_ns);
  EXPECT_TRUE(round_trip >= 2 * Network::kLatency && round_trip < 20 * Network::kLatency);
}

}  // namespace
}  // namespace mprud::test
