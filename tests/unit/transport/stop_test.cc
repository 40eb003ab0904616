// Connections that stop at a failure, and connections that deny kinds of operation.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "tests/support/network.h"
#include "tests/unit/transport/placements.h"

namespace mprud::test {
namespace {

using std::chrono::microseconds;

// Its `a` and `b` are an ordinary connection, and `from` and `to` one that stops.
struct Stopping : Pair {
  explicit Stopping(const HostConfig& config = {}, uint64_t seed = 0)
      : Pair(config, seed),
        from(client.Connect(server, {}, {.stops_at_failure = true})),
        to(Establish(from, server)) {}

  // Operations of every kind and size, each on a range of its own.
  std::vector<const Transfer*> PostAllKinds(const Region& region) {
    std::vector<const Transfer*> posted;
    uint64_t address = 0;
    for (const size_t size : {size_t{8}, size_t{100}, size_t{5000}, kLarge}) {
      posted.push_back(&from.Write(region.key, address, size));
      address += size;
    }
    posted.push_back(&from.FetchAdd(region.key, 2 * kLarge / 8 * 8, 1));
    posted.push_back(&from.Read(region.key, 0, 5000));
    posted.push_back(&from.Write(region.key, 0, 0, 7));
    posted.push_back(&from.Send(kSmall));
    return posted;
  }

  End& from;
  End& to;
};

TEST(StopTest, NothingBehindARefusalTakesEffect) {
  using Post = std::function<const Transfer&(End&, uint64_t)>;
  const std::vector<std::pair<Post, Code>> failures{
      {[](End& end, uint64_t key) -> auto& { return end.Write(key + 1, 0, 8); }, Code::kWrongKey},
      {[](End& end, uint64_t key) -> auto& { return end.Write(key, 3 * kLarge, kLarge); },
       Code::kOutOfRange},
      {[](End& end, uint64_t key) -> auto& { return end.Read(key + 1, 0, kLarge); },
       Code::kWrongKey},
      {[](End& end, uint64_t key) -> auto& { return end.FetchAdd(key, 1, 1); }, Code::kOutOfRange},
      {[](End& end, uint64_t) -> auto& {
         return end.Gather({kLarge, kSmall});
       },
       Code::kTruncated}};
  for (uint64_t seed = 0; seed < 3 * failures.size(); ++seed) {
    SCOPED_TRACE(seed);
    const auto& [post, code] = failures[seed % failures.size()];
    Stopping net({}, seed);
    const Region& early = net.server.Expose(kLarge);
    const Region& region = net.server.Expose(3 * kLarge);
    const Bytes before = region.memory;
    if (seed >= failures.size()) net.Disturb(0.05);
    const Transfer& first = net.to.Receive(kSmall);
    const Transfer& second = net.to.Receive(kSmall);

    const Transfer& write = net.from.Write(early.key, 0, kLarge);
    const Transfer& read = net.from.Read(early.key, 0, kLarge);
    const Transfer& failed = post(net.from, region.key);
    std::vector<const Transfer*> behind = net.PostAllKinds(region);
    ASSERT_TRUE(net.Ends(failed, code));
    behind.push_back(&net.from.Write(region.key, 0, 8));
    behind.push_back(&net.from.Read(region.key, 0, 8));
    behind.push_back(&second);
    behind.push_back(&net.to.Receive(kSmall));

    for (const Transfer* one : behind) EXPECT_TRUE(net.Ends(*one, Code::kCancelled));
    EXPECT_EQ(first.code, code == Code::kTruncated ? code : Code::kCancelled);
    EXPECT_TRUE(region.memory == before);
    EXPECT_TRUE(write.code == Code::kOk && read.content == write.content);
    EXPECT_TRUE(net.Delivers(net.to, net.from, kLarge));
    net.from.Close();
    EXPECT_TRUE(net.ClosesCleanly());
  }
}

TEST(StopTest, EitherSideMayAskForIt) {
  Pair pair;
  pair.server.AcceptWith({.stops_at_failure = true});
  End& from = pair.client.Connect(pair.server);
  End& to = pair.Establish(from, pair.server);
  for (const auto& [end, peer] : {std::pair(&from, &pair.server), std::pair(&to, &pair.client)}) {
    const Region& region = peer->Expose(8);
    end->Write(region.key + 1, 0, 8);
    EXPECT_TRUE(pair.Ends(end->Write(region.key, 0, 8), Code::kCancelled));
  }
}

TEST(StopTest, NothingLandsBehindAWriteThatFailsLate) {
  for (const auto& [buffers, withdraws] : {std::pair(256U, true), {256U, false}, {0U, true}}) {
    HostConfig config;
    config.endpoint.buffers = buffers;
    Stopping net(config);
    const Region& doomed = net.server.Expose(kLarge);
    const Region& region = net.server.Expose(3 * kLarge);
    const Bytes before = region.memory;
    // One chunk of the first write never arrives.
    std::optional<uint32_t> lost;
    net.On(
        [&](const Packet& packet) {
          if (packet.kind() != Kind::kChunk && packet.kind() != Kind::kPiece) return false;
          const uint32_t chunk =
              packet.is_for_lane() ? packet.immediate : packet.body<wire::Piece>().chunk;
          if (!lost) lost = chunk;
          return chunk == lost;
        },
        Fate::kDrop);
    net.to.Receive(kSmall);
    net.to.Receive(kSmall);
    const Transfer& first = net.from.Write(doomed.key, 0, kLarge);
    const std::vector<const Transfer*> behind = net.PostAllKinds(region);
    net.RunFor(microseconds(300));
    ASSERT_FALSE(first.done());
    if (withdraws) {
      net.server.Withdraw(doomed);
      lost = *lost - 1000;
    } else {
      net.from.Abort();
    }
    EXPECT_TRUE(net.Ends(first, withdraws ? Code::kWrongKey : Code::kCancelled));
    for (const Transfer* one : behind) EXPECT_TRUE(net.Ends(*one, Code::kCancelled));
    EXPECT_TRUE(region.memory == before);
    if (withdraws) net.from.Close();
    EXPECT_TRUE(net.ClosesCleanly());
  }
}

TEST(StopTest, WithNoFailureAllWritesLandThroughLossAndSmallPools) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    HostConfig config;
    config.endpoint.buffers = std::array{256U, 8U, 0U}[seed % 3];
    Stopping net(config, seed);
    net.Disturb(0.01 * static_cast<double>(seed % 4));
    const Region& region = net.server.Expose(30 * kLarge, Exposure::kWrite, 0, seed % 2 == 0);
    Bytes expected = region.memory;
    Random random(seed);
    const Transfer* last = nullptr;
    for (size_t address = 0; address < 29 * kLarge; address += kLarge) {
      last = &net.from.Write(region.key, address, random.Below(random.Chance(0.5) ? kLarge : 300));
      std::ranges::copy(last->content, &expected[address]);
    }
    ASSERT_TRUE(net.Ends(*last, Code::kOk)) << seed;
    EXPECT_TRUE(region.memory == expected) << seed;
  }
}

TEST(DenyTest, TheTargetRefusesWhatItsConnectionDenies) {
  Pair pair;
  const Region& region = pair.server.Expose(kLarge);
  for (const uint8_t denied : {Exposure::kRead, Exposure::kWrite, Exposure::kAtomic, uint8_t{0}}) {
    ASSERT_TRUE(pair.server.endpoint().Change(pair.b.id(), false, denied).ok());
    const auto code = [&](uint8_t right) {
      return denied == right ? Code::kNotAllowed : Code::kOk;
    };
    const Bytes before = region.memory;
    EXPECT_TRUE(pair.Ends(pair.a.Write(0, 0, 0), code(Exposure::kWrite)));
    EXPECT_TRUE(pair.Ends(pair.a.Write(region.key, 0, kLarge), code(Exposure::kWrite)));
    EXPECT_EQ(region.memory == before, denied == Exposure::kWrite);
    EXPECT_TRUE(pair.Ends(pair.a.Read(region.key, 0, kLarge), code(Exposure::kRead)));
    EXPECT_TRUE(pair.Ends(pair.a.FetchAdd(region.key, 0, 1), code(Exposure::kAtomic)));
  }
}

}  // namespace
}  // namespace mprud::test
