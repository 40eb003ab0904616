// Messages that wait: for a pool's receive, or for a range that another operation has claimed.

#include <array>
#include <cstdlib>
#include <deque>
#include <new>

#include "core/transport/receive/matcher.h"
#include "core/transport/receive/responder.h"
#include "core/transport/receive/stall.h"
#include "tests/support/half.h"

namespace {

size_t allocations = 0;

}  // namespace

#ifndef __clang_analyzer__  // It would take what `new` returns for a leak of malloc().
// NOLINTBEGIN(*-no-malloc)
void* operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
// NOLINTEND(*-no-malloc)
#endif

namespace mprud::test {
namespace {

TEST(MatcherTest, ConnectionsWaitInLineForAPoolAndThatAllocatesNothing) {
  Operations operations(1, 1);
  ReceivePool pool;
  std::deque<ReceiveQueue> own(1000);
  std::deque<Matcher> matchers;
  for (uint32_t i = 0; i < own.size(); ++i) {
    matchers.emplace_back(operations, ConnectionId{i, 1}, own[i], &pool);
  }
  const size_t before = allocations;
  ASSERT_GT(before, 0);
  for (int tries = 0; tries < 2; ++tries) {
    for (Matcher& matcher : matchers) EXPECT_EQ(matcher.Take(), nullptr);
  }
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(pool.starved.size(), own.size());

  matchers.pop_front();
  ASSERT_EQ(pool.starved.front().id.index, 1);
  Operation* receive = operations.posted.Take();
  EXPECT_TRUE(matchers.front().OnTurn(receive));
  EXPECT_EQ(matchers.front().Take(), receive);
  EXPECT_EQ(pool.starved.front().id.index, 2);
}

class ResponderTest : public HalfTest {
 protected:
  static constexpr uint64_t kKey = 9;

  ResponderTest() {
    shared_->receiving.regions.exposures[kKey] = {
        region_.region, kKey, 1000, Exposure::kRead | Exposure::kWrite, false, region_.bytes};
  }

  Operation* Write(uint64_t address, uint8_t flags = 0, wire::Whole whole = {}) {
    return responder_.Admit(
        {{wire::Verb::kWrite, flags, 8}, 0, {kKey, address}, whole, word_.data()}, 8);
  }

  Bytes word_ = Pattern(8, 1);
  Part region_ = Register(Bytes(64));
  ReceiveQueue receives_;
  Matcher matcher_{shared_->operations, routes_.local(), receives_, nullptr};
  Responder responder_{
      {shared_->operations.served, shared_->receiving.regions, shared_->copier}, ties_, matcher_};
};

TEST_F(ResponderTest, AWriteWaitsForAnOlderOneThatOverlapsItAndLandsOnlyWhenExecuted) {
  Operation* first = Write(1000);
  Operation* overlapping = Write(1004);
  EXPECT_TRUE(Write(1012)->claim.is_granted);
  EXPECT_FALSE(overlapping->claim.is_granted);
  EXPECT_TRUE(std::ranges::equal(region_.bytes, Bytes(64)));
  responder_.Execute(first);
  EXPECT_TRUE(overlapping->claim.is_granted);
  EXPECT_TRUE(std::ranges::equal(region_.bytes.first(8), word_));
}

TEST_F(ResponderTest, AnImmediateWaitsForAReceiveAndThatAllocatesNothing) {
  const size_t before = allocations;
  EXPECT_EQ(Write(1000, wire::Record::kImmediate), nullptr);
  EXPECT_EQ(Write(1000, wire::Record::kImmediate), nullptr);
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(shared_->receiving.regions.notifying.size(), 1);
  EXPECT_TRUE(responder_.is_quiet());
}

TEST_F(ResponderTest, APartIsRefusedForTheWholeRangeOrForAnEarlierPart) {
  constexpr uint8_t kNotLast = wire::Record::kPart | wire::Record::kMore;
  EXPECT_EQ(Write(1000, kNotLast, {1000, 65})->event.code, Code::kOutOfRange);
  EXPECT_EQ(Write(1008, wire::Record::kPart, {1000, 16})->event.code, Code::kOutOfRange);
  EXPECT_EQ(Write(1000, kNotLast, {1000, 64})->event.code, Code::kOk);
  EXPECT_EQ(Write(1060, wire::Record::kPart, {1000, 64})->event.code, Code::kOutOfRange);
}

TEST(StallTest, EachYieldInARowDoublesTheWaitUntilAnOperationEnds) {
  Stall stall;
  const Duration first = stall.Watch({}, Time{}) - Time{};
  stall.OnYield();
  EXPECT_EQ(stall.Watch({.progress = 1}, Time{}) - Time{}, 2 * first);
  EXPECT_EQ(stall.Watch({.progress = 2, .completed = 1}, Time{} + first) - Time{}, 2 * first);
}

}  // namespace
}  // namespace mprud::test
