// The small machines of which a connection is made, each alone.

#include <algorithm>
#include <chrono>
#include <deque>
#include <set>

#include "core/path/poller.h"
#include "core/transport/connection/account.h"
#include "core/transport/connection/choice.h"
#include "core/transport/connection/closer.h"
#include "core/transport/connection/handshake.h"
#include "tests/support/half.h"

namespace mprud::test {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using Step = Closer::Step;

constexpr Time kZero{};
constexpr Closer::Status kDone{false, false, 0, milliseconds(1)};

TEST(AccountTest, PathsThatStandByAreNotSlowButOneThatIsDownIs) {
  const IndexSet standby = IndexSet::Below(8) - IndexSet::Below(4);
  PathSet paths(8, 4096, {.rate = Rate::Gbps(100), .standby = standby});
  EXPECT_FALSE(HasSlowPaths(paths, standby));
  paths.OnPortDown(1, kZero);
  paths.Review(0);
  EXPECT_TRUE(HasSlowPaths(paths, standby));
}

TEST(AttentionTest, ALateTurnMovesOnlyTheDeadlinesThatBeganBeforeIt) {
  Attention attention(seconds(32));
  attention.OnTurn(kNever, kZero);
  attention.OnTurn(kZero + seconds(50), kZero + seconds(50));
  EXPECT_EQ(attention.After(kZero, seconds(60)), kZero + seconds(60)) << "it was only idle";
  attention.OnTurn(kZero + seconds(51), kZero + seconds(151));
  EXPECT_EQ(attention.After(kZero, seconds(60)), kZero + seconds(160));
  EXPECT_EQ(attention.After(kZero + seconds(151), seconds(1)), kZero + seconds(152));
}

class CloserTest : public testing::Test {
 protected:
  CloserTest() { closer_.Begin(); }

  Attention attention_{seconds(1)};
  Closer closer_{attention_, seconds(1)};
};

TEST_F(CloserTest, SaysCloseOnceItsSendsAreOverAndEndsWhenThatIsConfirmed) {
  EXPECT_EQ(closer_.Next({true, true, 0, milliseconds(1)}, kZero), Step::kWait);
  EXPECT_EQ(closer_.Next(kDone, kZero), Step::kSay);
  EXPECT_EQ(closer_.Next(kDone, kZero), Step::kWait);
  EXPECT_EQ(closer_.Next(kDone, closer_.deadline()), Step::kSay);
  closer_.OnClose({.heard_close = 1});
  EXPECT_EQ(closer_.Next(kDone, kZero + milliseconds(2)), Step::kSayLast);
}

TEST_F(CloserTest, DoesWithoutTheLastConfirmationAfterAFewTries) {
  closer_.OnClose({});
  int tries = 0;
  Step step = closer_.Next(kDone, kZero);
  for (; step == Step::kSay; ++tries) step = closer_.Next(kDone, closer_.deadline());
  EXPECT_EQ(step, Step::kSayLast);
  EXPECT_EQ(tries, 9);
}

TEST_F(CloserTest, GivesUpOnlyWhenNothingHasMovedForItsLinger) {
  EXPECT_EQ(closer_.Next({true, true, 0}, kZero), Step::kWait);
  EXPECT_EQ(closer_.Next({true, true, 1}, kZero + seconds(1)), Step::kWait);
  EXPECT_EQ(closer_.Next({true, true, 1}, kZero + seconds(2)), Step::kGiveUp);
}

TEST_F(CloserTest, LingersForSeveralRepairsWhereThoseAreSlow) {
  const Closer::Status slow{true, true, 0, milliseconds(500)};
  EXPECT_EQ(closer_.Next(slow, kZero), Step::kWait);
  EXPECT_EQ(closer_.Next(slow, kZero + seconds(7)), Step::kWait);
  EXPECT_EQ(closer_.deadline(), kZero + seconds(8));
  EXPECT_EQ(closer_.Next(slow, kZero + seconds(8)), Step::kGiveUp);
}

TEST(PollerTest, ReportsThatMoveNothingDoNotPutOffTheNextRoundForEver) {
  constexpr Duration kTimeout = milliseconds(1);
  Poller poller(4, 0, seconds(5), {}, kZero);
  Time now = kZero;
  while (now < std::min(poller.Deadline(Poller::Need::kReport, kTimeout), kZero + seconds(1))) {
    poller.OnReport(0, now += kTimeout / 2, kTimeout);
  }
  EXPECT_LE(now, kZero + 5 * kTimeout);
}

TEST(ChoiceOfAddressTest, TheBestHasAHeadStartAndOneThatRefusesIsLeftOut) {
  const std::vector<Contact> offered{{{Place{1}.gid()}}, {{Place{2}.gid()}}, {{Place{3}.gid()}}};
  Choice choice(offered);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(choice.Next({}) == offered[0].address);
  choice.OnRefused(offered[1].address, kZero);
  std::set<uint32_t> tried;
  for (int i = 0; i < 4; ++i) tried.insert(Place::Of(choice.Next({}).gid).host);
  EXPECT_EQ(tried, (std::set<uint32_t>{1, 3}));
  EXPECT_GT(choice.Grace(seconds(1)), Duration{});
  choice.OnRefused(offered[0].address, kZero);
  choice.OnUnsent(offered[2].address);
  EXPECT_EQ(choice.Grace(seconds(1)), Duration{});
}

TEST(SeatTest, ThoseThatFindNoSeatGetOneInOrderAndHoldUpNoOtherPeer) {
  Peers peers;
  std::deque<Seat> seats;
  uint32_t first_waiting = 0;
  while (seats.emplace_back(peers, first_waiting, Contact{}, 0).Take(false)) ++first_waiting;
  EXPECT_EQ(first_waiting, 64);
  EXPECT_FALSE(seats.emplace_back(peers, 65, Contact{}, 0).Take(false));
  EXPECT_FALSE(seats.emplace_back(peers, 66, Contact{}, 0).Take(true));
  EXPECT_TRUE(seats.emplace_back(peers, 67, Contact{.shared_queue = 1}, 0).Take(false));
  seats[62].Settle();
  seats[63].Leave();
  EXPECT_EQ(peers.woken(), (std::vector<uint32_t>{66, 64}));
}

class HandshakeTest : public HalfTest {
 protected:
  static constexpr Duration kCadence = seconds(5);

  Handshake handshake_;
};

TEST_F(HandshakeTest, ARequestIsRepeatedOverAllPathsAndEverMoreSeldom) {
  handshake_.Request({{kFirst, kMtu}, kPaths, {peer_}}, 1, {kMtu, {peer_}});
  std::set<uint32_t> paths;
  std::vector<Duration> waits;
  for (int round = 0; round < 40; ++round) {
    const Time next = handshake_.Repeat(routes_, 1, kCadence, std::chrono::minutes(10), now_);
    waits.push_back(next - now_);
    for (const Packet& packet : Only(Kind::kConnect, TakeSent())) {
      paths.insert(packet.header().path);
    }
    now_ = std::max(now_, next);
  }
  EXPECT_EQ(paths.size(), kPaths);
  EXPECT_TRUE(std::ranges::is_sorted(waits));
  EXPECT_EQ(waits.back(), kCadence / 64);
}

TEST_F(HandshakeTest, EachRoundIsAnsweredOnceHoweverManyPathsItCameBy) {
  const Bytes offer = wire::EncodeOffer({{kFirst, kMtu}, kPaths, {peer_}});
  handshake_.SetAnswer(wire::Type::kReject, {wire::BytesOf(wire::Reject{})});
  const auto answers_to = [&](uint8_t round, uint32_t path) {
    EXPECT_TRUE(handshake_.OnConnect(
        {.offer_bytes = static_cast<uint16_t>(offer.size()), .round = round}, offer, path));
    handshake_.AnswerIfAsked(routes_, kCadence, now_);
    return Only(Kind::kReject, TakeSent()).size();
  };
  EXPECT_EQ(answers_to(0, 1), 1);
  EXPECT_EQ(answers_to(0, 0), 0);
  EXPECT_EQ(answers_to(1, 0), kPaths);
}

}  // namespace
}  // namespace mprud::test
