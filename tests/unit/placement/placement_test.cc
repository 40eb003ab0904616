// A lane and a placer under a byte-level model of a device and of a faulty path.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "core/base/random.h"
#include "core/placement/lane.h"
#include "core/placement/parking.h"
#include "core/placement/placer.h"

namespace mprud {
namespace {

using ::testing::ElementsAre;
using Outcome = Placer::Outcome;

constexpr uint32_t kMtu = 256;
constexpr uint32_t kChunks = 300;
constexpr uint32_t kFront = kMtu - wire::kPieceHeaderBytes;
constexpr uint32_t kUserKey = 1;
constexpr uint32_t kOwnKey = 2;
constexpr size_t kMargin = 99;
constexpr std::byte kUntouched{0x55};
constexpr ChunkNumber kFirst = ChunkNumber::First(0xffffffc0);

struct Buffers {
  explicit Buffers(uint32_t count) : memory(count * BufferPool::Stride(kMtu)) {}

  std::vector<std::byte> memory;
  HostCopier copier;
  BufferPool pool{memory, kOwnKey, kMtu, copier};
};

// The receiving end of one lane, with one message to receive.
class LaneEnd {
 public:
  LaneEnd(Placement placement, bool two_entries, uint32_t buffers)
      : placement_(placement),
        buffers_(buffers),
        lane_(buffers_.pool, {two_entries ? scratch_.data() : nullptr, verbs::kGrhBytes, kOwnKey}) {
    Random random(0);
    for (std::byte& byte : message_) byte = static_cast<std::byte>(random.Next());
    body_ = {.data = Memory(&memory_[kMargin], kUserKey), .bytes = message_.size()};
    placer_.bodies().Push(&body_, kChunks);
  }

  Placer& placer() { return placer_; }
  const ConnectionCounters& counters() const { return counters_; }
  uint32_t buffers_in_use() const { return buffers_.pool.in_use(); }
  bool has_slots() const { return !slots_.empty(); }

  // Returns the chunks in the order of their slots, or none if there is no room for the run.
  std::vector<ChunkNumber> PostRun(uint32_t most) {
    const auto count = static_cast<uint32_t>(std::min<int64_t>(most, placer_.grantable()));
    if (count == 0 || !lane_.can_take_run() ||
        lane_.BouncesFor(placement_, count) > buffers_.pool.available(BufferPool::kBounce)) {
      return {};
    }
    const ChunkNumber lowest = placer_.granted();
    std::vector<verbs::ReceiveRequest> requests(count);
    lane_.Post({lowest, body_.data + body_.OffsetOf(lowest, kMtu), count, kMtu, placement_}, 0,
               requests);
    placer_.Grant(count, placement_ != Placement::kCopy);
    slots_.insert(slots_.end(), requests.begin(), requests.end());
    std::vector<ChunkNumber> chunks;
    for (uint32_t i = 0; i < count; ++i) {
      chunks.push_back(lowest + (placement_ == Placement::kReverse ? count - 1 - i : i));
    }
    return chunks;
  }

  // What the device does with a chunk, or with a filler if there is none.
  void Land(std::optional<ChunkNumber> chunk) {
    if (slots_.empty()) return;
    std::vector<std::byte> datagram(verbs::kGrhBytes, std::byte{0xee});
    if (chunk) std::ranges::copy(BytesOf(*chunk), std::back_inserter(datagram));
    std::span<const std::byte> rest = datagram;
    for (const auto& entry : std::span(slots_.front().entries).first(slots_.front().entry_count)) {
      const size_t length = std::min<size_t>(rest.size(), entry.length);
      std::ranges::copy(rest.first(length), entry.address);
      rest = rest.subspan(length);
    }
    EXPECT_TRUE(rest.empty()) << "the slot is too short";
    slots_.pop_front();
    completions_.push_back(chunk);
  }

  std::vector<Outcome> HandleCompletions() {
    std::vector<Outcome> outcomes;
    for (const std::optional<ChunkNumber> chunk : completions_) {
      const Slot slot = lane_.Consume();
      if (chunk) {
        outcomes.push_back(placer_.OnChunk(slot, chunk->wire()));
      } else {
        placer_.Release(slot);
      }
    }
    completions_.clear();
    placer_.Settle();
    return outcomes;
  }

  Outcome TakePiece(ChunkNumber chunk, bool is_back) {
    const auto bytes = BytesOf(chunk);
    return placer_.OnPiece(chunk.wire(), is_back,
                           is_back ? bytes.subspan(kFront) : bytes.first(kFront));
  }

  // Every settled byte is right, and none outside the buffer has changed.
  bool IsIntact() const {
    const auto settled = std::span(message_).first((placer_.settled() - kFirst) * kMtu);
    return std::equal(settled.begin(), settled.end(), &memory_[kMargin]) &&
           std::ranges::count(std::span(memory_).first(kMargin), kUntouched) == kMargin &&
           std::ranges::count(std::span(memory_).last(kMargin), kUntouched) == kMargin;
  }

 private:
  std::span<const std::byte> BytesOf(ChunkNumber chunk) const {
    return std::span(message_).subspan((chunk - kFirst) * kMtu, kMtu);
  }

  Placement placement_;
  std::vector<std::byte> message_ = std::vector<std::byte>(kChunks * kMtu);
  std::vector<std::byte> memory_ = std::vector(kChunks * kMtu + 2 * kMargin, kUntouched);
  std::array<std::byte, verbs::kGrhBytes> scratch_{};
  Buffers buffers_;
  ConnectionCounters counters_;
  Body body_{};
  Lane lane_;
  Placer placer_{kFirst, kMtu, buffers_.pool, buffers_.copier, counters_};
  std::deque<verbs::ReceiveRequest> slots_;
  std::vector<std::optional<ChunkNumber>> completions_;
};

// Sends the whole message. Each datagram is lost, doubled or late by `chance`, and several land
// before any completion is handled.
void Carry(LaneEnd& receiver, double chance, uint64_t seed) {
  Random random(seed);
  const Placer& placer = receiver.placer();
  std::deque<ChunkNumber> path;
  for (int turn = 0; placer.settled() < kFirst + kChunks || receiver.has_slots(); ++turn) {
    ASSERT_LT(turn, 100 * kChunks) << "no progress";
    for (const ChunkNumber chunk : receiver.PostRun(1 + random.Next32() % 12)) {
      if (!random.Chance(chance)) path.push_back(chunk);
      if (random.Chance(chance)) path.push_back(chunk);
      if (random.Chance(chance) && !path.empty()) {
        std::swap(path.back(), path[random.Below(path.size())]);
      }
    }
    const ChunkNumber missing = placer.arrived().base();
    if (missing < placer.granted() && (path.empty() || random.Chance(chance))) {
      if (receiver.has_slots() && random.Chance(0.5)) {
        path.push_back(missing);
      } else {
        receiver.TakePiece(missing, random.Chance(0.5));
      }
    }
    if (path.empty()) receiver.Land(std::nullopt);
    for (uint64_t burst = random.Below(8); burst > 0 && !path.empty(); --burst, path.pop_front()) {
      receiver.Land(path.front());
    }
    receiver.HandleCompletions();
    ASSERT_TRUE(receiver.IsIntact()) << "turn " << turn;
  }
}

// The placement, and whether the device has two scatter entries.
class LaneTest : public ::testing::TestWithParam<std::tuple<Placement, bool>> {
 protected:
  Placement placement_ = std::get<0>(GetParam());
  bool two_entries_ = std::get<1>(GetParam());
};

TEST_P(LaneTest, ChunksInOrderAreCopiedOnlyFromBounceSlots) {
  LaneEnd receiver(placement_, two_entries_, 64);
  for (uint32_t run = 0; run < kChunks / 10; ++run) {
    for (const ChunkNumber chunk : receiver.PostRun(10)) receiver.Land(chunk);
    receiver.HandleCompletions();
  }
  EXPECT_EQ(receiver.placer().settled(), kFirst + kChunks);
  EXPECT_TRUE(receiver.IsIntact());
  const uint32_t edges = two_entries_ ? 0 : kChunks / 10;
  EXPECT_EQ(receiver.counters().chunks_copied, placement_ == Placement::kCopy ? kChunks : edges);
}

TEST_P(LaneTest, EveryByteEndsRightUnderLossDuplicationAndLateness) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    // The small pool often leaves no room to park.
    LaneEnd receiver(placement_, two_entries_, seed % 2 == 0 ? 8 : 256);
    ASSERT_NO_FATAL_FAILURE(Carry(receiver, std::array{0.01, 0.1, 0.4}[seed % 3], seed));
    EXPECT_EQ(receiver.counters().chunks_in_place + receiver.counters().chunks_copied, kChunks);
    EXPECT_EQ(receiver.buffers_in_use(), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Placements, LaneTest,
                         ::testing::Values(std::tuple(Placement::kReverse, true),
                                           std::tuple(Placement::kReverse, false),
                                           std::tuple(Placement::kScatter, true),
                                           std::tuple(Placement::kCopy, true)));

TEST(PlacerTest, AChunkIsNotSettledWhileASlotPointsAtItsHome) {
  LaneEnd receiver(Placement::kScatter, true, 8);
  receiver.PostRun(1);
  receiver.TakePiece(kFirst, true);
  receiver.TakePiece(kFirst, false);
  receiver.HandleCompletions();
  EXPECT_TRUE(receiver.placer().arrived().Contains(kFirst));
  EXPECT_EQ(receiver.placer().settled(), kFirst);

  receiver.Land(std::nullopt);
  receiver.HandleCompletions();
  EXPECT_EQ(receiver.placer().settled(), kFirst + 1);
  EXPECT_TRUE(receiver.IsIntact());
}

TEST(PlacerTest, SaysWhatBecameOfEachChunk) {
  LaneEnd receiver(Placement::kScatter, true, 4);
  receiver.PostRun(10);
  for (const int chunk : {0, 0, 9, 8, 10, 1}) receiver.Land(kFirst + chunk);
  EXPECT_THAT(receiver.HandleCompletions(),
              ElementsAre(Outcome::kInPlace, Outcome::kDuplicate, Outcome::kCopied,
                          Outcome::kNoRoom, Outcome::kInvalid, Outcome::kCopied));
  EXPECT_EQ(receiver.TakePiece(kFirst + 10, false), Outcome::kInvalid);
  EXPECT_EQ(receiver.placer().OnPiece((kFirst + 2).wire(), true, std::array<std::byte, kMtu>()),
            Outcome::kInvalid);
}

TEST(PlacerTest, AMessageWaitsForTheCopyThatTakesAnothersChunkOutOfItsBuffer) {
  struct LateCopier : HostCopier {
    Ticket CopyLater(Memory /*to*/, Memory /*from*/, size_t /*bytes*/, Ticket /*after*/) override {
      return TakeTicket();
    }
  } copier;
  Buffers buffers(4);
  ConnectionCounters counters;
  std::array<std::byte, 2 * size_t{kMtu}> memory{};
  Body first{.data = Memory(memory.data(), kUserKey), .bytes = kMtu};
  Body second{.data = first.data + kMtu, .bytes = kMtu};
  Placer placer(kFirst, kMtu, buffers.pool, copier, counters);
  placer.Reserve();
  placer.bodies().Push(&first, 1);
  placer.bodies().Push(&second, 1);
  placer.Grant(1, true);
  placer.Grant(1, false);
  EXPECT_EQ(placer.OnChunk({kFirst, first.data, nullptr, true}, (kFirst + 1).wire()),
            Outcome::kCopied);
  EXPECT_FALSE(copier.HasPassed(first.copied));
  EXPECT_FALSE(copier.HasPassed(second.copied));
}

uint32_t ParkAll(Parking& parking) {
  while (parking.Park(parking.size(), 0, Memory(&kUntouched), 1)) {
  }
  return parking.size();
}

TEST(ParkingTest, OneConnectionTakesAQuarterOfThePoolAndGivesItBack) {
  Buffers buffers(16);
  {
    Parking parking(buffers.pool, buffers.copier, BufferPool::kParkedChunk);
    EXPECT_EQ(ParkAll(parking), 4);
  }
  EXPECT_EQ(buffers.pool.in_use(), 0);
}

TEST(ParkingTest, LateReceiversLeaveRoomForTheRepairsOfOthers) {
  Buffers buffers(16);
  std::deque<Parking> late;
  for (int i = 0; i < 8; ++i) {
    ParkAll(late.emplace_back(buffers.pool, buffers.copier, BufferPool::kParkedSegment));
  }
  Parking repairs(buffers.pool, buffers.copier, BufferPool::kParkedChunk);
  EXPECT_EQ(ParkAll(repairs), 4);
}

TEST(ParkingTest, CollectsAllThatHasOneNameAndNothingElse) {
  Buffers buffers(32);
  Parking parking(buffers.pool, buffers.copier, BufferPool::kParkedChunk);
  uint32_t offset = 0;
  for (const uint64_t name : {5, 9, 1, 5, 7, 5}) {
    ASSERT_TRUE(parking.Park(name, offset,
                             Memory(std::vector(3, static_cast<std::byte>(offset)).data()), 3));
    ++offset;
  }
  std::vector<uint32_t> offsets;
  for (const uint64_t name : {6, 5, 5}) {
    parking.Collect(name, [&](const Buffer& parked) {
      offsets.push_back(parked.offset);
      EXPECT_TRUE(std::ranges::equal(std::span(parked.data, parked.length),
                                     std::vector(3, static_cast<std::byte>(parked.offset))));
    });
  }
  EXPECT_THAT(offsets, ::testing::UnorderedElementsAre(0, 3, 5));
  EXPECT_EQ(buffers.pool.in_use(), 3);
}

}  // namespace
}  // namespace mprud
