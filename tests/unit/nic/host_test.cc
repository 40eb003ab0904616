// What a NIC's host pays for its work, and the memory that it is given only as it needs it.

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <chrono>

#include "tests/unit/nic/nic_fixture.h"

namespace mprud::sim {
namespace {

class HostTest : public NicTest {
 protected:
  static constexpr size_t kStride = 64 << 10;
  static constexpr size_t kBuffers = 16;

  Duration busy() const { return nic.busy_until() - time; }

  static size_t CountMapped(std::byte* memory) {
    size_t mapped = 0;
    for (size_t buffer = 0; buffer < kBuffers; ++buffer) {
      mapped += msync(memory + buffer * kStride, 1, MS_ASYNC) == 0 ? 1 : 0;
    }
    return mapped;
  }
};

TEST_F(HostTest, ASendLeavesWhenTheCoreHasPaidForIt) {
  nic.set_costs({.per_datagram = Duration(50)});
  Post(*sender, SendOf(1));
  Post(*sender, SendOf(2));
  EXPECT_EQ(busy(), Duration(100));
  EXPECT_TRUE(TransmitAll().empty());
  time += Duration(50);
  EXPECT_EQ(TransmitAll(), std::vector<uint32_t>{1});
}

TEST_F(HostTest, AReceiveCostsHalfAtItsPostAndHalfAtItsPoll) {
  const Datagram datagram = Emit();
  nic.set_costs({.per_datagram = Duration(50)});
  Post(*receiver, ReceiveOf(1));
  EXPECT_EQ(busy(), Duration(25));
  time += Duration(25);
  EXPECT_EQ(nic.Receive(0, datagram), Arrival::kDelivered);
  EXPECT_EQ(Outcomes().size(), 1);
  EXPECT_EQ(busy(), Duration(25));
}

TEST_F(HostTest, CopiesAddUpEvenIfEachIsUnderANanosecond) {
  nic.set_costs({.copy_rate = Rate::Gbps(80)});
  for (size_t at = 0; at < 1000; ++at) {
    nic.copier().Copy(Memory(&target[at]), Memory(&source[at]), 1);
  }
  EXPECT_EQ(busy(), Duration(100));
  EXPECT_EQ(target[999], source[999]);
}

TEST_F(HostTest, LazyMemoryHoldsWhatHasArrivedAndGivesUpWhatIsPostedAgain) {
  auto* memory = static_cast<std::byte*>(nic.lazy_memory().allocate(kBuffers * kStride));
  const auto region = *nic.Register({memory, kBuffers * kStride}, verbs::Access::kWritable);
  EXPECT_EQ(CountMapped(memory), 0);
  for (size_t buffer = 0; buffer < kBuffers; ++buffer) {
    std::byte* place = memory + buffer * kStride;
    const verbs::ReceiveRequest request{0, 1, {verbs::ReceiveEntry{place, 100, region->key()}}};
    Post(*receiver, request);
    ASSERT_EQ(nic.Receive(0, Emit({{buffer, 1}})), Arrival::kDelivered);
    EXPECT_EQ(place[verbs::kGrhBytes], source[buffer]);
    if (buffer > 0) Post(*MakeQueuePair(), request);
  }
  EXPECT_EQ(memory[verbs::kGrhBytes], source[0]);
  EXPECT_LE(CountMapped(memory), 4);
  nic.lazy_memory().deallocate(memory, kBuffers * kStride);
  EXPECT_EQ(CountMapped(memory), 0);
}

}  // namespace
}  // namespace mprud::sim
