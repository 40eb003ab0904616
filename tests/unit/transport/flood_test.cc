// A stranger who sends requests and never answers, beside connections that are open.

#include <gtest/gtest.h>
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "core/wire/offer.h"
#include "tests/support/network.h"

namespace mprud::test {
namespace {

// As docs/security.md has them.
constexpr uint32_t kMostHalfOpen = 4096;
constexpr uint32_t kMostHalfOpenPaths = 16384;

constexpr Duration kTimeout = std::chrono::seconds(5);

// Room for every request of a flood, so that only those limits hold it back.
HostConfig Roomy() {
  HostConfig config{.address_handles = kMostHalfOpenPaths + 2 * wire::kMaxPaths};
  config.endpoint.peer_timeout = kTimeout;
  config.endpoint.connections = 16384;
  config.endpoint.idle_after = std::chrono::microseconds(500);
  return config;
}

class FloodTest : public testing::Test, protected Pair {
 protected:
  FloodTest() : Pair(Roomy()) {
    // A real request is the model, from a host that then goes away.
    Host& stranger = AddHost();
    Rule& first = On(From(stranger), Fate::kHold);
    stranger.Connect(server);
    EXPECT_TRUE(Hits(first));
    model_ = first.held.front();
    model_.sources = {};
    contact_ = stranger.endpoint().address().contacts.front();
    RemoveHost(stranger);
  }

  // With no paths, it is the first fragment of an offer whose others never come.
  void Request(uint64_t nonce, uint32_t paths, uint8_t round = 0) {
    const Bytes offer = wire::EncodeOffer(
        {{.mtu = kMtu}, paths, std::vector(paths == 0 ? wire::kMaxPaths : 1, contact_)});
    const wire::Connect connect{{}, static_cast<uint16_t>(offer.size()), 0, round, nonce};
    model_.payload.resize(sizeof(wire::Header));
    for (const wire::Bytes part : {wire::BytesOf(connect), wire::FragmentOf(offer, 0)}) {
      model_.payload.insert(model_.payload.end(), part.begin(), part.end());
    }
    Inject(model_);
  }

  // Calls `send` once for every `gap` that passes, until `done`.
  void FloodUntil(const std::function<bool()>& done, Duration gap,
                  const std::function<void()>& send) {
    const Duration step = std::max<Duration>(gap, std::chrono::microseconds(20));
    for (Time next = now(); !done(); RunFor(step)) {
      for (; next <= now(); next += gap) send();
    }
  }

  void FloodFor(Duration time, Duration gap, uint32_t paths) {
    FloodUntil([&, end = now() + time] { return now() >= end; }, gap,
               [&] { Request(++last_nonce_, paths); });
  }

  Duration TimeOfTransfers(Duration gap, const std::function<void()>& send) {
    const Time start = now();
    for (const auto& [from, to] : {std::pair(&a, &b), std::pair(&b, &a)}) {
      const Transfer& receive = to->Receive(4 << 20);
      const Transfer& sent = from->Send(4 << 20);
      FloodUntil([&] { return sent.done(); }, gap, send);
      EXPECT_TRUE(Arrives(sent, receive));
    }
    return now() - start;
  }

  uint32_t held() { return server.endpoint().counters().connections - 1; }

  uint64_t last_nonce_ = 0;

 private:
  Packet model_;
  Contact contact_;
};

// A handle takes the simulated NIC 10 us, so accepting all would take four times the time there is.
TEST_F(FloodTest, TransfersKeepMostOfTheirPace) {
  constexpr Duration kGap = std::chrono::microseconds(10);
  const Duration alone = TimeOfTransfers(kGap, [] {});
  ASSERT_LT(alone, std::chrono::milliseconds(4));
  FloodFor(std::chrono::milliseconds(60), kGap, 4);
  EXPECT_LT(TimeOfTransfers(kGap, [&] { Request(++last_nonce_, 4); }), alone * 3 / 2);

  uint32_t repeats = 0;
  const auto repeat = [&] {
    ++repeats;
    Request(1 + repeats % 16, 4, static_cast<uint8_t>(repeats / 16));
  };
  EXPECT_LT(TimeOfTransfers(kGap / 5, repeat), alone * 3 / 2);
}

TEST_F(FloodTest, AcceptedRequestsLeaveAddressHandlesForAnIdleConnection) {
  FloodFor(std::chrono::seconds(2), std::chrono::milliseconds(1), wire::kMaxPaths);
  ASSERT_EQ(server.endpoint().counters().idle_connections, 1);
  EXPECT_EQ(held(), kMostHalfOpenPaths / wire::kMaxPaths);
  EXPECT_TRUE(Delivers(a, b, 100'000));
}

TEST_F(FloodTest, MemoryStopsGrowingAndARealPeerGetsInOnceThereIsRoom) {
  const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const size_t before = heap_bytes();
  FloodFor(std::chrono::milliseconds(12), std::chrono::microseconds(1), 0);
  EXPECT_EQ(held(), kMostHalfOpen);
  EXPECT_LT(heap_bytes(), before + (16 << 20));

  End& outward = server.Connect(client);
  EXPECT_TRUE(Delivers(outward, Establish(outward, client), 100));
  RunFor(kTimeout / 2);
  End& inward = client.Connect(server);
  ASSERT_TRUE(RunUntil([&] { return inward.connected(); }, kTimeout));
  RunFor(kTimeout / 2);
  EXPECT_EQ(held(), 2);
}

TEST_F(FloodTest, PeersThatAnswerAreNotRationed) {
  HostConfig config = Roomy();
  config.endpoint.paths = wire::kMaxPaths;
  Host& busy = AddHost(config);
  for (Host* host : {&busy, &server}) host->nic().set_costs(sim::HostCosts::Free());
  for (int i = 0; i < 100; ++i) {
    const End& end = busy.Connect(server);
    ASSERT_TRUE(RunUntil([&] { return end.connected(); }, std::chrono::microseconds(200))) << i;
  }
}

}  // namespace
}  // namespace mprud::test
