// Every kind of operation at once, in both directions of two connections, on seeded networks.

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

#include "tests/support/network.h"
#include "tests/unit/random/traffic.h"

namespace mprud::test {
namespace {

class Crowd {
 public:
  explicit Crowd(uint64_t seed)
      : random(seed),
        pair(DrawPair(random, seed)),
        c(ConnectAgain(pair, seed)),
        d(pair.AwaitRequest(pair.server, 1)),
        flows{{pair.a, pair.b, pair.server, random.Next()},
              {pair.b, pair.a, pair.client, random.Next()},
              {c, d, pair.server, random.Next()},
              {d, c, pair.client, random.Next()}} {}

  // Posts operations, with pauses and now and then a withdrawal, for as long as all ends are open.
  void Run(const std::function<void()>& each_step = [] {}) {
    for (int step = 0; step < 120 && TakesOperations(); ++step) {
      each_step();
      Traffic& flow = flows[random.Below(flows.size())];
      flow.Step();
      if (random.Chance(0.01)) flow.Withdraw();
      if (random.Chance(0.3)) {
        pair.RunFor(std::chrono::microseconds(random.Below(random.Chance(0.1) ? 2000 : 40)));
      }
    }
  }

  bool IsDone() const { return std::ranges::all_of(flows, &Traffic::is_done); }

  // However far things have come, every operation ends and nothing is left behind.
  void Abort() {
    for (End* end : {&pair.a, &pair.b, &c, &d}) {
      if (!end->closed()) end->Abort();
    }
    EXPECT_TRUE(pair.Drains());
    EXPECT_TRUE(IsDone());
  }

  Random random;
  Pair pair;
  End& c;
  End& d;
  std::vector<Traffic> flows;

 private:
  static Pair DrawPair(Random& from, uint64_t seed) {
    const HostConfig of_client = DrawConfig(from);
    return {of_client, DrawConfig(from), seed};
  }

  static End& ConnectAgain(Pair& pair, uint64_t seed) {
    const bool whole_buffers = seed % 4 >= 2;
    pair.server.AcceptWith({.whole_buffers = whole_buffers});
    return pair.client.Connect(
        pair.server, {},
        {.priority = static_cast<uint8_t>(seed % 2), .whole_buffers = whole_buffers});
  }

  // A buffer with no region is always refused, but for that reason only if the end is open.
  bool TakesOperations() {
    Bytes unregistered(kMaxUnregistered + 1);
    const auto takes = [&](Host& host, const End& end) {
      return host.endpoint().Receive(end.id(), unregistered, nullptr, 0).code() ==
             Code::kInvalidArgument;
    };
    return takes(pair.client, pair.a) && takes(pair.server, pair.b) && takes(pair.client, c) &&
           takes(pair.server, d);
  }
};

void Mangle(Packet& packet, Random& random) {
  packet.sources = {};
  std::vector<std::byte>& bytes = packet.payload;
  const uint64_t how = random.Below(8);
  if (how == 0 || bytes.empty()) {
    packet.immediate += random.Chance(0.5) ? random.Next32() : random.Next32() % 9 - 4;
  } else if (how == 1) {
    bytes.resize(random.Below(random.Chance(0.5) ? bytes.size() : kMtu));
  } else {
    // Most of what is parsed comes first.
    std::byte& byte = bytes[random.Below(std::min<size_t>(bytes.size(), how < 6 ? 56 : kMtu))];
    const uint64_t change = random.Chance(0.5) ? random.Next() : random.Below(5) - 2;
    byte = static_cast<std::byte>(static_cast<uint64_t>(byte) + change);
  }
}

TEST(RandomTest, OperationsTakeEffectOnceAndInOrderThroughLossAndWithdrawals) {
  ForEachSeed(60, [](uint64_t seed) {
    Crowd crowd(seed);
    crowd.pair.Disturb(seed % 3 == 0 ? 0 : 0.02 * static_cast<double>(seed % 3));
    crowd.Run();
    for (Traffic& flow : crowd.flows) flow.PostReceives();
    ASSERT_TRUE(crowd.pair.RunUntil([&] { return crowd.IsDone(); }));
    for (const Traffic& flow : crowd.flows) flow.ExpectAsModelled();
    crowd.c.Close();
    EXPECT_TRUE(crowd.pair.ClosesCleanly());
  });
}

TEST(RandomTest, OperationsTakeEffectOnceAndInOrderWhileTheRouteShrinks) {
  uint64_t restarts = 0;
  ForEachSeed(40, [&](uint64_t seed) {
    Crowd crowd(seed);
    Pair& pair = crowd.pair;
    size_t mtu = kMtu;
    pair.On([&](const Packet& packet) { return packet.payload.size() > mtu; }, Fate::kDrop);
    pair.Disturb(0.02 * static_cast<double>(seed % 2));
    crowd.Run([&] {
      if (!crowd.random.Chance(0.04)) return;
      mtu = std::max<size_t>(wire::kMinMtu, mtu - crowd.random.Below(300));
    });
    for (Traffic& flow : crowd.flows) flow.PostReceives();
    ASSERT_TRUE(pair.RunUntil([&] { return crowd.IsDone(); }));
    for (const Traffic& flow : crowd.flows) flow.ExpectAsModelled();
    restarts += pair.a.counters().mtu < kMtu ? 1 : 0;
    crowd.c.Close();
    EXPECT_TRUE(pair.ClosesCleanly());
  });
  EXPECT_GT(restarts, 20U);
}

// The rival only reads, so it is in the way of writes and they in its, and the models still hold.
TEST(RandomTest, OperationsTakeEffectOnceAndInOrderWhileSilentPeersYield) {
  uint64_t restarts = 0;
  ForEachSeed(30, [&](uint64_t seed) {
    Crowd crowd(seed);
    Pair& pair = crowd.pair;
    Host& rival = pair.AddHost();
    End& reader = rival.Connect(pair.server);
    const Rule& asked = pair.Count(Is(Kind::kRestart));
    pair.Disturb(0.02 * static_cast<double>(seed % 2));
    std::vector<const Transfer*> reads;
    crowd.Run([&] {
      if (!crowd.random.Chance(0.1)) return;
      Host& silent = crowd.random.Chance(0.7) ? pair.client : rival;
      reads.push_back(&crowd.flows[2 * crowd.random.Below(2)].ReadAll(reader));
      pair.RunFor(std::chrono::microseconds(crowd.random.Below(30)));
      silent.Pause();
      pair.RunFor(std::chrono::microseconds(crowd.random.Below(8000)));
      silent.Resume();
    });
    for (Traffic& flow : crowd.flows) flow.PostReceives();
    ASSERT_TRUE(pair.RunUntil(
        [&] { return crowd.IsDone() && std::ranges::all_of(reads, &Transfer::done); }));
    for (const Traffic& flow : crowd.flows) flow.ExpectAsModelled();
    restarts += asked.hits > 0 ? 1 : 0;
    reader.Close();
    crowd.c.Close();
    EXPECT_TRUE(pair.ClosesCleanly());
  });
  EXPECT_GT(restarts, 5U);
}

TEST(RandomTest, AnEndInMidTransferEndsEveryOperation) {
  ForEachSeed(20, [](uint64_t seed) {
    Crowd crowd(seed);
    crowd.pair.Disturb(0.02);
    crowd.Run();
    crowd.pair.a.Close();
    seed % 2 == 0 ? crowd.d.Close() : crowd.d.Abort();
    EXPECT_TRUE(crowd.pair.Drains());
    EXPECT_TRUE(crowd.IsDone());
  });
}

// The hosts watch the bytes round every buffer, and the sanitizers the rest.
TEST(RandomTest, MangledDatagramsTouchNothingOutsideTheBuffersAndLeaveNothingBehind) {
  ForEachSeed(100, [](uint64_t seed) {
    Crowd crowd(seed);
    const Region& bystander = crowd.pair.server.Expose(4096, Exposure::kRead);
    const Bytes before = bystander.memory;
    crowd.pair.Edit(crowd.pair.Chance(seed % 2 == 0 ? 0.005 : 0.05),
                    [&](Packet& packet) { Mangle(packet, crowd.random); });
    crowd.Run();
    crowd.pair.RunFor(std::chrono::milliseconds(2));
    crowd.Abort();
    EXPECT_TRUE(bystander.memory == before);
  });
}

}  // namespace
}  // namespace mprud::test
