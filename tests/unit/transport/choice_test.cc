// Which of a peer's alternative addresses is asked, and for how long.

#include "core/transport/connection/choice.h"

#include <gtest/gtest.h>

#include <chrono>
#include <vector>

namespace mprud::test {
namespace {

class ChoiceTest : public testing::Test {
 protected:
  static constexpr Duration kCadence = std::chrono::seconds(4);

  static verbs::Address At(uint32_t index) { return {verbs::GidFromIpv4(index + 1), 7000}; }

  Choice choice{std::vector<Contact>{{At(0)}, {At(1)}, {At(2)}}};
};

TEST_F(ChoiceTest, TheBestHasAHeadStartAndThenAllTakeTurns) {
  EXPECT_EQ(choice.Next({}), At(0));
  EXPECT_EQ(choice.Next(std::chrono::milliseconds(1)), At(0));
  for (const uint32_t index : {1, 2, 0, 1}) EXPECT_EQ(choice.Next(kCadence), At(index));
}

TEST_F(ChoiceTest, OneThatRefusedIsAskedNoMore) {
  choice.OnRefused(At(7), Time{});
  EXPECT_EQ(choice.refused_at(), kNever);
  choice.OnRefused(At(0), Time{});
  for (const uint32_t index : {1, 2, 1}) EXPECT_EQ(choice.Next({}), At(index));
}

TEST_F(ChoiceTest, TheLessIsLeftToHopeForTheShorterItWaits) {
  choice.OnRefused(At(1), Time{});
  EXPECT_EQ(choice.Grace(kCadence), std::chrono::seconds(24));
  choice.OnRefused(At(0), Time{kCadence});
  EXPECT_EQ(choice.Grace(kCadence), std::chrono::seconds(1));
  choice.OnUnsent(At(2));
  EXPECT_EQ(choice.Grace(kCadence), Duration{});
  EXPECT_EQ(choice.refused_at(), Time{});
}

}  // namespace
}  // namespace mprud::test
