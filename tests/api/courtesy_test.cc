// When a loop with MPRUD_YIELD_WHEN_IDLE offers its core, on a clock of the test's own.

#include "frontends/c/courtesy.h"

#include <gtest/gtest.h>

#include <chrono>

namespace mprud::library {
namespace {

class Yielding : public ::testing::Test {
 protected:
  void Turn(int after_us, bool had_events) {
    now += std::chrono::microseconds(after_us);
    courtesy.OnTurn(now, had_events);
  }

  void WaitBriefly(int times) {
    for (int i = 0; i < times; ++i) {
      Turn(1, false);
      Turn(1, true);
    }
  }

  // From an event to the first offer.
  int SpinMicroseconds() {
    int spun = 0;
    for (; !courtesy.Offers(); ++spun) Turn(1, false);
    return spun;
  }

  Courtesy courtesy;
  Time now;
};

TEST_F(Yielding, WaitsThatKeepTheCoreEarnPatienceUpToALimit) {
  WaitBriefly(10);
  EXPECT_EQ(SpinMicroseconds(), 60);
  WaitBriefly(1000);
  EXPECT_EQ(SpinMicroseconds(), 1000);
}

TEST_F(Yielding, EventsThatNeedNoWaitEarnNone) {
  for (int i = 0; i < 100; ++i) Turn(1, true);
  EXPECT_EQ(SpinMicroseconds(), 20);
}

TEST_F(Yielding, APeerThatSharesTheCoreGetsItSoonEachTime) {
  WaitBriefly(1000);
  SpinMicroseconds();
  for (int i = 0; i < 10; ++i) {
    Turn(30, true);
    EXPECT_EQ(SpinMicroseconds(), 20);
  }
}

}  // namespace
}  // namespace mprud::library
