// Whose bytes may lie where, and what must not take effect. Each test commits one fault or none.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "sim/check/flow_checker.h"
#include "tests/unit/check/fixture.h"

namespace mprud::sim {
namespace {

const Terms kNoPromise{.zero_copy_writes = false};

class BytesTest : public OneSidedTest {
 protected:
  struct Longer {
    uint64_t message;
    Buffers buffers;
  };

  // Goes on to a message whose receive has room to spare.
  Longer TransferIntoLongerReceive() {
    for (uint64_t message = 0;; ++message) {
      const Buffers buffers = Transfer(message);
      if (buffers.received.size() >= kSize + 8) return {message, buffers};
      Complete(message);
    }
  }
};

TEST_F(BytesTest, AnotherFlowsBytesThatTheCpuCopiedShowBeforeTheyAreOverwritten) {
  const Bytes others = Post(Open({Op::kSend}, false), Role::kSend, 0);
  const Bytes received = Receive(0);
  Carry(Send(0).last(300), received);  // The flow's own, in the wrong place.
  flow_->Scan(Role::kReceive);
  ExpectQuiet();
  std::ranges::copy(others.first(100), &received[500]);
  flow_->Scan(Role::kReceive);
  ExpectOnly(Rule::kStray, "the receive buffer of flow 0, message 0 held");
}

TEST_F(BytesTest, AFailedReceiveKeepsNoOtherFlowsBytes) {
  std::ranges::copy(Post(Open({Op::kSend}, false), Role::kSend, 0), Receive(0).begin());
  flow_->CompleteReceive(0, false, 0);
  ExpectOnly(Rule::kStray, "neither old nor new");
}

TEST_F(BytesTest, TheBufferOfAReadHoldsNoOtherFlowsBytes) {
  FlowChecker& flow = Open({Op::kRead}, false);
  std::ranges::copy(Send(0), Start(flow, 0).own.begin());
  flow.Scan(Role::kSend);
  ExpectOnly(Rule::kStray, "the read buffer of flow 1");
}

TEST_F(BytesTest, AnEarlierConnectionOfTheSameFlowIsAnotherConnection) {
  FlowChecker& flow = Open({Op::kSend}, false);
  const Bytes sent = Post(flow, Role::kSend, 0);
  flow.OnAccepted(2);
  Carry(sent, Post(flow, Role::kReceive, 0));
  ExpectOnly(Rule::kIsolation, "another of the flow's connections");
}

TEST_F(BytesTest, TheHeadersOfAnotherConnectionAreItsBytesToo) {
  from_.watch.set_label_own([](auto) { return Label{.connection = 1, .flow = 5}; });
  std::array<std::byte, 16> header{};
  Carry(header, Receive(0));
  ExpectOnly(Rule::kIsolation, "bytes of flow 5");
}

TEST_F(BytesTest, AnAnswerFromASharedRegionLandsOnlyWithItsReader) {
  FlowChecker& flow = Open({Op::kRead}, true);
  from_.watch.Watch(region_);  // Only that NIC sends.
  Carry(Start(flow, 0).target, Receive(0));
  ExpectOnly(Rule::kIsolation, "another flow's read");
}

TEST_F(BytesTest, TheNicWritesNothingPastTheEndOfAShortMessage) {
  const Buffers buffers = TransferIntoLongerReceive().buffers;
  Carry(buffers.sent.first(8), buffers.received.subspan(kSize - 7, 8));
  ExpectOnly(Rule::kBounds, "past the 1000 bytes of its message");
}

TEST_F(BytesTest, NorDoesTheCpu) {
  const auto [message, buffers] = TransferIntoLongerReceive();
  buffers.received[kSize] = std::byte{0};
  Complete(message);
  ExpectOnly(Rule::kBounds, "past the 1000 bytes of its message");
}

// With a range for each operation, and with `overlap`.
class RegionTest : public BytesTest, public ::testing::WithParamInterface<bool> {};

INSTANTIATE_TEST_SUITE_P(Overlap, RegionTest, ::testing::Bool());

TEST_P(RegionTest, OnlyThePromiseLetsTheNicMisplaceAByte) {
  for (const Terms& terms : {Terms(), kNoPromise}) {
    ExpectQuiet();
    FlowChecker& flow = Open({Op::kWrite}, GetParam(), terms);
    const Operation write = Start(flow, 0);
    Carry(write.own.last(100), write.target.first(100));
    if (terms.zero_copy_writes) flow.Scan(Role::kReceive);
    write.Land();
    flow.CompleteSend(0, true);
  }
  ExpectOnly(Rule::kStray, "misplaced 100 bytes");
}

TEST_P(RegionTest, AGrhIsMisplacedToo) {
  const Operation write = Start(Open({Op::kWrite}, GetParam(), kNoPromise), 0);
  Carry(write.own.subspan(40), write.target.first(40), write.target.subspan(40));
  ExpectOnly(Rule::kStray, "misplaced 40 bytes");
}

TEST_P(RegionTest, AWriteUnderWayOrFailedMayLeaveOldAndNewBytesSideBySide) {
  FlowChecker& flow = Open({Op::kWrite}, GetParam(), kNoPromise);
  const Operation write = Start(flow, 0);
  Carry(write.own.subspan(100, 200), write.target.subspan(100, 200));
  std::ranges::copy(write.own.subspan(503, 77), &write.target[503]);
  EXPECT_EQ(flow.Scan(Role::kReceive), kSize);
  flow.OnClosed(Role::kReceive);
  flow.CompleteSend(0, false);
  flow.CheckResting();
  ExpectQuiet();
}

TEST_P(RegionTest, OneByteThatIsNeitherShowsWhileTheWriteIsUnderWay) {
  FlowChecker& flow = Open({Op::kWrite}, GetParam(), kNoPromise);
  Start(flow, 0).target[321] = std::byte{0};
  flow.Scan(Role::kReceive);
  ExpectOnly(Rule::kStray, "neither old nor new");
}

TEST_P(RegionTest, AndAfterItHasFailed) {
  FlowChecker& flow = Open({Op::kWrite}, GetParam(), kNoPromise);
  Start(flow, 0).target[321] = std::byte{0};
  flow.OnClosed(Role::kReceive);
  ExpectOnly(Rule::kStray, "neither old nor new");
}

TEST_P(RegionTest, ThePromiseDoesNotCoverAnotherFlowsBytes) {
  FlowChecker& flow = Open({Op::kWrite}, GetParam());
  std::ranges::copy(Send(0), Start(flow, 0).target.begin());
  flow.OnClosed(Role::kReceive);
  ExpectOnly(Rule::kStray, "neither old nor new");
}

TEST_P(RegionTest, AWriteBehindARefusedOneLandsUnlessTheConnectionStops) {
  for (const bool stops : {false, true}) {
    ExpectQuiet();
    FlowChecker& flow = Open({Op::kWrite}, GetParam(), {.stops_at_failure = stops, .invalid = {0}});
    Start(flow, 0);
    Start(flow, 1).Land();
    flow.CompleteSend(0, false);
    flow.CompleteSend(1, !stops);
    EXPECT_EQ(flow.messages().delivered, stops ? 0 : 1);
  }
  ExpectOnly(Rule::kRefusal, "must not take effect");
}

TEST_P(RegionTest, ADeniedWriteChangesNothing) {
  FlowChecker& flow = Open({Op::kWrite}, GetParam(), {.denies_writes = true});
  Start(flow, 0).Land();
  flow.CompleteSend(0, false);
  ExpectOnly(Rule::kRefusal, "must not take effect");
}

TEST_P(RegionTest, ADeniedReadBringsNothing) {
  FlowChecker& flow = Open({Op::kRead}, GetParam(), {.denies_reads = true});
  Start(flow, 0).Fetch();
  flow.CompleteSend(0, false);
  ExpectOnly(Rule::kRefusal, "the read buffer of flow 1, message 0 was written");
}

TEST_P(RegionTest, ADeniedOperationDoesNotSucceed) {
  FlowChecker& flow = Open({Op::kRead}, GetParam(), {.denies_reads = true});
  Start(flow, 0);
  flow.CompleteSend(0, true);
  ExpectOnly(Rule::kRefusal, "its connection denies it");
}

TEST_F(BytesTest, AFailedWriteExcusesNoStrayInWhatAReadBrings) {
  FlowChecker& writer = Open({Op::kWrite}, true, kNoPromise);
  FlowChecker& reader = Open({Op::kRead}, true);
  const Operation write = Start(writer, 0);
  writer.OnClosed(Role::kReceive);
  const Operation read = Start(reader, 0);
  read.Fetch();
  read.own[Common(write, read).data() - read.target.data()] = std::byte{0};
  reader.CompleteSend(0, true);
  ExpectOnly(Rule::kContent, "message 0 read");
}

TEST_F(BytesTest, AReadSeesPartOfAWriteThatSucceedsOnlyIfThatMayHaveStalled) {
  FlowChecker& writer = Open({Op::kWrite}, true, kNoPromise);
  FlowChecker& reader = Open({Op::kRead}, true);
  for (const uint64_t message : {0, 1}) {
    ExpectQuiet();
    const Operation write = Start(writer, message);
    const Operation read = Start(reader, message);
    const Bytes common = Common(write, read);
    ASSERT_GT(common.size(), 16);
    std::copy_n(&write.own[common.data() - write.target.data()], 8, common.begin());
    clock_.time += std::chrono::milliseconds(message == 0 ? 2 : 1);
    read.Fetch();
    write.Land();
    writer.CompleteSend(message, true);
    reader.CompleteSend(message, true);
  }
  ExpectOnly(Rule::kContent, "message 1 read");
}

TEST_F(BytesTest, ASendBehindARefusedWriteIsNotReceived) {
  FlowChecker& flow =
      Open({Op::kWrite, Op::kSend}, false, {.stops_at_failure = true, .invalid = {0}});
  Start(flow, 0);
  Post(flow, Role::kSend, 1);
  Post(flow, Role::kReceive, 1);
  EXPECT_FALSE(flow.awaits_receives());
  flow.CompleteReceive(1, true, kSize);
  ExpectOnly(Rule::kRefusal, "behind a failure that stops its connection");
}

TEST_F(BytesTest, NorDoesTheNicPlaceOneBehindATruncatedSend) {
  FlowChecker& flow = Open({Op::kSend}, false, {.stops_at_failure = true, .invalid = {0}});
  const Bytes too_short = Post(flow, Role::kReceive, 0);
  ASSERT_LT(too_short.size(), kSize);
  std::ranges::copy(Post(flow, Role::kSend, 0).first(too_short.size()), too_short.begin());
  flow.CompleteReceive(0, false, kSize);
  ExpectQuiet();
  Carry(Post(flow, Role::kSend, 1), Post(flow, Role::kReceive, 1));
  ExpectOnly(Rule::kRefusal, "the NIC wrote into the receive buffer of flow 1, message 1");
}

}  // namespace
}  // namespace mprud::sim
