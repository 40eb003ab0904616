// Datagrams that share a UDP payload: which do, and that each still arrives as if it were alone.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <deque>

#include "core/base/random.h"
#include "tests/unit/udp/station.h"
#include "tests/unit/udp/witness.h"

namespace mprud::udp {
namespace {

TEST(UdpPacking, WithinAHostASeriesOfBurstsIsOnePackOverAnyPaths) {
  const Station station;
  const Witness witness;
  station.Send(*station.WayTo(witness.address(), 1), {84});
  EXPECT_EQ(witness.Next().bytes, 100);
  const auto one = station.WayTo(witness.address(), 1);
  const auto other = station.WayTo(witness.address(), 2);
  const auto urgent = station.WayTo(witness.address(), 2, 5);
  station.Send(*one, {84, 4984, 184}, /*has_sequel=*/true);
  station.Send(*other, {7984}, /*has_sequel=*/true);
  station.Send(*urgent, {4});
  EXPECT_EQ(witness.Next().bytes, 13300);
  EXPECT_EQ(witness.Next().bytes, 20);
}

TEST(UdpPacking, ASequelThatNeverComesIsAwaitedOnlyUntilAPollOrASleep) {
  Station station;
  const Witness witness;
  const auto way = station.WayTo(witness.address());
  station.Send(*way, {4}, /*has_sequel=*/true);
  station.Poll();
  EXPECT_EQ(witness.Next().bytes, 20);
  station.Send(*way, {14}, /*has_sequel=*/true);
  EXPECT_FALSE(station.device->Arm());
  EXPECT_EQ(witness.Next().bytes, 30);
}

// Queue pairs of one device, each of which sends to itself.
class UdpPacks : public testing::Test {
 protected:
  static constexpr uint32_t kQueuePairs = 3;
  static constexpr uint32_t kLongest = 8000;
  static constexpr size_t kArea = size_t{kLongest} * Station::kSlots;

  struct Expected {
    const std::byte* from;
    const std::byte* to;
    uint32_t size;
  };

  UdpPacks() {
    for (auto& queue_pair : queue_pairs_) {
      queue_pair = *own_.device->CreateQueuePair(
          {0, Station::kKey, 64, 64, own_.sends.get(), own_.receives.get()});
    }
  }

  // The payload is gathered from two entries, and the GRH goes in front of it.
  void Post(uint32_t index, uint32_t size, std::byte* to, uint32_t q_key, bool has_sequel) {
    verbs::QueuePair& queue_pair = *queue_pairs_[index];
    const std::byte* const from = &own_.source[random_.Below(Station::kSlotBytes - kLongest)];
    if (q_key == Station::kKey) {
      const auto front = static_cast<uint32_t>(1 + random_.Below(size + verbs::kGrhBytes - 1));
      std::byte* const grh = to - verbs::kGrhBytes;
      const uint32_t key = own_.slots_key->key();
      const verbs::ReceiveRequest receive{
          index, 2, {{{grh, front, key}, {grh + front, size + verbs::kGrhBytes - front, key}}}};
      ASSERT_EQ(queue_pair.PostReceives({&receive, 1}), 1U);
      expected_[index].push_back({from, to, size});
    }
    const auto front = static_cast<uint32_t>(1 + random_.Below(size - 1));
    const uint32_t key = own_.source_key->key();
    const verbs::SendRequest send{
        .handle = ways_[index % ways_.size()].get(),
        .remote_queue_pair = queue_pair.number(),
        .remote_q_key = q_key,
        .immediate = size,
        .entry_count = 2,
        .signalled = true,
        .has_sequel = has_sequel,
        .entries = {{{from, front, key}, {from + front, size - front, key}}}};
    ASSERT_EQ(queue_pair.PostSends({&send, 1}), 1U);
  }

  std::vector<verbs::Completion> AwaitAll() {
    size_t count = 0;
    for (const auto& one : expected_) count += one.size();
    std::vector<verbs::Completion> got(count);
    std::array<verbs::Completion, 64> sent{};
    size_t done = 0;
    EXPECT_TRUE(Eventually([&] {
      done += own_.receives->Poll(std::span(got).subspan(done));
      return own_.sends->Poll(sent) == 0 && done == count;
    }));
    got.resize(done);
    return got;
  }

  void ExpectAllRight() {
    for (const verbs::Completion& one : AwaitAll()) {
      const Expected want = expected_[one.id].front();
      expected_[one.id].pop_front();
      ASSERT_EQ(one.status, verbs::CompletionStatus::kOk);
      ASSERT_EQ(
          std::tuple(one.immediate, one.length, one.source_queue_pair),
          std::tuple(want.size, want.size + verbs::kGrhBytes, queue_pairs_[one.id]->number()));
      ASSERT_EQ(std::memcmp(want.from, want.to, want.size), 0);
    }
  }

  Station own_;
  Random random_{1};
  std::array<std::unique_ptr<verbs::AddressHandle>, 2> ways_{own_.WayTo(own_.address(), 1),
                                                             own_.WayTo(own_.address(), 2)};
  std::array<std::unique_ptr<verbs::QueuePair>, kQueuePairs> queue_pairs_;
  std::array<std::deque<Expected>, kQueuePairs> expected_;
};

// Receives overlap from the top down, as in reverse placement. Rounds of long packs are read in
// place, and the others are copied.
TEST_F(UdpPacks, EveryMixOfLengthsAndQueuePairsArrivesRightAndInOrder) {
  for (uint32_t round = 0; round < 400 && !HasFailure(); ++round) {
    std::memset(own_.slots.data(), 0, own_.slots.size());
    std::array<std::byte*, kQueuePairs> tops{};
    for (uint32_t i = 0; i < kQueuePairs; ++i) tops[i] = &own_.slots[(i + 1) * kArea / kQueuePairs];
    for (uint64_t left = 1 + random_.Below(round / 20 % 2 == 0 ? 24 : 4); left > 0; --left) {
      const std::array<uint64_t, 6> sizes = {2 + random_.Below(100),
                                             2 + random_.Below(2000),
                                             2047 + random_.Below(3),
                                             kLongest,
                                             kLongest,
                                             2 + random_.Below(kLongest - 1)};
      const auto size = static_cast<uint32_t>(sizes[random_.Below(sizes.size())]);
      const auto index = static_cast<uint32_t>(random_.Below(kQueuePairs));
      const bool is_stale = random_.Below(16) == 0;
      if (!is_stale) tops[index] -= size;
      Post(index, size, tops[index], Station::kKey + (is_stale ? 1 : 0), left > 1);
    }
    ExpectAllRight();
  }
}

TEST_F(UdpPacks, APayloadThatCannotBeReadInPlaceIsNotCalledReceived) {
  const auto post_pack = [this] {
    for (uint32_t i = 0; i < 5; ++i) {
      Post(0, kLongest, own_.Slot(4 * (i + 1)), Station::kKey, i < 4);
    }
  };
  for (int i = 0; i < 4; ++i) {
    post_pack();
    ExpectAllRight();
  }
  constexpr size_t kPage = 4096;
  if (sysconf(_SC_PAGESIZE) != kPage) GTEST_SKIP() << "a page is longer than a payload";
  std::byte* const page = own_.Slot(8) + (-reinterpret_cast<uintptr_t>(own_.Slot(8)) % kPage);
  ASSERT_EQ(mprotect(page, kPage, PROT_NONE), 0);
  post_pack();
  const std::vector<verbs::Completion> got = AwaitAll();
  ASSERT_EQ(mprotect(page, kPage, PROT_READ | PROT_WRITE), 0);
  EXPECT_THAT(got, testing::Each(testing::Field(&verbs::Completion::status,
                                                verbs::CompletionStatus::kProtection)));
  EXPECT_FALSE(queue_pairs_[0]->SetQKey(1).ok());
}

}  // namespace
}  // namespace mprud::udp
