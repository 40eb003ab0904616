// What a sender still has to send, its picture of a lane, and the receiver's repeats of grants.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <vector>

#include "core/base/random.h"
#include "core/recovery/backlog.h"
#include "core/recovery/grant_log.h"
#include "core/recovery/lane_feed.h"
#include "core/recovery/race.h"

namespace mprud {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr uint32_t kMtu = 256;
constexpr ChunkNumber kChunk = ChunkNumber::First(0xfffffffb);
constexpr SlotNumber kSlot = SlotNumber::First(0xfffffffe);

TEST(BacklogTest, AgreesWithASetAsTheWindowSlides) {
  constexpr int64_t kSpan = RingBitmap<ChunkNumber, 256>::kSpan;
  Random random(1);
  Backlog<ChunkNumber, 256, 128> backlog;
  std::set<ChunkNumber> model;
  ChunkNumber base = kChunk;
  for (int step = 0; step < 20'000; ++step) {
    const ChunkNumber n = base + random.Next32() % kSpan;
    ASSERT_EQ(backlog.Contains(n), model.contains(n));
    ASSERT_EQ(backlog.empty(), model.empty());
    if (const uint64_t choice = random.Below(6); choice == 0) {
      base = n;
      backlog.DropBelow(base);
      model.erase(model.begin(), model.lower_bound(base));
    } else if (choice < 3) {
      const ChunkNumber to = std::min(n + random.Next32() % 20, base + kSpan);
      backlog.Add(n, to);
      for (ChunkNumber added = n; added < to; ++added) model.insert(added);
    } else if (choice == 3 && !model.empty()) {
      ASSERT_EQ(backlog.Lowest(), *model.begin());
      backlog.Remove(*model.begin());
      model.erase(model.begin());
    } else if (model.erase(n) == 1) {
      backlog.Remove(n);
    }
  }
}

class RaceTest : public ::testing::Test {
 protected:
  static constexpr Duration kRoundTrip = std::chrono::microseconds(8);

  static Time At(int micros) { return Time(std::chrono::microseconds(1000 + micros)); }

  void Report(int left, int now) {
    race_.OnReport();
    race_.OnArrival(At(left), At(now));
    race_.Review(kRoundTrip, {});
  }

  Race race_;
};

TEST_F(RaceTest, ABurstLeavesAtThePortsRateBehindWhatIsLeftOfTheLast) {
  EXPECT_EQ(race_.OnSent(At(3) - At(0), At(0)).wait, At(3) - At(0));
  EXPECT_EQ(race_.OnSent(At(2) - At(0), At(0)).in_burst, At(5) - At(0));
  const Race::Start start = race_.OnSent(At(1) - At(0), At(2));
  EXPECT_EQ(start.wait, At(4) - At(0));
  EXPECT_EQ(start.in_burst, At(1) - At(0));
}

TEST_F(RaceTest, OnlyWhatLeftWellBeforeAnArrivalIsOutrun) {
  Report(10, 18);
  EXPECT_TRUE(race_.IsOutrun(At(5)));
  EXPECT_FALSE(race_.IsOutrun(At(7)));
}

TEST_F(RaceTest, PortsThatAreQuickerThanTheySayEndIt) {
  Report(30, 18);
  EXPECT_FALSE(race_.IsOutrun(At(5)));
}

TEST_F(RaceTest, LateArrivalsAndNeedlessRepairsWidenTheMargin) {
  Report(20, 28);
  Report(12, 29);
  EXPECT_FALSE(race_.IsOutrun(At(7)));
  EXPECT_TRUE(race_.IsOutrun(At(5)));
  race_.OnMistake(kRoundTrip);
  race_.Review(kRoundTrip, {});
  EXPECT_FALSE(race_.IsOutrun(At(3)));
}

TEST_F(RaceTest, AProbeFollowsAFlightLateEnoughToOutrunItsEnd) {
  Report(0, 8);
  const Time left = At(10) + race_.OnSent(Duration(100), At(10)).wait;
  EXPECT_GE(race_.FollowAt(false), left + kRoundTrip);
  race_.set_lossy(true);
  race_.Review(kRoundTrip, {});
  EXPECT_LT(race_.FollowAt(false), left + kRoundTrip);
  race_.OnEcho(race_.FollowAt(false));
  EXPECT_TRUE(race_.IsOutrun(left));
}

TEST_F(RaceTest, AFewMoreFollowAtGrowingIntervalsUntilSomethingIsSent) {
  Report(0, 8);
  race_.OnSent(Duration(100), At(10));
  std::vector<Time> times;
  for (; race_.FollowAt(false) != kNever; race_.OnFollowed(times.back())) {
    times.push_back(race_.FollowAt(false));
  }
  ASSERT_EQ(times.size(), 4);
  EXPECT_GE(times[1] - times[0], kRoundTrip);
  EXPECT_EQ(times[3] - times[2], 4 * (times[1] - times[0]));
  race_.OnSent(Duration(100), times.back());
  EXPECT_NE(race_.FollowAt(false), kNever);
}

TEST_F(RaceTest, WhereLossesAreCommonAFewDatagramsDoNotWaitForAWideMargin) {
  race_.set_lossy(true);
  Report(100, 108);
  Report(20, 109);
  race_.OnSent(Duration(100), At(110));
  EXPECT_GT(race_.FollowAt(false), At(200));
  EXPECT_LT(race_.FollowAt(true), At(130));
}

// Chunks are counted from kChunk.
class LaneFeedTest : public ::testing::Test {
 protected:
  auto Skip() {
    return [this](ChunkNumber from, ChunkNumber to) {
      for (; from < to; ++from) skipped_.push_back(from - kChunk);
    };
  }

  void Grant(uint16_t count, int16_t step, uint32_t q_key = 1) {
    const int64_t first = step > 0 ? granted_ : granted_ + count - 1;
    feed_.Add({feed_.end(), kChunk + first, Memory(&message_[first * kMtu]), count, step}, 1, q_key,
              Skip());
    granted_ += count;
  }

  std::vector<int64_t> Feed(int64_t most) {
    std::vector<int64_t> chunks;
    while (std::ssize(chunks) < most && feed_.has_unfed()) {
      const LaneFeed::Stretch fed = feed_.Feed(most - std::ssize(chunks));
      EXPECT_EQ(fed.data.address(), Memory(&message_[(fed.chunk - kChunk) * kMtu]).address());
      for (int64_t i = 0; i < fed.count; ++i) chunks.push_back(fed.chunk + i * fed.step - kChunk);
    }
    return chunks;
  }

  // Takes a report, and returns how many datagrams must be made up.
  int64_t Report(int64_t consumed, uint32_t expected) {
    feed_.OnConsumed(kSlot + consumed, Skip());
    return feed_.Realign(expected, Skip());
  }

  std::vector<std::byte> message_ = std::vector<std::byte>(8192 * kMtu);
  LaneFeed feed_{kSlot, kMtu};
  int64_t granted_ = 0;
  std::vector<int64_t> skipped_;
};

TEST_F(LaneFeedTest, FeedsEachRunInTheOrderOfItsSlots) {
  Grant(3, 1);
  Grant(3, -1);
  EXPECT_THAT(Feed(4), ElementsAre(0, 1, 2, 5));
  EXPECT_EQ(Report(1, 3), 0);
  EXPECT_THAT(Feed(9), ElementsAre(4, 3));
  EXPECT_FALSE(feed_.drained());
  EXPECT_EQ(Report(6, 0), 0);
  EXPECT_TRUE(feed_.drained());
  EXPECT_THAT(skipped_, IsEmpty());
}

TEST_F(LaneFeedTest, LossesLeaveSlotsToMakeUp) {
  Grant(3, 1);
  Grant(3, -1);
  Feed(4);
  ASSERT_EQ(Report(1, 1), 2);
  EXPECT_EQ(feed_.ChunkBehind(2), kChunk + 2);
  EXPECT_EQ(feed_.ChunkBehind(1), kChunk + 5);
}

TEST_F(LaneFeedTest, AStrayMakesItPassOverAChunk) {
  Grant(6, -1);
  Feed(2);
  EXPECT_EQ(Report(2, 1), 0);
  EXPECT_THAT(skipped_, ElementsAre(3));
  EXPECT_THAT(Feed(9), ElementsAre(2, 1, 0));
}

TEST_F(LaneFeedTest, StraysCountAgainstSlotsThatAreAddedLater) {
  Grant(2, 1);
  Feed(2);
  feed_.OnTold((kSlot + 4).wire(), false, Skip());
  Grant(3, 1);
  EXPECT_THAT(skipped_, ElementsAre(2, 3));
  EXPECT_THAT(Feed(9), ElementsAre(4));
}

TEST_F(LaneFeedTest, ANewLeaseGivesUpTheSlotsOfTheOld) {
  Grant(3, 1);
  Feed(1);
  Grant(2, 1, 2);
  EXPECT_THAT(skipped_, ElementsAre(1, 2));
  EXPECT_THAT(Feed(9), ElementsAre(3, 4));
  EXPECT_EQ(feed_.q_key(), 2);
}

TEST_F(LaneFeedTest, EveryChunkIsFedOrPassedOverOnceWhateverTheReportsSay) {
  Random random(2);
  std::vector<int64_t> chunks;
  while (granted_ < 8000) {
    Grant(static_cast<uint16_t>(1 + random.Below(8)), random.Chance(0.5) ? 1 : -1);
    std::ranges::copy(Feed(random.Next32() % 8), std::back_inserter(chunks));
    if (random.Chance(0.03)) Report(granted_ + 20 - random.Next32() % 200, random.Next32() % 9);
  }
  std::ranges::copy(Feed(granted_), std::back_inserter(chunks));
  std::ranges::copy(skipped_, std::back_inserter(chunks));
  std::ranges::sort(chunks);
  ASSERT_EQ(std::ssize(chunks), granted_);
  for (int64_t i = 0; i < granted_; ++i) ASSERT_EQ(chunks[i], i);
}

class GrantLogTest : public ::testing::Test {
 protected:
  void Add(int64_t chunk) { log_.Add({.chunk = (kChunk + chunk).wire(), .count = 10}); }

  std::vector<int64_t> NextReport() {
    writer_.Begin({}, wire::kMaxMtu);
    log_.WriteTo(writer_);
    writer_.Finish();
    const auto grants = wire::DecodeReport(writer_.part(0)).value().grants;
    std::vector<int64_t> chunks;
    for (size_t i = 0; i < grants.size(); ++i) {
      chunks.push_back(kChunk.Nearest(grants[i].chunk) - kChunk);
    }
    return chunks;
  }

  GrantLog log_;
  wire::ReportWriter writer_;
};

TEST_F(GrantLogTest, AGrantGoesOutInThreeReportsAndAgainOnRequest) {
  Add(0);
  EXPECT_THAT(NextReport(), ElementsAre(0));
  Add(10);
  EXPECT_THAT(NextReport(), ElementsAre(0, 10));
  EXPECT_THAT(NextReport(), ElementsAre(0, 10));
  EXPECT_THAT(NextReport(), ElementsAre(10));
  EXPECT_THAT(NextReport(), IsEmpty());
  log_.RepeatAll();
  EXPECT_THAT(NextReport(), ElementsAre(0, 10));
}

TEST_F(GrantLogTest, AConfirmedGrantIsNeverRepeated) {
  for (const int64_t chunk : {0, 10, 20}) Add(chunk);
  log_.Confirm(kChunk + 10);
  EXPECT_THAT(NextReport(), ElementsAre(10, 20));
  log_.Confirm(kChunk + 11);
  log_.RepeatAll();
  EXPECT_THAT(NextReport(), ElementsAre(20));
}

}  // namespace
}  // namespace mprud
