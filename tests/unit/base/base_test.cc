// The core's containers, most of them against a standard one under seeded random use.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <set>
#include <vector>

#include "core/base/fifo.h"
#include "core/base/index_set.h"
#include "core/base/pool.h"
#include "core/base/random.h"
#include "core/base/ring.h"
#include "core/base/ring_bitmap.h"
#include "core/base/sequence.h"
#include "core/base/sequence_set.h"
#include "core/base/timer_heap.h"
#include "core/base/timers.h"

namespace mprud {
namespace {

using ::testing::ElementsAre;

constexpr int kSteps = 20'000;
constexpr ChunkNumber kNearWrap = ChunkNumber::First(0xffffff00);

struct Item {
  Item* next;
};

int64_t UpTo(Random& random, int64_t most) { return static_cast<int64_t>(random.Below(most + 1)); }

// Returns how many members it erased.
int64_t EraseRange(std::set<ChunkNumber>& model, ChunkNumber from, ChunkNumber to) {
  return static_cast<int64_t>(
      std::erase_if(model, [&](ChunkNumber n) { return n >= from && n < to; }));
}

TEST(SequenceTest, ANumberFromTheWireMeansTheNearestOnEitherSideOfTheWrap) {
  for (const uint32_t wire : {0U, 1U, 0x7fffffffU, 0x80000000U, 0xffffffffU}) {
    const ChunkNumber known = ChunkNumber::First(wire);
    EXPECT_EQ(known.wire(), wire);
    for (const int64_t distance : {INT32_MIN, -1, 0, 1, INT32_MAX}) {
      const ChunkNumber other = known.Nearest((known + distance).wire());
      EXPECT_EQ(other - known, distance);
      EXPECT_EQ(other < known, distance < 0);
    }
  }
}

TEST(SequenceTest, TheWireLosesNothingOverManyLaps) {
  Random random(5);
  ChunkNumber known = ChunkNumber::First(random.Next32());
  for (int step = 0; step < kSteps; ++step) {
    const int64_t distance = static_cast<int32_t>(random.Next32()) >> random.Below(32);
    const ChunkNumber other = known + distance;
    ASSERT_EQ(known.Nearest(other.wire()), other);
    ASSERT_EQ(other - known, distance);
    ASSERT_EQ(other - distance, known);
    ASSERT_EQ(other <=> known, distance <=> 0);
    known = std::max(known, other);
  }
  EXPECT_GT(known.value() >> 32, 100);
}

TEST(RingBitmapTest, AgreesWithASetAsTheWindowSlides) {
  using Bitmap = RingBitmap<ChunkNumber, 256>;
  Random random(1);
  Bitmap bitmap;
  std::set<ChunkNumber> model;
  ChunkNumber base = kNearWrap;
  for (int step = 0; step < kSteps; ++step) {
    const ChunkNumber from = base + UpTo(random, Bitmap::kSpan - 1);
    const ChunkNumber to = from + UpTo(random, base + Bitmap::kSpan - from);
    ChunkNumber set = from;
    while (set < to && !model.contains(set)) ++set;
    ChunkNumber clear = from;
    while (clear < to && model.contains(clear)) ++clear;
    ASSERT_EQ(bitmap.FindSet(from, to), set);
    ASSERT_EQ(bitmap.FindClear(from, to), clear);
    ASSERT_EQ(bitmap.Test(from), model.contains(from));

    switch (random.Below(5)) {
      case 0:
        bitmap.Set(from);
        model.insert(from);
        break;
      case 1:
        bitmap.Clear(from);
        model.erase(from);
        break;
      case 2:
        bitmap.SetRange(from, to);
        for (ChunkNumber n = from; n < to; ++n) model.insert(n);
        break;
      case 3:
        ASSERT_EQ(bitmap.TakeRange(from, to), EraseRange(model, from, to));
        break;
      default:
        bitmap.ClearRange(base, from);
        EraseRange(model, base, from);
        base = from;
    }
  }
}

TEST(SequenceSetTest, AgreesWithASetOverManyLaps) {
  using Set = SequenceSet<ChunkNumber, 512, 128>;
  Random random(2);
  Set set(kNearWrap);
  std::vector<bool> model;  // From kNearWrap on.
  const auto has = [&](ChunkNumber n) { return n < kNearWrap || model[n - kNearWrap]; };
  const auto add = [&](ChunkNumber n) {
    if (has(n)) return 0;
    model[n - kNearWrap] = true;
    return 1;
  };
  for (int step = 0; step < kSteps; ++step) {
    model.resize(set.limit() - kNearWrap);
    const ChunkNumber n = set.base() + UpTo(random, Set::kSpan + 63) - 64;
    ASSERT_EQ(set.Contains(n), has(n));
    int64_t added = 0;
    if (const uint64_t choice = random.Below(10); choice == 0) {
      for (ChunkNumber below = set.base(); below < n; ++below) added += add(below);
      ASSERT_EQ(set.InsertBelow(n), added);
    } else if (choice < 4) {
      const ChunkNumber start = Set::Bitmap::WordStart(n);
      const ChunkNumber end = set.base() + UpTo(random, Set::kSpan);
      const uint64_t members = random.Next();
      for (int bit = 0; bit < 64 && start + bit < end; ++bit) {
        if ((members >> bit & 1) != 0) added += add(start + bit);
      }
      ASSERT_EQ(set.InsertWord(start, members, end), added);
    } else if (choice < 6) {
      ChunkNumber gap = set.base();
      while (gap < set.limit() && has(gap)) ++gap;
      set.Advance();
      ASSERT_EQ(set.base(), gap);
    } else if (add(n) == 1) {
      set.Insert(n);
    }
    ChunkNumber end = kNearWrap + std::ssize(model);
    while (end > set.base() && !has(end - 1)) end = end - 1;
    ASSERT_EQ(set.end(), end);
  }
  EXPECT_GT(set.base() - kNearWrap, 100 * Set::kSpan);
}

TEST(FifoTest, AgreesWithADeque) {
  Random random(3);
  Pool<Item> pool(6);
  Fifo<Item> fifo;
  std::deque<Item*> model;
  for (int step = 0; step < kSteps; ++step) {
    const int64_t place = UpTo(random, std::ssize(model));
    Item* previous = place > 0 ? model[place - 1] : nullptr;
    const uint64_t choice = random.Below(4);
    if (choice == 0 && pool.available() > 0) {
      fifo.Push(model.emplace_back(pool.Take()));
    } else if (choice == 1 && pool.available() > 0) {
      fifo.InsertAfter(previous, *model.insert(model.begin() + place, pool.Take()));
    } else if (choice == 2 && !model.empty()) {
      ASSERT_EQ(fifo.Pop(), model.front());
      pool.Give(model.front());
      model.pop_front();
    } else if (choice == 3 && place < std::ssize(model)) {
      ASSERT_EQ(fifo.RemoveAfter(previous), model[place]);
      pool.Give(model[place]);
      model.erase(model.begin() + place);
    }
    std::deque<Item*> items;
    for (Item* item = fifo.front(); item != nullptr; item = item->next) items.push_back(item);
    ASSERT_EQ(items, model);
    ASSERT_EQ(fifo.back(), model.empty() ? nullptr : model.back());
  }
}

TEST(PoolTest, HandsOutEachItemOnceAndTheLastReturnedFirst) {
  Pool<Item> pool(3);
  const std::array items = {pool.Take(), pool.Take(), pool.Take()};
  for (uint32_t i = 0; i < items.size(); ++i) EXPECT_EQ(pool.IndexOf(items[i]), i);
  EXPECT_EQ(pool.available(), 0);
  pool.Give(items[2]);
  pool.Give(items[0]);
  EXPECT_EQ(pool.in_use(), 1);
  EXPECT_EQ(pool.Take(), items[0]);
  EXPECT_EQ(pool.Take(), items[2]);
}

TEST(RingTest, AgreesWithADequeOverManyLaps) {
  Random random(6);
  Ring<int, 8, 2> ring;
  std::deque<int> model;
  for (int step = 0; step < kSteps; ++step) {
    ASSERT_EQ(ring.size(), model.size());
    ASSERT_EQ(ring.full(), model.size() == 8);
    ASSERT_EQ(ring.empty(), model.empty());
    for (uint32_t i = 0; i < ring.size(); ++i) ASSERT_EQ(ring[i], model[i]);
    if (ring.empty() || (!ring.full() && random.Chance(0.5))) {
      ring.Push(model.emplace_back(step));
    } else {
      ring.Pop();
      model.pop_front();
    }
  }
}

std::vector<uint32_t> Members(IndexSet set) {
  std::vector<uint32_t> members;
  for (const uint32_t index : set) members.push_back(index);
  return members;
}

TEST(IndexSetTest, HoldsBothEndsOfItsRange) {
  IndexSet set = IndexSet::Of(63) | IndexSet::Below(3);
  set.Erase(1);
  set.Insert(32);
  EXPECT_THAT(Members(set), ElementsAre(0, 2, 32, 63));
  EXPECT_THAT(Members(set & IndexSet::Below(33)), ElementsAre(0, 2, 32));
  EXPECT_THAT(Members(set - IndexSet::Below(33)), ElementsAre(63));
  EXPECT_TRUE(set.Contains(63) && !set.Contains(31));
  EXPECT_EQ(IndexSet::Below(64).size(), 64);
  EXPECT_TRUE(IndexSet::Below(0).empty());
}

TEST(IndexSetTest, TurnsGoRound) {
  const IndexSet set = IndexSet::Of(5) | IndexSet::Of(6) | IndexSet::Of(63);
  EXPECT_THAT((std::array{set.After(0), set.After(5), set.After(6), set.After(63)}),
              ElementsAre(5, 6, 63, 5));
  EXPECT_EQ(IndexSet::Of(9).After(9), 9);
}

TEST(TimersTest, AnAlarmThatRingsSoonLeavesALateOneSet) {
  const Time now;
  const Time soon = now + std::chrono::microseconds(5);
  const Time late = now + std::chrono::seconds(1);
  Timers timers;
  timers.MakeRoomFor(2);
  timers.RingBy(0, late, now);
  timers.RingBy(0, soon, now);
  timers.RingBy(1, late + Duration(1), late);  // Soon, by then.
  timers.RingBy(2, now, now);
  timers.RingBy(2, late, now);
  timers.Cancel(2);
  for (const auto& [deadline, id] : {std::pair(soon, 0), {late, 0}, {late + Duration(1), 1}}) {
    EXPECT_EQ(timers.earliest(), deadline);
    EXPECT_EQ(timers.Pop(), id);
  }
  EXPECT_EQ(timers.earliest(), kNever);
}

TEST(TimersTest, ALateAlarmTakesThePlaceOfOneThatWasToRingSoon) {
  const Time now;
  const Time late = now + std::chrono::seconds(1);
  Timers timers;
  timers.MakeRoomFor(0);
  timers.RingBy(0, now + std::chrono::microseconds(5), now);
  timers.RingBy(0, late, now);
  EXPECT_EQ(timers.earliest(), late);
}

TEST(TimerHeapTest, RingsEarliestFirstAndNeverMovesAnAlarmLater) {
  constexpr uint32_t kIds = 50;
  Random random(4);
  TimerHeap heap;
  heap.MakeRoomFor(kIds - 1);
  std::vector<Time> model(kIds, kNever);
  for (int step = 0; step < kSteps; ++step) {
    const auto id = static_cast<uint32_t>(random.Below(kIds));
    if (const uint64_t choice = random.Below(5); choice == 0) {
      heap.Cancel(id);
      model[id] = kNever;
    } else if (choice == 1 && heap.earliest() != kNever) {
      const uint32_t rung = heap.Pop();
      ASSERT_EQ(model[rung], std::ranges::min(model));
      model[rung] = kNever;
    } else {
      const Time deadline = random.Chance(0.05) ? kNever : Time(Duration(step + UpTo(random, 999)));
      heap.RingBy(id, deadline);
      model[id] = std::min(model[id], deadline);
    }
    ASSERT_EQ(heap.earliest(), std::ranges::min(model));
  }
}

}  // namespace
}  // namespace mprud
