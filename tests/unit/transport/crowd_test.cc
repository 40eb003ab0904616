// Many connections between two endpoints cost in proportion to their number.

#include <gtest/gtest.h>

#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "tests/support/network.h"

namespace mprud::test {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr size_t kWriteBytes = 20'000;

HostConfig ForCrowd() {
  HostConfig config;
  config.endpoint.peer_timeout = seconds(5);
  config.endpoint.connections = config.endpoint.operations = 2048;
  return config;
}

struct Cost {
  uint64_t datagrams;
  Duration time;
};

// Of connecting them all at once, and then of one write on each.
std::pair<Cost, Cost> CostOf(size_t count, bool one_range, Duration pause) {
  Pair pair(ForCrowd());
  const Region& region = pair.server.Expose(count * kWriteBytes, Exposure::kWrite, 0, false);
  const Rule& all = pair.Count(Any());
  Time start = pair.now();
  std::vector<End*> ends;
  for (size_t i = 0; i < count; ++i) ends.push_back(&pair.client.Connect(pair.server));
  for (const End* end : ends) EXPECT_TRUE(pair.RunUntil([&] { return end->connected(); }));
  const Cost connecting{all.hits, pair.now() - start};

  start = pair.now();
  std::vector<const Transfer*> writes;
  for (size_t i = 0; i < count; ++i) {
    writes.push_back(&ends[i]->Write(region.key, one_range ? 0 : i * kWriteBytes, kWriteBytes));
  }
  pair.server.Pause();
  pair.RunFor(pause);
  pair.server.Resume();
  for (const Transfer* write : writes) EXPECT_TRUE(pair.Ends(*write, Code::kOk));
  return {connecting, {all.hits - connecting.datagrams, pair.now() - start}};
}

TEST(CrowdTest, TenTimesTheConnectionsCostAtMostFifteenTimesAsMuch) {
  for (const auto& [one_range, pause] : {std::pair(false, 0), {true, 0}, {false, 20}}) {
    SCOPED_TRACE(testing::Message() << one_range << " " << pause);
    const auto [few_connects, few_writes] = CostOf(120, one_range, milliseconds(pause));
    const auto [connects, writes] = CostOf(1200, one_range, milliseconds(pause));
    EXPECT_LE(connects.datagrams, 15 * few_connects.datagrams);
    EXPECT_LE(connects.time, 15 * few_connects.time);
    EXPECT_LE(writes.datagrams, 15 * few_writes.datagrams);
    EXPECT_LE(writes.time, 15 * few_writes.time);
  }
}

TEST(CrowdTest, ThoseThatWaitForReceivesOrASilentPeerHoldUpNoOthers) {
  Pair pair(ForCrowd());
  Host& silent = pair.AddHost(ForCrowd());
  std::vector<End*> ends;
  ends.reserve(400);
  for (int i = 0; i < 400; ++i) {
    ends.push_back(&pair.client.Connect(i % 2 == 0 ? pair.server : silent));
  }
  for (const End* end : ends) ASSERT_TRUE(pair.RunUntil([&] { return end->connected(); }));
  silent.Pause();
  for (End* end : ends) end->Send(kWriteBytes);
  const Time start = pair.now();
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kWriteBytes));
  EXPECT_LT(pair.now() - start, milliseconds(10));

  // Also those that never had a seat find out.
  pair.RunFor(seconds(5));
  for (size_t i = 0; i < ends.size(); ++i) {
    EXPECT_EQ(ends[i]->closed(), i % 2 == 0 ? std::nullopt : std::optional(Code::kPeerTimeout));
  }
}

TEST(CrowdTest, AListenerMayHoldAllRequestsBeforeItAnswersAny) {
  Pair pair(ForCrowd());
  pair.server.AnswerByHand();
  for (int i = 0; i < 500; ++i) pair.client.Connect(pair.server);
  EXPECT_TRUE(pair.RunUntil([&] { return pair.server.requests().size() > 500; }));
}

TEST(CrowdTest, ARequestOpensNoQueuePairsBeforeItIsAccepted) {
  Pair pair;
  pair.server.AnswerByHand();
  const auto queue_pairs = [&] { return pair.server.nic().counters().queue_pairs.live; };
  const auto before = queue_pairs();
  End& end = pair.client.Connect(pair.server, {}, {.priority = 5});
  End& request = pair.AwaitRequest(pair.server, 1);
  EXPECT_EQ(queue_pairs(), before);
  ASSERT_TRUE(pair.server.endpoint().Accept(request.id()).ok());
  EXPECT_GT(queue_pairs(), before);
  EXPECT_TRUE(pair.Delivers(request, end, kWriteBytes));
  EXPECT_EQ(request.info().priority, 5);
}

}  // namespace
}  // namespace mprud::test
