// The core and memory, on the in-memory device: what it allocates, and how much it can address.

#include <gtest/gtest.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <string>

#include "core/base/random.h"
#include "tools/bench/pair.h"
#include "tools/bench/transfer.h"

namespace {
uint64_t allocations = 0;
}  // namespace

// Every form of operator new ends up in one of these.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* old, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}
void* calloc(size_t count, size_t size) noexcept {
  ++allocations;
  return __libc_calloc(count, size);
}
void* realloc(void* old, size_t size) noexcept {
  ++allocations;
  return __libc_realloc(old, size);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

namespace mprud::bench {
namespace {

class FootprintTest : public ::testing::TestWithParam<Placement> {};

TEST(ManyPeersTest, AConnectionThatCarriesOnlySmallMessagesStaysSmall) {
  constexpr uint32_t kMorePeers = 1000;
  const auto heap_with = [](uint32_t peers) {
    Transfer transfer({.size = 64, .count = 10 * kMorePeers, .depth = 64, .peers = peers});
    EXPECT_TRUE(transfer.Open().ok() && transfer.RunUntil(10 * kMorePeers).ok());
    return transfer.figures().heap_bytes;
  };
  const uint64_t of_few = heap_with(100);
  EXPECT_LT((heap_with(100 + kMorePeers) - of_few) / kMorePeers / 2, 8192);
}

TEST_P(FootprintTest, SteadyStreamingAllocatesNothing) {
  for (Workload workload : {Workload{.size = 1 << 20, .count = 400, .depth = 8},
                            Workload{.size = 100'001, .count = 2000, .depth = 32, .paths = 7},
                            Workload{.size = 64, .count = 50'000, .depth = 256},
                            Workload{.size = 0, .count = 5000, .depth = 1, .paths = 1}}) {
    SCOPED_TRACE(workload.size);
    workload.placement = GetParam();
    Transfer transfer(workload);
    const uint64_t before_opening = allocations;
    ASSERT_TRUE(transfer.Open().ok());
    ASSERT_GT(allocations, before_opening) << "allocations are not being counted";
    ASSERT_TRUE(transfer.RunUntil(1).ok());

    const uint64_t before = allocations;
    const bool finished = transfer.RunUntil(workload.count).ok();
    EXPECT_EQ(allocations - before, 0);
    EXPECT_TRUE(finished);
    EXPECT_EQ(transfer.figures().messages, workload.count);
  }
}

// Over 4 GiB of addresses on a few megabytes of memory. The blocks at both ends and on both sides
// of 2^31 and 2^32 are their own, and all the others are views of one shared block.
class FoldedMemory {
 public:
  static constexpr size_t kBlockBytes = size_t{1} << 20;
  static constexpr size_t kBlocks = 4099;
  static constexpr std::array<size_t, 8> kOwnBlocks = {0, 1, 2047, 2048, 4095, 4096, 4097, 4098};

  FoldedMemory()
      : data_(static_cast<std::byte*>(
            mmap(nullptr, kBlocks * kBlockBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    const int file = memfd_create("folded", 0);
    ok_ = data_ != MAP_FAILED && ftruncate(file, (kOwnBlocks.size() + 1) * kBlockBytes) == 0;
    for (size_t index = 0; ok_ && index < kBlocks; ++index) {
      const off_t place = std::ranges::find(kOwnBlocks, index) - kOwnBlocks.begin();
      ok_ = mmap(block(index).data(), kBlockBytes, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_FIXED | MAP_POPULATE, file,
                 place * static_cast<off_t>(kBlockBytes)) != MAP_FAILED;
    }
    close(file);
  }
  ~FoldedMemory() { munmap(data_, kBlocks * kBlockBytes); }

  FoldedMemory(const FoldedMemory&) = delete;
  FoldedMemory& operator=(const FoldedMemory&) = delete;

  bool ok() const { return ok_; }
  std::span<std::byte> bytes() const { return {data_, kBlocks * kBlockBytes}; }
  std::span<std::byte> block(size_t index) const {
    return bytes().subspan(index * kBlockBytes, kBlockBytes);
  }

 private:
  std::byte* data_;
  bool ok_;
};

// Returns the first event of each end.
std::array<Event, 2> RunToEvents(Pair& pair) {
  std::array<Event, 2> events;
  for (size_t seen = 0; seen < events.size(); pair.EndTurn()) {
    pair.sender().endpoint->Progress(pair.now());
    pair.receiver().endpoint->Progress(pair.now());
    seen += pair.sender().endpoint->Poll(std::span(events).first(1));
    seen += pair.receiver().endpoint->Poll(std::span(events).last(1));
  }
  return events;
}

TEST_P(FootprintTest, AMessagePast4GiBArrivesRight) {
  const FoldedMemory from;
  const FoldedMemory to;
  ASSERT_TRUE(from.ok() && to.ok());
  for (const size_t index : FoldedMemory::kOwnBlocks) {
    Random random(index);
    for (std::byte& byte : from.block(index)) byte = static_cast<std::byte>(random.Next() | 1);
  }
  // Unaligned at both ends, with bytes left over that must stay zero.
  constexpr size_t kBefore = 3;
  constexpr size_t kAfter = 1001;
  const size_t size = from.bytes().size() - kBefore - kAfter;
  std::ranges::fill(from.bytes().first(kBefore), std::byte{0});
  std::ranges::fill(from.bytes().last(kAfter), std::byte{0});

  Pair pair(memory::Bulk::kCopy);
  ASSERT_TRUE(pair.Connect({.placement = GetParam()}).ok());
  Endpoint* sender = pair.sender().endpoint.get();
  Endpoint* receiver = pair.receiver().endpoint.get();
  const ConnectionId sender_id = pair.sender().connections.front();
  const ConnectionId receiver_id = pair.receiver().connections.front();
  const auto source = pair.sender().device->Register(from.bytes(), verbs::Access::kReadOnly);
  const auto target = pair.receiver().device->Register(to.bytes(), verbs::Access::kWritable);
  ASSERT_TRUE(
      receiver->Receive(receiver_id, to.bytes().subspan(kBefore, size), target->get(), 0).ok());
  ASSERT_TRUE(sender->Send(sender_id, from.bytes().subspan(kBefore, size), source->get(), 0).ok());

  for (const Event& event : RunToEvents(pair)) {
    EXPECT_EQ(event.code, Code::kOk);
    EXPECT_EQ(event.size, size);
  }
  EXPECT_EQ(receiver->Inspect(receiver_id)->counters.bytes_received, size);
  for (const size_t index : FoldedMemory::kOwnBlocks) {
    EXPECT_TRUE(std::ranges::equal(from.block(index), to.block(index))) << "block " << index;
  }
}

std::string NameOf(const ::testing::TestParamInfo<Placement>& info) {
  if (info.param == Placement::kCopy) return "Copy";
  return info.param == Placement::kReverse ? "Reverse" : "Scatter";
}

INSTANTIATE_TEST_SUITE_P(Placements, FootprintTest,
                         ::testing::Values(Placement::kReverse, Placement::kScatter,
                                           Placement::kCopy),
                         NameOf);

}  // namespace
}  // namespace mprud::bench
