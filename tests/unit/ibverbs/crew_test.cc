// A crew's real threads: their copies, and their posts to a fake NIC.

#include "backends/os/crew.h"

#include <array>
#include <cstring>
#include <vector>

#include "core/base/random.h"
#include "tests/unit/ibverbs/fixture.h"

namespace mprud::fake::crew {
namespace {

void Wake(os::Crew& crew) {
  ASSERT_TRUE(Eventually([&] { return crew.WouldPost(1 << 20); }));
}

// Copies among a few places, each after the latest that touches one of its two.
TEST(CrewTest, CopiesEndAsIfMadeInOrder) {
  constexpr size_t kPlaces = 24;
  constexpr size_t kWords = 512;
  using Place = std::array<uint64_t, kWords>;
  for (const uint32_t cores : {1, 2, 4}) {
    os::Crew crew(cores);
    Random random(cores);
    std::vector<Place> places(kPlaces);
    std::array<uint64_t, kPlaces> model{};
    std::array<Copier::Ticket, kPlaces> latest{};
    const auto at = [&](size_t place) {
      return Memory(std::as_bytes(std::span(places[place])).data());
    };
    uint64_t rounds = 0;
    EXPECT_TRUE(Eventually([&] {
      if (cores > 1) Wake(crew);
      for (size_t place = 0; place < kPlaces; ++place) {
        places[place].fill(model[place] = random.Next());
      }
      for (uint64_t left = random.Below(3 * os::Crew::kMostCopies); left > 0; --left) {
        const size_t to = random.Below(kPlaces);
        const size_t from = (to + 1 + random.Below(kPlaces - 1)) % kPlaces;
        const Copier::Ticket ticket =
            crew.CopyLater(at(to), at(from), sizeof(Place), std::max(latest[to], latest[from]));
        if (ticket != 0) latest[to] = latest[from] = ticket;
        model[to] = model[from];
        if (random.Below(16) != 0) continue;
        crew.Await(latest[from]);
        EXPECT_EQ(places[from].front(), model[from]);
        EXPECT_EQ(places[from].back(), model[from]);
        places[from].fill(model[from] = random.Next());
      }
      crew.AwaitAll();
      for (size_t place = 0; place < kPlaces; ++place) {
        EXPECT_EQ(places[place].back(), model[place]);
      }
      return ++rounds >= 4 && (cores == 1 || crew.copies_made() > 0);
    }));
    EXPECT_EQ(crew.latest() == 0, cores == 1);
  }
}

TEST(CrewTest, HelpersSleepWithNothingToDo) {
  os::Crew crew(2);
  EXPECT_FALSE(crew.WouldPost(1));
  Wake(crew);
  EXPECT_TRUE(Eventually([&] { return !crew.WouldPost(1); }));
}

class PosterTest : public FabricTest {
 protected:
  static constexpr uint32_t kDepth = 64;

  PosterTest() {
    fabric.AddNic("own", {"10.0.0.1"});
    device_ = Must(OpenDevice({.name = "own"}));
    device_->Hire(crew_);
    region_ = Must(device_->Register(grh_, verbs::Access::kWritable));
    sent_ = Must(device_->CreateCompletionQueue(kDepth));
    received_ = Must(device_->CreateCompletionQueue(2 * kDepth));
    queue_pair_ =
        Must(device_->CreateQueuePair({0, 1, kDepth, kDepth, sent_.get(), received_.get()}));
    const verbs::Address own = device_->info().ports[0].addresses[0];
    handle_ = Must(device_->CreateAddressHandle({0, own, own, 1}));
  }
  ~PosterTest() override { queue_pair_.reset(); }

  std::vector<verbs::ReceiveRequest> Receives(size_t count) {
    return {count, {0, 1, {{{grh_.data(), verbs::kGrhBytes, region_->key()}}}}};
  }

  // Empty datagrams to itself, numbered on from the last.
  void Send(size_t count) {
    std::vector<verbs::SendRequest> sends;
    while (sends.size() < count) {
      sends.push_back({0, handle_.get(), queue_pair_->number(), 1, posted_++, 0, true});
    }
    ASSERT_EQ(queue_pair_->PostReceives(Receives(count)), count);
    ASSERT_EQ(queue_pair_->PostSends(sends), count);
  }

  verbs::Completion Next(verbs::CompletionQueue& queue) {
    verbs::Completion completion{};
    EXPECT_TRUE(Eventually([&] {
      device_->PollEvents({});
      return queue.Poll({&completion, 1}) == 1;
    }));
    return completion;
  }

  os::Crew crew_{2};
  std::array<std::byte, verbs::kGrhBytes> grh_{};
  std::unique_ptr<os::Device> device_;
  std::unique_ptr<verbs::MemoryRegion> region_;
  std::unique_ptr<verbs::CompletionQueue> sent_;
  std::unique_ptr<verbs::CompletionQueue> received_;
  std::unique_ptr<verbs::QueuePair> queue_pair_;
  std::unique_ptr<verbs::AddressHandle> handle_;
  uint32_t posted_ = 0;
};

TEST_F(PosterTest, AnotherThreadPostsLongChainsAndShortOnesKeepTheirPlace) {
  uint32_t arrived = 0;
  EXPECT_TRUE(Eventually([&] {
    Wake(crew_);
    for (const size_t count : {20, 1, 8, 2}) Send(count);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    for (; arrived < posted_; ++arrived) {
      EXPECT_EQ(Next(*sent_).status, verbs::CompletionStatus::kOk);
      EXPECT_EQ(Next(*received_).immediate, arrived);
    }
    return Get(fabric.posting_threads).size() >
           Get(fabric.posting_threads).count(std::this_thread::get_id());
  }));
}

TEST_F(PosterTest, NoSendPassesTheReceivesOfAnotherQueuePair) {
  const std::unique_ptr<verbs::QueuePair> lane =
      Must(device_->CreateQueuePair({0, 1, 0, kDepth, sent_.get(), received_.get()}));
  for (uint32_t round = 0; round < 100 || crew_.next_errand() < 10; ++round) {
    const size_t slots = 1 + round % 30;
    Wake(crew_);
    ASSERT_EQ(lane->PostReceives(Receives(slots)), slots);
    if (round % 2 == 0) device_->PollEvents({});
    for (uint32_t i = 0; i < slots; ++i) {
      const verbs::SendRequest send{0, handle_.get(), lane->number(), 1, i, 0, true};
      ASSERT_EQ(queue_pair_->PostSends({&send, 1}), 1);
      ASSERT_EQ(Next(*received_).immediate, i);
      ASSERT_EQ(Next(*sent_).status, verbs::CompletionStatus::kOk);
    }
  }
}

TEST_F(PosterTest, AResetDiscardsReceivesThatWereStillGathered) {
  for (int round = 0; round < 20; ++round) {
    Wake(crew_);
    ASSERT_EQ(queue_pair_->PostReceives(Receives(5)), 5);
    ASSERT_TRUE(queue_pair_->Reset(1).ok());
    Send(kDepth);
    for (uint32_t left = kDepth; left > 0; --left) {
      ASSERT_EQ(Next(*received_).immediate, posted_ - left);
      ASSERT_EQ(Next(*sent_).status, verbs::CompletionStatus::kOk);
    }
  }
}

TEST_F(PosterTest, AChainThatTheDriverRefusesLaterIsFlushed) {
  while (crew_.next_errand() == 1) {
    ASSERT_TRUE(queue_pair_->Reset(1).ok());
    Set(fabric.refused_posts, 1);
    Wake(crew_);
    const std::vector<verbs::SendRequest> sends(16, {0, handle_.get(), 0, 1, 0, 0, true});
    queue_pair_->PostSends(sends);
  }
  for (int i = 0; i < 16; ++i) EXPECT_EQ(Next(*sent_).status, verbs::CompletionStatus::kFlushed);
  ASSERT_TRUE(queue_pair_->Reset(1).ok());
  Send(8);
  EXPECT_EQ(Next(*sent_).status, verbs::CompletionStatus::kOk);
}

}  // namespace
}  // namespace mprud::fake::crew
