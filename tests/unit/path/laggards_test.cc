#include "core/path/laggards.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>

namespace mprud {
namespace {

constexpr uint32_t kQuick = 0;
constexpr uint32_t kThin = 1;

// Times are in microseconds.
Time At(int64_t time) { return Time{} + std::chrono::microseconds(time); }

class LaggardsTest : public testing::Test {
 protected:
  // Both paths send, and the quick one is done 100 us later.
  void Send(int64_t time, uint32_t quick_bytes = 131072, uint32_t thin_bytes = 65536) {
    sent_ = time;
    laggards_.OnSent(kQuick, quick_bytes);
    laggards_.OnSent(kThin, thin_bytes);
    EXPECT_FALSE(laggards_.OnArrival(kQuick, At(time), {}, At(time + 100)));
  }
  bool Arrive(int64_t after, IndexSet idle = IndexSet::Of(kQuick)) {
    return laggards_.OnArrival(kThin, At(sent_), idle, At(sent_ + after));
  }
  bool Rests(int64_t time) const { return laggards_.Resting(At(time)) == IndexSet::Of(kThin); }

 private:
  Laggards laggards_{2, std::chrono::milliseconds(4)};
  int64_t sent_ = 0;
};

TEST_F(LaggardsTest, APathThatKeepsAnotherIdleRestsForLongerEachTime) {
  Send(0);
  EXPECT_FALSE(Arrive(600));
  EXPECT_FALSE(Arrive(1100));
  EXPECT_TRUE(Arrive(1600));
  EXPECT_TRUE(Rests(13'500));
  EXPECT_FALSE(Rests(13'600));
  Send(20'000);
  EXPECT_FALSE(Arrive(600));
  EXPECT_TRUE(Arrive(800));
  EXPECT_TRUE(Rests(116'700));
  EXPECT_FALSE(Rests(116'800));
}

TEST_F(LaggardsTest, OneThatHasCarriedMuchSinceBeginsWithAShortRestAgain) {
  for (const int64_t start : {0, 100'000}) {
    Send(start, 128 << 20, 16 << 20);
    EXPECT_FALSE(Arrive(600));
    EXPECT_TRUE(Arrive(1600));
    EXPECT_FALSE(Rests(start + 13'600));
  }
}

TEST_F(LaggardsTest, DatagramsThatAStoppedProcessHeldUpAreNoFault) {
  Send(0);
  EXPECT_FALSE(Arrive(50'000));
  EXPECT_FALSE(Arrive(50'020));
}

TEST_F(LaggardsTest, ALongPathIsNoFaultWhileTheOthersHaveWork) {
  Send(0);
  EXPECT_FALSE(Arrive(5000, {}));
  EXPECT_FALSE(Arrive(9000, {}));
}

TEST_F(LaggardsTest, AnIdlePathThatHasCarriedAboutAsMuchAccusesNoOther) {
  Send(0, 100'000);
  EXPECT_FALSE(Arrive(5000));
  EXPECT_FALSE(Arrive(9000));
}

}  // namespace
}  // namespace mprud
