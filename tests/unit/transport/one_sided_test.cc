#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <set>
#include <vector>

#include "tests/support/network.h"

namespace mprud::test {
namespace {

using std::chrono::microseconds;

constexpr size_t kLong = 300'001;

uint64_t WordOf(const Region& region, size_t offset) {
  uint64_t word = 0;
  std::memcpy(&word, &region.memory[offset], sizeof(word));
  return word;
}

TEST(OneSidedTest, WritesAndReadsEverySizeAndTouchNothingElse) {
  Pair pair;
  const Region& region = pair.server.Expose(kLong + 100);
  for (const size_t size :
       {0, 1, 8, 63, 64, 65, 128, 129, 988, 1024, 1088, 16448, 16449, 17472, 300'001}) {
    Bytes expected = region.memory;
    const Transfer& write = pair.a.Write(region.key, 3, size);
    const Transfer& read = pair.a.Read(region.key, 3, size);
    ASSERT_TRUE(pair.Ends(read, Code::kOk)) << size;
    EXPECT_EQ(write.code, Code::kOk);
    std::ranges::copy(write.content, expected.begin() + 3);
    EXPECT_TRUE(region.memory == expected) << size;
    EXPECT_TRUE(read.content == write.content) << size;
  }
  EXPECT_GT(pair.a.counters().chunks_in_place, 250U);
  EXPECT_GT(pair.b.counters().chunks_in_place, 250U);
  EXPECT_TRUE(pair.ClosesCleanly());
}

TEST(OneSidedTest, ARefusedOperationFailsAloneAndTouchesNothing) {
  Pair pair;
  const Region& region = pair.server.Expose(kLong, Exposure::kWrite | Exposure::kAtomic, 4096);
  const Region& sealed = pair.server.Expose(kLong, Exposure::kRead);
  const Bytes before = region.memory;
  const Bytes sealed_before = sealed.memory;
  const Transfer& receive = pair.b.Receive(10);

  std::vector<std::pair<const Transfer*, Code>> refused;
  for (const size_t size : {size_t{8}, kLong}) {
    refused.insert(refused.end(),
                   {{&pair.a.Write(region.key + 1, 4096, size, 7), Code::kWrongKey},
                    {&pair.a.Read(region.key + 1, 4096, size), Code::kWrongKey},
                    {&pair.a.Write(region.key, 4095, size), Code::kOutOfRange},
                    {&pair.a.Write(region.key, 4096 + kLong - size + 1, size), Code::kOutOfRange},
                    {&pair.a.Read(sealed.key, UINT64_MAX - 3, size), Code::kOutOfRange},
                    {&pair.a.Write(sealed.key, 0, size), Code::kNotAllowed},
                    {&pair.a.Read(region.key, 4096, size), Code::kNotAllowed}});
  }
  refused.emplace_back(&pair.a.FetchAdd(region.key, 4100, 1), Code::kOutOfRange);
  refused.emplace_back(&pair.a.FetchAdd(sealed.key, 0, 1), Code::kNotAllowed);

  EXPECT_TRUE(pair.Arrives(pair.a.Send(10), receive));
  for (const auto& [transfer, code] : refused) EXPECT_EQ(transfer->code, code);
  EXPECT_TRUE(region.memory == before && sealed.memory == sealed_before);
  EXPECT_TRUE(pair.ClosesCleanly());
}

TEST(OneSidedTest, AtomicsApplyExactlyOnceWhateverTheNetworkDoes) {
  Pair pair;
  End& other = pair.AddHost().Connect(pair.server);
  const Region& region = pair.server.Expose(16);
  const uint64_t first = WordOf(region, 8);
  pair.Disturb(0.1);

  std::vector<const Transfer*> adds;
  for (int round = 0; round < 40; ++round) {
    for (End* end : {&pair.a, &other, &pair.a}) adds.push_back(&end->FetchAdd(region.key, 8, 1));
    pair.RunFor(microseconds(7));
  }
  std::set<uint64_t> found;
  for (const Transfer* add : adds) {
    ASSERT_TRUE(pair.Ends(*add, Code::kOk));
    found.insert(add->value.value_or(0) - first);
  }
  EXPECT_EQ(found.size(), adds.size());
  EXPECT_EQ(WordOf(region, 8), first + adds.size());

  const Transfer& miss = pair.a.CompareSwap(region.key, 8, first, 5);
  const Transfer& hit = pair.a.CompareSwap(region.key, 8, first + adds.size(), 6);
  ASSERT_TRUE(pair.Ends(hit, Code::kOk));
  EXPECT_EQ(miss.value, first + adds.size());
  EXPECT_EQ(hit.value, first + adds.size());
  EXPECT_EQ(WordOf(region, 8), 6U);
}

TEST(OrderingTest, NothingShowsUntilTheWriteBeforeItIsWhole) {
  Pair pair;
  const Region& region = pair.server.Expose(kLong + 15);
  const Bytes end_before = region.Slice(kLong - 64, 64 + 15);
  Rule& late = pair.On(Is(Kind::kChunk), Fate::kHold);
  Rule& late_too = pair.On(Is(Kind::kPiece), Fate::kHold);
  const Transfer& notice = pair.b.Receive(0);
  const Transfer& receive = pair.b.Receive(10);

  const Transfer& data = pair.a.Write(region.key, 0, kLong, 77);
  const Transfer& flag = pair.a.Write(region.key, kLong, 7);
  pair.a.FetchAdd(region.key, kLong + 7, 1);
  const Transfer& send = pair.a.Send(10);
  pair.RunFor(microseconds(500));
  EXPECT_TRUE(region.Slice(kLong - 64, 64 + 15) == end_before);
  EXPECT_FALSE(notice.done() || receive.done());

  late.Lift();
  late_too.Lift();
  ASSERT_TRUE(pair.RunUntil([&] { return notice.done(); }));
  EXPECT_TRUE(region.Slice(0, kLong) == data.content);
  EXPECT_EQ(notice.value, 77U);
  EXPECT_EQ(notice.size, kLong);
  EXPECT_TRUE(pair.Arrives(send, receive));
  EXPECT_TRUE(region.Slice(kLong, 7) == flag.content);
}

TEST(OrderingTest, ASendAfterAReadLetsTheOwnerReuseTheMemory) {
  Pair pair;
  Region& region = pair.server.Expose(kLong);
  const Bytes before = region.memory;
  pair.Disturb(0.03);
  const Transfer& done = pair.b.Receive(1);
  const Transfer& read = pair.a.Read(region.key, 0, kLong);
  pair.a.Send(1);
  ASSERT_TRUE(pair.Ends(done, Code::kOk));
  std::ranges::fill(region.memory, std::byte{0});
  ASSERT_TRUE(pair.Ends(read, Code::kOk));
  EXPECT_TRUE(read.content == before);
}

TEST(OrderingTest, AReadIsAnsweredPastASendThatHasNoReceive) {
  Pair pair;
  const Region& region = pair.server.Expose(kLong);
  const Transfer& stuck = pair.b.Send(kLong);
  pair.RunFor(microseconds(100));
  EXPECT_TRUE(pair.Ends(pair.a.Read(region.key, 0, kLong), Code::kOk));
  EXPECT_FALSE(stuck.done());
}

TEST(OrderingTest, OverlappingOperationsOfSeveralPeersNeverMix) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    HostConfig config;
    config.endpoint.placement = seed % 2 == 0 ? Placement::kAuto : Placement::kReverse;
    if (seed >= 4) config.endpoint.buffers = 0, config.endpoint.served = 2;
    Pair pair(config, seed);
    End& other = pair.AddHost(config).Connect(pair.server);
    const Region& region = pair.server.Expose(40'000);
    pair.Disturb(0.02);

    std::set<Bytes> versions{region.memory};
    std::vector<const Transfer*> reads;
    for (int round = 0; round < 4; ++round) {
      for (End* end : {&pair.a, &other}) {
        versions.insert(end->Write(region.key, 0, 40'000).content);
        reads.push_back(&end->Read(region.key, 0, 40'000));
      }
    }
    for (const Transfer* read : reads) {
      ASSERT_TRUE(pair.Ends(*read, Code::kOk)) << seed;
      EXPECT_TRUE(versions.contains(read->content)) << seed;
    }
    EXPECT_TRUE(versions.contains(region.memory)) << seed;
  }
}

TEST(OneSidedTest, WithoutThePromiseARegionOnlyEverHoldsOldOrNewBytes) {
  Pair pair;
  const Region& region = pair.server.Expose(kLong, Exposure::kWrite, 0, false);
  const Bytes before = region.memory;
  pair.Disturb(0.05);
  const Transfer& write = pair.a.Write(region.key, 0, kLong);
  bool was_posted_into = false;
  ASSERT_TRUE(pair.RunUntil([&] {
    was_posted_into |= pair.server.nic().ReceivePointsInto(region.memory);
    return write.done();
  }));
  EXPECT_FALSE(was_posted_into);
  EXPECT_TRUE(region.memory == write.content);
}

TEST(WithdrawTest, AtAnyMomentItEndsOnlyWhatHasNotTakenEffect) {
  for (int us = 0; us < 240; us += 7) {
    Pair pair;
    const Region& region = pair.server.Expose(kLong);
    const uint64_t key = region.key;
    const Bytes before = region.memory;
    const Transfer& first = pair.a.Read(key, 0, kLong);
    const Transfer& write = pair.a.Write(key, 0, kLong);
    const Transfer& second = pair.a.Read(key, 0, kLong);
    pair.RunFor(microseconds(us));
    pair.server.Withdraw(region);

    ASSERT_TRUE(pair.Delivers(pair.a, pair.b, 50'000)) << us;
    for (const Transfer* one : {&first, &write, &second}) {
      EXPECT_TRUE(one->code == Code::kOk || one->code == Code::kWrongKey) << us;
    }
    EXPECT_TRUE(first.code != Code::kOk || first.content == before) << us;
    EXPECT_TRUE(second.code != Code::kOk || second.content == write.content) << us;
    EXPECT_TRUE(pair.Ends(pair.a.Read(key, 0, 1), Code::kWrongKey));
    EXPECT_TRUE(pair.ClosesCleanly()) << us;
  }
}

TEST(OneSidedTest, ClosingOnBothSidesStillCarriesOutWhatWasPosted) {
  Pair pair;
  const Region& there = pair.server.Expose(kLong);
  const Region& here = pair.client.Expose(kLong);
  const Transfer& write = pair.a.Write(there.key, 0, kLong);
  const Transfer& read = pair.b.Read(here.key, 0, kLong);
  pair.b.Close();
  EXPECT_TRUE(pair.ClosesCleanly());
  EXPECT_EQ(write.code, Code::kOk);
  EXPECT_TRUE(there.memory == write.content && read.content == here.memory);
}

TEST(OneSidedTest, AReadBehindASendThatWillNeverBeTakenIsCancelled) {
  Pair pair;
  const Region& region = pair.server.Expose(100);
  const Transfer& send = pair.a.Send(10);
  const Transfer& read = pair.a.Read(region.key, 0, 100);
  pair.b.Close();
  EXPECT_TRUE(pair.Closes(pair.a, Code::kOk));
  EXPECT_EQ(send.code, Code::kCancelled);
  EXPECT_EQ(read.code, Code::kCancelled);
  EXPECT_TRUE(pair.Drains());
}

TEST(OneSidedTest, ADeadPeerGivesUpItsRange) {
  Pair pair;
  End& other = pair.AddHost().Connect(pair.server);
  const Region& region = pair.server.Expose(kLong);
  const Transfer& read = pair.a.Read(region.key, 0, 100);
  const Transfer& cut = pair.a.Write(region.key, 100, kLong - 100);
  pair.RunFor(microseconds(9));
  pair.On(From(pair.client), Fate::kDrop);
  const Transfer& write = other.Write(region.key, 0, kLong);
  EXPECT_TRUE(pair.Ends(write, Code::kOk));
  EXPECT_TRUE(region.memory == write.content);
  EXPECT_TRUE(pair.RunUntil([&] { return read.done() && cut.done(); }));
  EXPECT_NE(cut.code, Code::kOk);
}

TEST(OneSidedTest, RepairsOfOneStreamAreNotHeldAgainstTheOtherThatIsIdle) {
  for (const bool reads : {true, false}) {
    HostConfig config;
    config.endpoint.peer_timeout = std::chrono::milliseconds(20);
    Pair pair(config);
    const Region& region = pair.server.Expose(kLong);
    ASSERT_TRUE(pair.Ends(pair.a.Read(region.key, 0, 8), Code::kOk));
    pair.On(pair.Chance(0.05), Fate::kDrop);
    for (const Time end = pair.now() + 3 * config.endpoint.peer_timeout; pair.now() < end;) {
      ASSERT_TRUE(reads ? pair.Ends(pair.a.Read(region.key, 0, 60'000), Code::kOk)
                        : pair.Delivers(pair.b, pair.a, 60'000));
      pair.RunFor(microseconds(300));
    }
    EXPECT_GT(pair.b.counters().retransmissions, 200U);
  }
}

TEST(OneSidedTest, AShortReadSeesNothingOlderThanTheLongReadBeforeIt) {
  Pair pair;
  Region& region = pair.server.Expose(kLong);
  Rule& lost = pair.On(Is(Kind::kChunk), Fate::kDrop);
  pair.a.Read(region.key, 0, kLong);
  const Transfer& version = pair.a.Read(region.key, 0, 8);
  ASSERT_TRUE(pair.Hits(lost));
  region.memory[0] = ~region.memory[0];
  lost.Lift();
  ASSERT_TRUE(pair.Ends(version, Code::kOk));
  EXPECT_TRUE(version.content == region.Slice(0, 8));
}

}  // namespace
}  // namespace mprud::test
