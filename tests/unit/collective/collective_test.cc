// The plans of collectives, played out with no network, and the values that check their results.

#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "sim/collective/plan.h"
#include "sim/collective/rings.h"
#include "sim/collective/values.h"

namespace mprud::sim {
namespace {

using enum CollectiveKind;
using Servers = std::vector<std::optional<uint32_t>>;

constexpr uint64_t kBytes = 50'001;
constexpr Slicing kSlicing{.most_bytes = 8192};

// Sends whatever is ready until nothing is. `carry` may change a message's factor on its way.
// Returns the ranks that are left with a wrong result.
std::set<uint32_t> Play(const Collective& collective, const Servers& servers,
                        const std::function<void(const Channel&, uint32_t&)>& carry = nullptr) {
  const auto ranks = static_cast<uint32_t>(servers.size());
  const Plan plan = MakePlan(collective, MakeRings(servers), kSlicing);
  Values values(collective, ranks, /*seed=*/1);
  std::map<Channel, size_t> sent;
  std::vector<uint64_t> given(ranks);
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (const auto& [channel, transfers] : plan) {
      if (sent[channel] == transfers.size()) continue;
      const Transfer& next = transfers[sent[channel]];
      std::optional<uint32_t> factor = values.Read(channel.from, next);
      if (!factor || given[channel.from] < next.sender_has) continue;
      if (given[channel.to] < next.receiver_has) continue;
      EXPECT_LE(next.bytes, kSlicing.most_bytes);
      if (carry) carry(channel, *factor);
      values.Write(channel.to, next, *factor);
      given[channel.to] += next.bytes;
      ++sent[channel];
      has_moved = true;
    }
  }
  for (const auto& [channel, transfers] : plan) EXPECT_EQ(sent[channel], transfers.size());
  std::set<uint32_t> wrong;
  for (uint32_t rank = 0; rank < ranks; ++rank) {
    if (values.FindWrong(rank)) wrong.insert(rank);
  }
  return wrong;
}

std::vector<Collective> EachCollective(uint64_t bytes) {
  return {{kAllReduce, bytes},
          {kAllReduce, bytes, Algorithm::kTree},
          {kAllReduce, bytes, Algorithm::kHalvingDoubling},
          {kAllGather, bytes},
          {kReduceScatter, bytes},
          {kAllToAll, bytes},
          {kBroadcast, bytes}};
}

Servers InServers(uint32_t servers, uint32_t rails) {
  Servers all;
  for (uint32_t rank = 0; rank < servers * rails; ++rank) all.emplace_back(rank / rails);
  return all;
}

TEST(PlanTest, EachGivesEveryRankTheResult) {
  for (const uint64_t bytes : {uint64_t{1}, kBytes}) {
    for (const Collective& collective : EachCollective(bytes)) {
      for (const uint32_t ranks : {2, 3, 4, 7, 12}) {
        EXPECT_TRUE(Play(collective, Servers(ranks)).empty()) << ranks;
      }
      EXPECT_TRUE(Play(collective, InServers(3, 2)).empty());
    }
  }
}

TEST(PlanTest, ARingSendsWhatTheBusBandwidthCounts) {
  for (const CollectiveKind kind : {kAllReduce, kAllGather, kReduceScatter, kAllToAll}) {
    double bytes = 0;
    for (const auto& [channel, all] : MakePlan({kind, 48'000}, MakeRings(Servers(6)), kSlicing)) {
      for (const Transfer& transfer : all) bytes += static_cast<double>(transfer.bytes);
    }
    EXPECT_EQ(bytes / 6, kind == kAllReduce ? 80'000 : 40'000);
    EXPECT_EQ(BusBytesOf({kind, 48'000}, 6), bytes / 6);
  }
}

TEST(PlanTest, SizesAreWholeElementsAndEqualShares) {
  EXPECT_EQ(BytesOf({kAllReduce, 1}, 3), 4);
  EXPECT_EQ(BytesOf({kAllReduce, 103}, 3), 100);
  EXPECT_EQ(BytesOf({kAllGather, 103}, 3), 96);
}

TEST(RingsTest, EachLeavesAServerByAnotherNicAndStaysOnItsRail) {
  for (const uint32_t servers : {2, 3, 4}) {
    std::multiset<uint32_t> exits;
    for (const Ring& ring : MakeRings(InServers(servers, 4))) {
      for (size_t place = 0; place < ring.size(); ++place) {
        const uint32_t next = ring[(place + 1) % ring.size()];
        if (ring[place] / 4 == next / 4) continue;
        EXPECT_EQ(ring[place] % 4, next % 4);
        exits.insert(ring[place]);
      }
    }
    for (uint32_t rank = 0; rank < 4 * servers; ++rank) EXPECT_EQ(exits.count(rank), 1);
  }
}

TEST(ValuesTest, OneWrongMessageSpoilsTheResult) {
  for (const Collective& collective : EachCollective(kBytes)) {
    int messages = 0;
    const auto spoil = [&](const Channel&, uint32_t& factor) { factor += ++messages == 3 ? 1 : 0; };
    EXPECT_FALSE(Play(collective, Servers(5), spoil).empty());
  }
}

TEST(ValuesTest, AnInputThatIsMissingOrAddedTwiceShowsWithItsOffset) {
  Values values({kAllReduce, 64}, 2, /*seed=*/1);
  values.Write(0, {.bytes = 40, .adds = true}, values.InputOf(1));
  EXPECT_EQ(values.FindWrong(0), 40);
  values.Write(0, {.offset = 40, .bytes = 24, .adds = true}, values.InputOf(1));
  EXPECT_EQ(values.FindWrong(0), std::nullopt);
  values.Write(0, {.offset = 8, .bytes = 4, .adds = true}, values.InputOf(1));
  EXPECT_EQ(values.FindWrong(0), 8);
}

TEST(ValuesTest, TheElementsOfASumOfFactorsAreTheSumsOfTheirElements) {
  const auto elements = [](uint32_t factor, uint64_t offset) {
    std::array<uint32_t, 11> all{};
    FillElements(factor, offset, std::as_writable_bytes(std::span(all)));
    return all;
  };
  for (size_t i = 0; i < 10; ++i) {
    EXPECT_EQ(elements(3, 400)[i] + elements(0xfffffff1, 400)[i], elements(0xfffffff4, 400)[i]);
    EXPECT_EQ(elements(3, 404)[i], elements(3, 400)[i + 1]);
    EXPECT_NE(elements(3, 400)[i], elements(3, 400)[i + 1]);
  }
}

}  // namespace
}  // namespace mprud::sim
