// The parts that say when: pacing, sharing a port, finding a rate from a burst, probation and slow
// calls.

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/units.h"
#include "core/congestion/pacer.h"
#include "core/congestion/train.h"
#include "core/path/probation.h"
#include "core/path/reply_choice.h"
#include "core/transport/queues/slow_calls.h"
#include "core/transport/send/rota.h"

namespace mprud {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kDatagram = 4000;

class PacerTest : public ::testing::Test {
 protected:
  static constexpr uint32_t kWindow = 10'000;  // Datagrams.
  static constexpr Duration kRoundTrip = 1ms;

  PacerTest() { pacer_.Set(double{kWindow} * kDatagram, kRoundTrip); }

  // Sends all that may leave, and returns how many datagrams that was.
  uint32_t Turn() {
    uint32_t sent = 0;
    for (; pacer_.Room(in_flight_, now_) > 0; ++sent, in_flight_ += kDatagram) {
      pacer_.OnSent(kDatagram, in_flight_, now_);
    }
    next_ = pacer_.EndTurn(true, now_);
    return sent;
  }

  Pacer pacer_{kDatagram};
  uint64_t in_flight_ = 0;
  Time now_{1s};
  Time next_;
};

TEST_F(PacerTest, AWindowLeavesInALittleUnderARoundTripInSmallBursts) {
  const Time start = now_;
  uint32_t sent = Turn();
  EXPECT_GE(sent, 64U) << "a short message is not held up";
  while (sent < kWindow) {
    ASSERT_GT(next_, now_);
    now_ = next_;
    const uint32_t burst = Turn();
    ASSERT_LE(burst, 16U);
    sent += burst;
  }
  EXPECT_GT(now_ - start, kRoundTrip * 85 / 100);
  EXPECT_LT(now_ - start, kRoundTrip * 95 / 100);
}

TEST_F(PacerTest, ALateCallerCatchesUpByAQuarterOfARoundTripAtMost) {
  Turn();
  now_ += 100us;
  EXPECT_NEAR(Turn(), kWindow * 0.11, 40);
  now_ += 5 * kRoundTrip;
  EXPECT_NEAR(Turn(), kWindow * 0.275, 60);
}

TEST_F(PacerTest, TimeInWhichTheWindowWasFullEarnsNoBurst) {
  Turn();
  EXPECT_EQ(pacer_.EndTurn(false, now_), kNever);
  now_ += 500us;
  EXPECT_LE(Turn(), 32U);
}

// A report for every four datagrams, which arrive 100 ns apart.
std::optional<double> RateOfBurst(Train& train, uint32_t& stamp, uint64_t& arrived,
                                  uint32_t datagrams) {
  std::optional<double> rate;
  for (uint32_t count = 0; count < datagrams && !rate; count += 4) {
    rate = train.OnReport(stamp += 400, arrived += uint64_t{4} * kDatagram, kDatagram, 1ms);
  }
  return rate;
}

// The part of a millisecond for which the port sends, if `busy` of three members always have more,
// and the loop comes round only so often. The port is `haste` times as fast as it says.
double PortUse(Rota& rota, int busy, Duration period, int haste = 1) {
  constexpr Duration kEach = 80ns;
  std::vector<Time> next(busy, kAtOnce);
  Time free_at{};
  Duration used{};
  for (Time now{}; now < Time{1ms}; now += period) {
    for (Time& due : next) {
      if (now < due) continue;
      rota.OnBacklog(std::max(free_at - now, Duration{}) * haste, now);
      rota.OnServed(kEach, now);
      const Duration length = rota.portion() * kEach;
      due = rota.OnSent(length, kEach, now);
      free_at = std::max(free_at, now) + length / haste;
      used += length / haste;
    }
  }
  return Nanoseconds(used) / Nanoseconds(free_at - Time{});
}

Rota RotaOfThree() {
  Rota rota;
  for (int members = 0; members < 3; ++members) {
    EXPECT_FALSE(rota.is_on());
    rota.Join();
  }
  EXPECT_TRUE(rota.is_on());
  return rota;
}

TEST(RotaTest, PortionsAreAsSmallAsKeepsThePortBusy) {
  for (const int busy : {1, 3}) {
    for (const Duration period : {20ns, 1000ns, 8000ns}) {
      Rota rota = RotaOfThree();
      EXPECT_GT(PortUse(rota, busy, period), 0.95) << busy << " " << period.count();
      EXPECT_LE(rota.portion(), 4 + 10 * period / 80ns);
    }
  }
}

TEST(RotaTest, APortThatIsFasterThanItSaysIsNotHeldToThat) {
  Rota rota = RotaOfThree();
  EXPECT_GT(PortUse(rota, 3, 100ns, 2), 0.9);
}

TEST(RotaTest, TheSegmentsOfOthersDoNotSqueezeAMemberOut) {
  Rota rota = RotaOfThree();
  rota.OnSent(100us, 80ns, Time{});
  EXPECT_LT(rota.OnSent(160ns, 80ns, Time{}), Time{2us});
}

TEST(RotaTest, TheNextCrowdBeginsWithSmallPortions) {
  Rota rota = RotaOfThree();
  PortUse(rota, 1, 8us);
  ASSERT_GT(rota.portion(), 50);
  rota.Leave();
  EXPECT_EQ(rota.portion(), Rota::kLeastPortion);
}

TEST(ReplyChoiceTest, OnlyAPathThatMostSparesBeatIsLeftAndForOneOfThose) {
  constexpr uint32_t kOffset = UINT32_MAX - 5000;  // Of the peer's clock.
  for (const uint32_t usual : {4000, 13'000}) {
    ReplyChoice choice;
    std::optional<uint32_t> better;
    for (uint32_t path = 0; path < 64 && !better; ++path) {
      choice.OnSpare(path, kOffset + (path % 4 == 0 ? 13'000 : 1000));
      better = choice.OnUsual(kOffset + usual, 4us);
    }
    EXPECT_EQ(better.has_value(), usual > 4000);
    EXPECT_NE(better.value_or(1) % 4, 0);
  }
}

TEST(TrainTest, GivesTheRateOfTheFirstBurstOnlyWhateverThePeersClock) {
  for (uint32_t stamp : {0U, 0xffff'ff00U}) {
    Train train;
    uint64_t arrived = 0;
    EXPECT_EQ(RateOfBurst(train, stamp, arrived, 64), 40.0);
    EXPECT_EQ(RateOfBurst(train, stamp, arrived, 64), 40.0);
    stamp += 990'000;
    EXPECT_EQ(RateOfBurst(train, stamp, arrived, 64), std::nullopt);
  }
}

TEST(TrainTest, ThePauseBetweenTwoShortBurstsDoesNotCount) {
  Train train;
  uint32_t stamp = 0;
  uint64_t arrived = 0;
  EXPECT_EQ(RateOfBurst(train, stamp, arrived, 16), std::nullopt);
  stamp += 990'000;
  EXPECT_EQ(RateOfBurst(train, stamp, arrived, 32), 40.0);
}

TEST(TrainTest, ABurstWithALossSaysNothing) {
  Train train;
  uint32_t stamp = 0;
  uint64_t arrived = 0;
  train.OnLoss();
  EXPECT_EQ(RateOfBurst(train, stamp, arrived, 64), std::nullopt);
}

class ProbationTest : public ::testing::Test {
 protected:
  static constexpr Duration kRoundTrip = 10us;

  // Loses two in a row, and waits until the path may be used again.
  Duration Term() {
    EXPECT_FALSE(probation_.OnLoss(kRoundTrip, now_));
    EXPECT_TRUE(probation_.OnLoss(kRoundTrip, now_));
    const Time start = now_;
    while (probation_.holds(now_)) now_ += kRoundTrip;
    return now_ - start;
  }

  Probation probation_;
  Time now_{10s};
};

TEST_F(ProbationTest, LossesWithArrivalsBetweenThemDoNotCount) {
  for (int i = 0; i < 100; ++i) {
    EXPECT_FALSE(probation_.OnLoss(kRoundTrip, now_));
    probation_.OnArrival();
  }
  EXPECT_FALSE(probation_.holds(now_));
}

TEST_F(ProbationTest, TermsGrowToALimitAndAreForgotten) {
  EXPECT_EQ(Term(), 640us);
  EXPECT_EQ(Term(), 2560us);
  for (int i = 0; i < 6; ++i) Term();
  EXPECT_EQ(Term(), 250ms);
  now_ += 3s;
  EXPECT_EQ(Term(), 640us);
}

// Asks every microsecond, and returns the part of the time that went into calls.
double PartInCalls(SlowCalls& calls, Duration length) {
  Duration spent{};
  Time now{1s};
  for (const Time end = now + 100ms; now < end; now += 1us) {
    if (!calls.Ask(now)) continue;
    calls.OnCall(now);
    EXPECT_TRUE(calls.is_timing());
    spent += length;
    calls.OnTurn(now += length);
  }
  return Nanoseconds(spent) / Nanoseconds(100ms);
}

TEST(SlowCallsTest, TakeASmallPartOfTheTimeHoweverLongEachIs) {
  for (const Duration length : {10us, 100us, 300us}) {
    SlowCalls calls;
    EXPECT_NEAR(PartInCalls(calls, length), 0.04, 0.005);
    EXPECT_EQ(calls.length(), length);
  }
}

TEST(SlowCallsTest, ABriefNeedNowAndThenIsNotWorthOne) {
  SlowCalls calls;
  for (Time burst{1s}; burst < Time{2s}; burst += 10ms) {
    for (Time now = burst; now < burst + 500us; now += 10us) EXPECT_FALSE(calls.Ask(now));
  }
}

TEST(SlowCallsTest, OneLateTurnAtMostDoublesTheLength) {
  SlowCalls calls;
  PartInCalls(calls, 10us);
  calls.OnCall(Time{5s});
  calls.OnTurn(Time{6s});
  EXPECT_EQ(calls.length(), 20us);
}

}  // namespace
}  // namespace mprud
