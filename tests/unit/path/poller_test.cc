// How probes are kept from filling a slow link.

#include "core/path/poller.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>

#include "core/path/pileup.h"

namespace mprud {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr Time kStart{};

struct Asked {
  uint32_t rounds = 0;
  uint32_t singles = 0;
  IndexSet paths;
};

// In 64 ms without an answer.
Asked AskInVain(uint32_t paths, Duration timeout) {
  Poller poller(paths, 0, seconds(5), {}, kStart);
  poller.OnTimed();
  Asked asked;
  for (Time now = kStart; now < kStart + milliseconds(64);
       now = poller.Deadline(Poller::Need::kReport, timeout)) {
    if (const auto single = poller.TakeSingle(timeout, now)) {
      ++asked.singles;
      asked.paths.Insert(*single);
    } else {
      ++asked.rounds;
      asked.paths |= poller.BeginRound(IndexSet::Below(paths), now);
    }
  }
  return asked;
}

TEST(PollerTest, SingleProbesTakeThePlaceOfMostRoundsWhereALinkMayBeSlow) {
  const Asked asked = AskInVain(64, milliseconds(1));
  EXPECT_EQ(asked.rounds, 9);
  EXPECT_EQ(asked.rounds + asked.singles, 64);
  EXPECT_EQ(asked.paths, IndexSet::Below(64));
}

TEST(PollerTest, RoundsThatAreCheapOrQuickAreNotThinned) {
  EXPECT_EQ(AskInVain(2, milliseconds(1)).singles, 0);
  EXPECT_GE(AskInVain(64, microseconds(10)).rounds, AskInVain(2, microseconds(10)).rounds - 2);
}

TEST(PollerTest, AnInflatedTimeoutDoesNotLetThePeerTimeOutUnasked) {
  const Poller poller(4, 0, seconds(1), {}, kStart);
  for (const Poller::Need need : {Poller::Need::kPeer, Poller::Need::kReport}) {
    EXPECT_EQ(poller.Deadline(need, seconds(4)), kStart + milliseconds(250));
  }
}

class PileupTest : public testing::Test {
 protected:
  // Times are in milliseconds, and the timeout is one.
  void Echo(int sent, int now) {
    pileup_.OnEcho(kStart + milliseconds(sent), milliseconds(1), milliseconds(100),
                   kStart + milliseconds(now));
  }
  bool IsPausedAt(int now) const { return pileup_.pause_end() > kStart + milliseconds(now); }

 private:
  Pileup pileup_;
};

TEST_F(PileupTest, LateAnswersThatTrickleInPauseProbesUntilATimelyOne) {
  Echo(0, 10);
  Echo(1, 50);
  EXPECT_TRUE(IsPausedAt(59));
  EXPECT_FALSE(IsPausedAt(60));
  Echo(2, 2000);
  EXPECT_FALSE(IsPausedAt(2100));
  Echo(2001, 2002);
  EXPECT_FALSE(IsPausedAt(2002));
}

TEST_F(PileupTest, TheAnswersOfAPeerThatWasStoppedPauseNothing) {
  for (int sent = 0; sent < 10; ++sent) Echo(sent, 2000);
  EXPECT_FALSE(IsPausedAt(2000));
}

TEST_F(PileupTest, WhatMerelyTookASlowPathPausesNothing) {
  Echo(5, 6);
  Echo(0, 20);
  Echo(5, 30);
  Echo(5, 70);
  EXPECT_FALSE(IsPausedAt(70));
}

}  // namespace
}  // namespace mprud
