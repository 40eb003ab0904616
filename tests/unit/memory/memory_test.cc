// The in-memory device keeps the hazards of UD.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "backends/memory/network.h"

namespace mprud::memory {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using verbs::CompletionStatus;
using verbs::kGrhBytes;
using Statuses = std::vector<CompletionStatus>;

constexpr uint32_t kQKey = 77;
constexpr uint32_t kDepth = 3;
constexpr std::byte kSent{0xaa};
constexpr std::byte kUntouched{0x55};

struct Host {
  Host(Network& network, std::byte fill)
      : device(network.AddDevice()),
        bytes(2 * kMtu, fill),
        writable(*device->Register(bytes, verbs::Access::kWritable)),
        read_only(*device->Register(bytes, verbs::Access::kReadOnly)),
        completions(*device->CreateCompletionQueue(2 * kDepth)),
        queue_pair(*device->CreateQueuePair(
            {0, kQKey, kDepth, kDepth, completions.get(), completions.get()})) {}

  const verbs::Address& address() const { return device->info().ports[0].addresses[0]; }
  std::span<const std::byte> At(size_t offset, size_t length) const {
    return std::span(bytes).subspan(offset, length);
  }

  std::vector<verbs::Completion> Poll() const {
    std::vector<verbs::Completion> out(4 * kDepth);
    out.resize(completions->Poll(out));
    return out;
  }
  Statuses PollStatuses() const {
    Statuses statuses;
    for (const verbs::Completion& completion : Poll()) statuses.push_back(completion.status);
    return statuses;
  }

  std::unique_ptr<verbs::Device> device;
  std::vector<std::byte> bytes;
  std::unique_ptr<verbs::MemoryRegion> writable;
  std::unique_ptr<verbs::MemoryRegion> read_only;
  std::unique_ptr<verbs::CompletionQueue> completions;
  std::unique_ptr<verbs::QueuePair> queue_pair;
};

class MemoryTest : public ::testing::Test {
 protected:
  explicit MemoryTest(Bulk bulk = Bulk::kCopy) : network_(bulk) {}

  verbs::SendRequest SendOf(uint32_t length) {
    return {.handle = handle_.get(),
            .remote_queue_pair = to_.queue_pair->number(),
            .remote_q_key = kQKey,
            .immediate = 42,
            .entry_count = 1,
            .signalled = true,
            .entries = {{{from_.bytes.data(), length, from_.read_only->key()}}}};
  }
  verbs::ReceiveRequest ReceiveOf(uint32_t length, uint64_t id = 0) {
    return {id, 1, {{{to_.bytes.data(), length, to_.writable->key()}}}};
  }

  size_t Send(const verbs::SendRequest& request) {
    const size_t posted = from_.queue_pair->PostSends({&request, 1});
    network_.Deliver();
    return posted;
  }
  size_t Post(const verbs::ReceiveRequest& request) const {
    return to_.queue_pair->PostReceives({&request, 1});
  }

  Network network_;
  Host from_{network_, kSent};
  Host to_{network_, kUntouched};
  std::unique_ptr<verbs::AddressHandle> handle_ =
      *from_.device->CreateAddressHandle({0, from_.address(), to_.address(), 1});
};

TEST_F(MemoryTest, TheGrhAndThePayloadFillTheEntriesOfTheOldestReceive) {
  verbs::ReceiveRequest split = ReceiveOf(kGrhBytes + 10, 7);
  split.entry_count = 2;
  split.entries[1] = {&to_.bytes[1000], 500, to_.writable->key()};
  Post(split);
  Post(ReceiveOf(500, 8));
  Send(SendOf(100));

  const std::vector<verbs::Completion> completions = to_.Poll();
  ASSERT_EQ(completions.size(), 1);
  EXPECT_EQ(completions[0].id, 7);
  EXPECT_EQ(completions[0].length, kGrhBytes + 100);
  EXPECT_EQ(completions[0].immediate, 42);
  EXPECT_EQ(completions[0].source_queue_pair, from_.queue_pair->number());
  EXPECT_EQ(verbs::ParseGrh(std::span(to_.bytes).first<kGrhBytes>()),
            (verbs::Grh{from_.address().gid, to_.address().gid}));
  EXPECT_EQ(std::ranges::count(to_.At(kGrhBytes, 10), kSent), 10);
  EXPECT_EQ(std::ranges::count(to_.At(1000, 90), kSent), 90);
  EXPECT_EQ(to_.bytes[kGrhBytes + 10], kUntouched);
  EXPECT_EQ(to_.bytes[1090], kUntouched);
}

TEST_F(MemoryTest, ADatagramThatNobodyAwaitsIsDroppedInSilence) {
  Send(SendOf(1));
  Post(ReceiveOf(100));
  std::array strays = {SendOf(1), SendOf(1), SendOf(1)};
  strays[0].remote_q_key = kQKey + 1;
  strays[1].remote_queue_pair = 9999;
  const auto elsewhere = *from_.device->CreateAddressHandle({0, from_.address(), from_.address()});
  strays[2].handle = elsewhere.get();
  for (const verbs::SendRequest& stray : strays) Send(stray);
  ASSERT_TRUE(to_.queue_pair->SetQKey(kQKey + 2).ok());
  Send(SendOf(1));

  EXPECT_THAT(to_.Poll(), IsEmpty());
  EXPECT_EQ(from_.PollStatuses(), Statuses(5, CompletionStatus::kOk));
  EXPECT_EQ(network_.counters().dropped, 5);
}

TEST_F(MemoryTest, UnsignalledSendsKeepTheirPlacesUntilALaterOneCompletes) {
  verbs::SendRequest quiet = SendOf(1);
  quiet.signalled = false;
  for (const verbs::SendRequest& send : {quiet, quiet, SendOf(1), quiet, quiet, quiet}) {
    EXPECT_EQ(Send(send), 1);
  }
  EXPECT_EQ(Send(SendOf(1)), 0);
  EXPECT_EQ(from_.Poll().size(), 1);
}

TEST_F(MemoryTest, AFullReceiveQueueTakesOnlyAPrefix) {
  EXPECT_EQ(to_.queue_pair->PostReceives(std::vector(kDepth + 2, ReceiveOf(100))), kDepth);
}

TEST_F(MemoryTest, AnOversizeDatagramBreaksTheReceiverUntilItIsReset) {
  Post(ReceiveOf(kGrhBytes + 99));
  Post(ReceiveOf(500));
  Send(SendOf(100));
  Post(ReceiveOf(500));
  EXPECT_THAT(to_.PollStatuses(),
              ElementsAre(CompletionStatus::kTooLong, CompletionStatus::kFlushed,
                          CompletionStatus::kFlushed));
  EXPECT_THAT(to_.bytes, Each(kUntouched));
  EXPECT_FALSE(to_.queue_pair->SetQKey(kQKey).ok());

  ASSERT_TRUE(to_.queue_pair->Reset(kQKey).ok());
  Post(ReceiveOf(kGrhBytes + 100));
  Send(SendOf(100));
  EXPECT_THAT(to_.PollStatuses(), ElementsAre(CompletionStatus::kOk));
}

TEST_F(MemoryTest, ASendPastTheMtuOrItsRegionFails) {
  Send(SendOf(kMtu + 1));
  EXPECT_THAT(from_.PollStatuses(), ElementsAre(CompletionStatus::kTooLong));

  verbs::SendRequest outside = SendOf(2);
  outside.entries[0].address = &from_.bytes.back();
  const verbs::SendRequest old_key = SendOf(1);
  for (const verbs::SendRequest& send : {outside, old_key}) {
    ASSERT_TRUE(from_.queue_pair->Reset(kQKey).ok());
    Send(send);
    EXPECT_THAT(from_.PollStatuses(), ElementsAre(CompletionStatus::kProtection));
    from_.read_only.reset();
    from_.read_only = *from_.device->Register(from_.bytes, verbs::Access::kReadOnly);
  }
  EXPECT_EQ(network_.counters().datagrams, 0);
}

TEST_F(MemoryTest, TensOfThousandsOfRegionsHaveKeysOfTheirOwnAndFreedPlacesAreUsedAgain) {
  std::vector<std::unique_ptr<verbs::MemoryRegion>> regions;
  std::set<uint32_t> keys;
  const auto fill = [&] {
    while (true) {
      auto region = from_.device->Register(from_.bytes, verbs::Access::kReadOnly);
      if (!region.ok()) return region.code();
      keys.insert((*region)->key());
      regions.push_back(*std::move(region));
    }
  };
  EXPECT_EQ(fill(), Code::kExhausted);
  EXPECT_EQ(regions.size(), 65536 - 2);
  regions.erase(regions.begin() + 100, regions.begin() + 1100);
  EXPECT_EQ(fill(), Code::kExhausted);
  EXPECT_EQ(keys.size(), 65536 - 2 + 1000);

  verbs::SendRequest send = SendOf(1);
  for (const uint32_t key : {regions[64000]->key(), regions.back()->key()}) {
    send.entries[0].key = key;
    Send(send);
    EXPECT_THAT(from_.PollStatuses(), ElementsAre(CompletionStatus::kOk));
  }
}

TEST_F(MemoryTest, ARegionMayBeTheWholeAddressSpace) {
  const std::span<const std::byte> everything(static_cast<const std::byte*>(nullptr), SIZE_MAX);
  from_.read_only = *from_.device->Register(everything, verbs::Access::kReadOnly);
  to_.writable = *to_.device->Register(everything, verbs::Access::kWritable);
  Post(ReceiveOf(500));
  Send(SendOf(100));
  EXPECT_THAT(to_.PollStatuses(), ElementsAre(CompletionStatus::kOk));
  EXPECT_THAT(to_.At(kGrhBytes, 100), Each(kSent));
}

TEST_F(MemoryTest, ReadOnlyMemoryIsNeverWritten) {
  verbs::ReceiveRequest receive = ReceiveOf(500);
  receive.entries[0].key = to_.read_only->key();
  Post(receive);
  Send(SendOf(100));
  EXPECT_THAT(to_.PollStatuses(), ElementsAre(CompletionStatus::kProtection));
  EXPECT_THAT(to_.bytes, Each(kUntouched));
}

TEST_F(MemoryTest, ResetAndDestructionDiscardRequestsWithNoCompletion) {
  Post(ReceiveOf(500));
  ASSERT_TRUE(to_.queue_pair->Reset(kQKey).ok());
  Send(SendOf(1));
  EXPECT_THAT(to_.Poll(), IsEmpty());

  Post(ReceiveOf(500));
  from_.queue_pair->PostSends(std::array{SendOf(1)});
  from_.queue_pair.reset();
  network_.Deliver();
  EXPECT_THAT(to_.Poll(), IsEmpty());
}

TEST_F(MemoryTest, AFullCompletionQueueLosesCompletionsAndCountsThem) {
  for (uint32_t i = 0; i < 2 * kDepth + 1; ++i) Send(SendOf(1));
  EXPECT_EQ(from_.Poll().size(), 2 * kDepth);
  EXPECT_EQ(network_.counters().completions_lost, 1);
}

class SkippingTest : public MemoryTest {
 protected:
  SkippingTest() : MemoryTest(Bulk::kSkip) {}
};

TEST_F(SkippingTest, BulkIsCountedAndLeftOutButHeadersArrive) {
  Post(ReceiveOf(kGrhBytes + kMtu));
  Send(SendOf(kMtu));
  EXPECT_EQ(to_.Poll().at(0).length, kGrhBytes + kMtu);
  EXPECT_THAT(to_.bytes, Each(kUntouched));

  verbs::SendRequest send = SendOf(100);
  send.entry_count = 2;
  send.entries = {{{from_.bytes.data(), 3000, from_.writable->key()}, send.entries[0]}};
  Post(ReceiveOf(kGrhBytes + kMtu));
  Send(send);
  EXPECT_TRUE(verbs::ParseGrh(std::span(to_.bytes).first<kGrhBytes>()));
  EXPECT_EQ(std::ranges::count(to_.At(kGrhBytes, 3000), kSent), 3000);
  EXPECT_EQ(std::ranges::count(to_.At(kGrhBytes + 3000, 100), kUntouched), 100);
}

}  // namespace
}  // namespace mprud::memory
