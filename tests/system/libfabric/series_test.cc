// Posts that follow each other closely, and so leave together.

#include <gtest/gtest.h>

#include <chrono>
#include <string>

#include "frontends/libfabric/batcher.h"
#include "tests/system/libfabric/node.h"

namespace mprud::fabric::testing {
namespace {

class Batching : public ::testing::Test {
 protected:
  // For each post, 'h' if it is held.
  std::string Post(int count, fi_addr_t to = 0, size_t bytes = 100, int gap_us = 1) {
    std::string fates;
    for (int i = 0; i < count; ++i) {
      now += std::chrono::microseconds(gap_us);
      const bool is_in_series = batcher.IsInSeries(to);
      fates += is_in_series && batcher.Holds(bytes, now) ? 'h' : '.';
      if (is_in_series && fates.back() == '.') batcher.OnLeft(now);
    }
    return fates;
  }

  Batcher batcher;
  Batcher::Time now = Batcher::Time(std::chrono::seconds(1));
};

TEST_F(Batching, HoldsOnlyWhatFollowsSeveralForOnePeer) {
  EXPECT_EQ(Post(6), "....hh");
  EXPECT_EQ(Post(5, 1), "....h");
  batcher.EndSeries();
  EXPECT_EQ(Post(5, 1), "....h");
}

TEST_F(Batching, HoldsNothingOfASlowSeries) { EXPECT_EQ(Post(8, 0, 100, 6), "........"); }

TEST_F(Batching, HoldsLessThanABundle) {
  EXPECT_EQ(Post(12, 0, 15'000), "....hhh.hhh.");
  EXPECT_EQ(Post(8, 1, 40'000), "........");
}

TEST(Series, ArrivesThoughItsProgramCallsNoMore) {
  Node a;
  Node b;
  const fi_addr_t to_b = a.Meet(b);
  for (const int count : {1, 5, 6, 100}) {
    for (int i = 0; i < count; ++i) {
      a.Post([&] { return fi_tinject(a.ep, &i, sizeof i, to_b, 1); });
    }
    for (int i = 0; i < count; ++i) {
      int got = -1;
      ASSERT_EQ(fi_trecv(b.ep, &got, sizeof got, nullptr, FI_ADDR_UNSPEC, 1, 0, nullptr), 0);
      ASSERT_EQ(b.Next().err, 0);
      ASSERT_EQ(got, i);
    }
  }
}

// Without RMA, credit and acknowledgements wait for an answer that never comes.
TEST(Series, GoesOnThoughItsReceiverCallsNoMore) {
  const Adjust without_rma = [](fi_info& hints) { hints.caps = FI_TAGGED; };
  Node a(without_rma);
  Node b(without_rma);
  const fi_addr_t to_b = a.Meet(b);
  const std::string bytes = Pattern(4096);
  std::string buffer(bytes.size(), 0);
  for (int i = 0; i < 300; ++i) {
    a.Post([&] { return fi_tinject(a.ep, bytes.data(), bytes.size(), to_b, 1); });
    if (i > 30) continue;  // This one has made credit due.
    b.Receive(buffer, 1);
    ASSERT_EQ(b.Next().err, 0);
  }
  a.Send(to_b, bytes, 1);
  EXPECT_EQ(a.Next().err, 0);
}

}  // namespace
}  // namespace mprud::fabric::testing
