// What several flows share: the word that atomics count up, and a pool of receives.

#include <gtest/gtest.h>

#include <cstring>

#include "sim/check/counter.h"
#include "sim/check/receive_pool.h"
#include "tests/unit/check/fixture.h"

namespace mprud::sim {
namespace {

class CounterTest : public CheckTest {
 protected:
  // As the target would. Returns what it found.
  uint64_t Add() {
    uint64_t word = 0;
    std::memcpy(&word, counter_.memory().data(), sizeof(word));
    const uint64_t found = word++;
    std::memcpy(counter_.memory().data(), &word, sizeof(word));
    return found;
  }

  void Succeed(uint64_t found, uint64_t least = 0) {
    counter_.OnPosted();
    counter_.OnSucceeded(0, 0, found, /*has_counted=*/true, least);
  }

  Counter counter_{"h1", findings_};
};

TEST_F(CounterTest, AtomicsThatCountOnceRaiseNothingEvenIfAnAnswerIsLost) {
  Succeed(Add());
  counter_.OnPosted();
  Add();
  Succeed(Add(), /*least=*/1);
  counter_.CheckResting();
  ExpectQuiet();
}

TEST_F(CounterTest, AnAtomicThatTakesEffectTwiceShows) {
  Add();
  Succeed(Add());
  counter_.CheckResting();
  ExpectOnly(Rule::kOrder, "the word of h1 is 2, but only 1 atomics can have counted");
}

TEST_F(CounterTest, TwoThatFindTheSameValueShow) {
  Succeed(Add());
  Succeed(0);
  ExpectOnly(Rule::kContent, "as another that counted did");
}

TEST_F(CounterTest, OneThatSucceedsWithoutEffectShows) {
  Succeed(0);
  ExpectOnly(Rule::kContent, "which the word has not passed");
}

class ReceivePoolTest : public CheckTest {
 protected:
  static constexpr uint64_t kRoom = uint64_t{2} * kSize;

  ReceivePoolTest() { Carry(Send(0), buffer_.first(kSize)); }

  void Take() {
    flow_->CompleteShared(0, true, kSize, pool_, 1);
    flow_->CompleteSend(0, true);
  }

  ReceivePool pool_{2, kRoom, memory_->Take(ReceivePool::BytesNeeded(2, kRoom)), to_.watch,
                    findings_};
  Bytes buffer_ = pool_.BufferAt(1);
};

TEST_F(ReceivePoolTest, AMessageInASharedReceiveIsDeliveredInPlace) {
  Take();
  ExpectQuiet();
  EXPECT_EQ(flow_->bytes().in_place, kSize);
}

TEST_F(ReceivePoolTest, AStrayByteBehindTheMessageShows) {
  buffer_[kSize + 5] = ~kPoison;
  Take();
  ExpectOnly(Rule::kBounds, "outside the 1000 bytes of its message");
}

TEST_F(ReceivePoolTest, AWrongByteInTheMessageShows) {
  buffer_[7] ^= std::byte{1};
  Take();
  ExpectOnly(Rule::kContent, "flow 0, message 0");
}

TEST_F(ReceivePoolTest, ASlotThatIsStillPostedIntoItShows) {
  PostSlot(scratch_, buffer_.last(10));
  Take();
  ExpectOnly(Rule::kOwnership, "with a receive still posted into it");
}

}  // namespace
}  // namespace mprud::sim
