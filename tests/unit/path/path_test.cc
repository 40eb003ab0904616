// A path's health, and the measuring of its queue between two clocks that disagree.

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>

#include "core/base/random.h"
#include "core/congestion/clock_drift.h"
#include "core/congestion/queue_gauge.h"
#include "core/path/health.h"

namespace mprud {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using State = Health::State;

constexpr Duration kTimeout = 20us;

class HealthTest : public ::testing::Test {
 protected:
  Health::Actions Wait() {
    now_ = health_.deadline();
    return health_.OnDeadline(now_, kTimeout);
  }

  // Loses all that is sent while other paths answer. Returns how long the verdict took.
  Duration GoDown() {
    const Time start = now_;
    health_.OnSent(now_, kTimeout);
    Wait();
    health_.OnPeerHeard(now_, now_);
    for (int i = 0; i < 10 && health_.state() != State::kDown; ++i) Wait();
    EXPECT_EQ(health_.state(), State::kDown);
    return now_ - start;
  }

  void Echo(Time sent) { health_.OnEcho(sent, false, now_, kTimeout); }

  Health health_;
  Time now_{1ms};
};

TEST_F(HealthTest, OnlyArrivalsPutOffTheDeadline) {
  EXPECT_EQ(health_.deadline(), kNever);
  health_.OnSent(now_, kTimeout);
  health_.OnSent(now_ + 5us, kTimeout);
  EXPECT_EQ(health_.deadline(), now_ + kTimeout);
  health_.OnArrival(true, now_ + 9us, kTimeout);
  EXPECT_EQ(health_.deadline(), now_ + 9us + kTimeout);
  health_.OnArrival(false, now_ + 10us, kTimeout);
  EXPECT_EQ(health_.deadline(), kNever);
}

TEST_F(HealthTest, ASilentPeerMakesAPathSuspectButNeverDown) {
  health_.OnSent(now_, kTimeout);
  EXPECT_TRUE(Wait().probe);
  health_.OnPeerHeard(now_ - 1ns, now_ + 1ms);
  EXPECT_EQ(health_.state(), State::kSuspect);
  EXPECT_EQ(health_.deadline(), kNever);
  Echo(now_);
  EXPECT_EQ(health_.state(), State::kUp);
}

TEST_F(HealthTest, APathThatAloneIsSilentGoesDownWithinAFewTimeouts) {
  EXPECT_LE(GoDown(), 3 * kTimeout);
}

TEST_F(HealthTest, OnlyAProbeSentSinceItWentDownBringsAPathBack) {
  GoDown();
  Echo(now_ - 1ns);
  EXPECT_EQ(health_.state(), State::kDown);
  Echo(now_);
  EXPECT_EQ(health_.state(), State::kUp);
}

TEST_F(HealthTest, NewsOfOldDataDoesNotReviveAPathWhosePortHasFailed) {
  health_.OnSent(now_, kTimeout);
  health_.Fail(now_ + 5us);
  health_.OnArrival(false, now_ + 5us, kTimeout);
  EXPECT_EQ(health_.state(), State::kDown);
}

TEST_F(HealthTest, ASuspectPathGetsNoMoreDataUntilItsProbeHasArrived) {
  health_.OnSent(now_, kTimeout);
  Wait();
  health_.OnArrival(false, now_, kTimeout);
  EXPECT_EQ(health_.state(), State::kSuspect);
  Echo(now_);
  EXPECT_EQ(health_.state(), State::kUp);
}

TEST_F(HealthTest, AProbeOfTheOldRouteSaysNothingOfTheNew) {
  GoDown();
  health_.OnRelabelled(now_ + 1us);
  Echo(now_);
  EXPECT_EQ(health_.state(), State::kDown);
}

TEST_F(HealthTest, APathThatIsDownIsProbedForEverAndRelabelledNowAndThen) {
  health_.Fail(now_);
  int relabels = 0;
  for (int i = 0; i < 1000; ++i) {
    const Health::Actions actions = Wait();
    ASSERT_TRUE(actions.probe);
    ASSERT_GE(health_.deadline() - now_, kTimeout);
    ASSERT_LE(health_.deadline() - now_, 1ms);
    relabels += actions.relabel ? 1 : 0;
  }
  EXPECT_GT(relabels, 5);
  EXPECT_LT(relabels, 100);
  health_.ProbeAtOnce();
  EXPECT_LE(health_.deadline(), now_);
}

TEST_F(HealthTest, EachMistakenVerdictDelaysTheNextUntilDataArrives) {
  const Duration first = GoDown();
  Echo(now_);
  EXPECT_GT(GoDown(), first);
  Echo(now_);
  health_.OnArrival(false, now_, kTimeout);
  EXPECT_EQ(GoDown(), first);
}

class ClockDriftTest : public ::testing::Test {
 protected:
  // A report comes every 100 us. `delay(elapsed)` is in nanoseconds.
  void ReportForASecond(uint32_t path, const std::function<int64_t(Duration)>& delay) {
    for (Duration elapsed{}; elapsed < 1000ms; elapsed += 100us, now_ += 100us) {
      drift_.OnReport(path, static_cast<uint32_t>(delay(elapsed)), now_);
    }
  }

  ClockDrift drift_;
  Time now_;
};

TEST_F(ClockDriftTest, FollowsDriftEitherWayThroughJitterAndTheWrap) {
  for (const int64_t ppm : {-200, 0, 200}) {
    Random random(1);
    drift_ = ClockDrift();
    ReportForASecond(0, [&](Duration elapsed) {
      const int64_t queue = random.Chance(0.5) ? random.Next32() % 50'000 : 0;
      return (elapsed.count() - 500'000'000) * ppm / 1'000'000 + queue;
    });
    EXPECT_NEAR(static_cast<double>(drift_.correction().count()), static_cast<double>(ppm) * 1000,
                3000);
  }
}

TEST_F(ClockDriftTest, AQueueMovesItNoFasterThanAClockCanDrift) {
  ReportForASecond(0, [](Duration elapsed) { return elapsed < 900ms ? 0 : 1'000'000; });
  EXPECT_LE(drift_.correction(), 30us);
}

TEST_F(ClockDriftTest, ALongerPathIsNotTakenForDrift) {
  ReportForASecond(0, [](Duration) { return 1000; });
  ReportForASecond(1, [](Duration) { return 90'000; });
  EXPECT_EQ(drift_.correction(), 0ns);
}

TEST(QueueGaugeTest, ReadsTheStandingQueueWhateverTheClocksOffset) {
  for (const uint32_t offset : {0U, 0x7fffff00U, 0xffffff00U}) {
    QueueGauge gauge;
    for (const uint32_t delay : {700, 100}) gauge.Add(offset + delay, true);
    EXPECT_EQ(gauge.Read({}, 0ns, 0ns), 0ns);
    for (const uint32_t delay : {9000, 600, 5000}) gauge.Add(offset + delay, true);
    EXPECT_EQ(gauge.Read({}, 0ns, 0ns), 500ns);
    EXPECT_EQ(gauge.Read({}, 0ns, 0ns), std::nullopt);
  }
}

TEST(QueueGaugeTest, ShortDatagramsCountOnlyAloneAndAboveTheSlack) {
  QueueGauge gauge;
  gauge.Add(1000, true);
  gauge.Add(100, false);
  gauge.Read({}, 0ns, 0ns);
  gauge.Add(1400, true);
  gauge.Add(100, false);
  EXPECT_EQ(gauge.Read({}, 0ns, 300ns), 400ns);
  gauge.Add(900, false);
  EXPECT_EQ(gauge.Read({}, 0ns, 300ns), 500ns);
  gauge.Add(200, false);
  EXPECT_EQ(gauge.Read({}, 0ns, 300ns), 0ns);
}

TEST(QueueGaugeTest, DelayThatProvesToBeDistanceIsNoLongerAQueue) {
  QueueGauge gauge;
  gauge.Add(1000, true);
  gauge.Read({}, 0ns, 0ns);
  gauge.Lengthen(4us);
  gauge.Add(5200, true);
  EXPECT_EQ(gauge.Read({}, 0ns, 0ns), 200ns);
}

TEST(QueueGaugeTest, ProbesShowAQueueThatWasThereBeforeTheFirstFullDatagram) {
  QueueGauge gauge;
  gauge.AddProbe(1000);
  gauge.Add(9000, true);
  EXPECT_EQ(gauge.Read(gauge.probes(), 500ns, 0ns), 7500ns);
  gauge.Add(9000, true);
  EXPECT_EQ(gauge.Read(gauge.probes(), Duration::max(), 0ns), 0ns);
}

}  // namespace
}  // namespace mprud
