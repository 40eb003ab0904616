// Each test plays a transport by hand, on two simulated NICs, and commits one fault or none.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sim/check/flow_checker.h"
#include "sim/measure/latencies.h"
#include "sim/nic/nic.h"
#include "tests/unit/check/fixture.h"

namespace mprud::sim {
namespace {

using std::chrono::microseconds;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST_F(CheckTest, AWriteOfZeroIntoPagesThatAFinishedFlowGaveBackShows) {
  Pattern large(1, {100'000}, 1);
  const std::unique_ptr<FlowChecker> flow = MakeFlow(1, large);
  const Bytes received = Post(*flow, Role::kReceive, 0);
  std::ranges::copy(Post(*flow, Role::kSend, 0), received.begin());
  flow->CompleteReceive(0, true, 100'000);
  flow->CompleteSend(0, true);
  flow->CheckResting();
  ExpectQuiet();
  received[50'000] = std::byte{0};
  flow->CheckResting();
  ExpectOnly(Rule::kOwnership, "flow 1, message 0 was written after it was given back");
}

TEST_F(CheckTest, CorrectTransfersRaiseNothingAndAreAllInPlace) {
  for (uint64_t message = 0; message < kCount; ++message) {
    Transfer(message);
    clock_.time += microseconds(message + 1);
    Complete(message);
  }
  ExpectQuiet();
  EXPECT_EQ(flow_->messages().delivered, kCount);
  EXPECT_EQ(flow_->bytes().delivered, kCount * kSize);
  EXPECT_EQ(flow_->bytes().in_place, kCount * kSize);
  EXPECT_EQ(flow_->messages().latencies.Percentile(100), microseconds(kCount));
}

TEST_F(CheckTest, BuffersVaryInAlignmentAndReceivesInLength) {
  std::set<uintptr_t> alignments;
  std::set<size_t> lengths;
  for (uint64_t message = 0; message < kCount; ++message) {
    const Buffers buffers = Transfer(message);
    alignments.insert(reinterpret_cast<uintptr_t>(buffers.received.data()) % 8);
    lengths.insert(buffers.received.size());
    Complete(message);
  }
  EXPECT_GE(alignments.size(), 6);
  EXPECT_EQ(*lengths.begin(), kSize);
  EXPECT_GT(*lengths.rbegin(), kSize);
}

TEST_F(CheckTest, OneWrongByteIsCountedAndLocated) {
  Transfer(0).received[617] ^= std::byte{0x10};
  Complete(0);
  ExpectOnly(Rule::kContent, "1 of its 1000 bytes wrong, the first at offset 617");
  EXPECT_EQ(flow_->bytes().wrong, 1);
}

TEST_F(CheckTest, EveryByteThatWasNeverWrittenIsWrong) {
  Carry(Send(0).first(400), Receive(0));
  Complete(0);
  ExpectOnly(Rule::kContent, "600 of its 1000 bytes wrong");
}

TEST_F(CheckTest, SwappedChunksAreWrong) {
  const Bytes sent = Send(0);
  const Bytes received = Receive(0);
  Carry(sent.first(496), received.subspan(496));
  Carry(sent.subspan(496, 496), received);
  Carry(sent.subspan(992), received.subspan(992));
  Complete(0);
  ExpectOnly(Rule::kContent, "the first at offset 0");
  EXPECT_EQ(flow_->bytes().in_place, 8);
}

TEST_F(CheckTest, AShortDeliveryIsNotWhole) {
  Transfer(0);
  flow_->CompleteReceive(0, true, kSize - 1);
  ExpectOnly(Rule::kContent, "999 bytes in place of 1000");
}

TEST_F(CheckTest, AMessageDeliveredAgainIsCaught) {
  const Buffers first = Transfer(0);
  flow_->CompleteReceive(0, true, kSize);
  Send(1);
  Carry(first.sent, Receive(1));
  flow_->CompleteReceive(1, true, kSize);
  ExpectOnly(Rule::kOrder, "message 0 was delivered again");
}

TEST_F(CheckTest, AMessageDeliveredEarlyIsCaught) {
  Send(0);
  Carry(Send(1), Receive(0));
  flow_->CompleteReceive(0, true, kSize);
  ExpectOnly(Rule::kOrder, "message 1 was delivered early");
}

TEST_F(CheckTest, CompletionsOutOfOrderAreCaught) {
  Transfer(0);
  Transfer(1);
  flow_->CompleteReceive(1, true, kSize);
  ExpectOnly(Rule::kOrder, "before an earlier one");
}

TEST_F(CheckTest, AnEmptyMessageCannotArriveBeforeItIsSent) {
  Pattern empty(1, {0}, 1);
  const auto flow = MakeFlow(1, empty);
  Post(*flow, Role::kReceive, 0);
  flow->CompleteReceive(0, true, 0);
  ExpectOnly(Rule::kOrder, "before it was sent");
}

TEST_F(CheckTest, OnlyAFailedMessageMayBeLeftOut) {
  Send(0);
  flow_->CompleteSend(0, false);
  Transfer(1);
  Complete(1);
  ExpectQuiet();

  Send(2);
  Transfer(3);
  flow_->CompleteReceive(3, true, kSize);
  ExpectOnly(Rule::kOrder, "message 2 was overtaken");
}

TEST_F(CheckTest, AFailedMessageMayStillBeDeliveredButOnlyOnce) {
  const Buffers buffers = Transfer(0);
  const std::vector copy(buffers.sent.begin(), buffers.sent.end());
  flow_->CompleteSend(0, false);
  flow_->CompleteReceive(0, true, kSize);
  ExpectQuiet();
  EXPECT_EQ(flow_->messages().failed, 1);
  EXPECT_EQ(flow_->messages().delivered, 1);

  std::ranges::copy(copy, Receive(0).begin());
  flow_->CompleteReceive(0, true, kSize);
  ExpectOnly(Rule::kOrder, "delivered twice");
}

TEST_F(CheckTest, ASendLostWithItsProcessCountsOnceFromItsFirstPost) {
  Send(0);
  flow_->OnEndpointGone(Role::kSend);
  clock_.time += microseconds(9);
  Transfer(0);
  Complete(0);
  ExpectQuiet();
  EXPECT_EQ(flow_->messages().posted, 1);
  EXPECT_EQ(flow_->messages().failed, 0);
  EXPECT_EQ(flow_->messages().latencies.Percentile(50), microseconds(9));
}

TEST_F(CheckTest, GivingUpFailsEachRemainingMessageOnce) {
  Transfer(0);
  Complete(0);
  Send(1);
  flow_->CompleteSend(1, false);
  flow_->FailRest();
  flow_->FailRest();
  EXPECT_EQ(flow_->messages().posted, kCount);
  EXPECT_EQ(flow_->messages().failed, kCount - 1);
}

TEST_F(CheckTest, AGrhBeforeTheBufferIsOutOfBounds) {
  const Bytes received = Receive(0);
  Carry(Send(0), {received.data() - verbs::kGrhBytes, verbs::kGrhBytes}, received);
  ExpectOnly(Rule::kBounds, "wrote 40 bytes at offset -40");
}

TEST_F(CheckTest, ANicWriteOneBytePastTheBufferIsOutOfBounds) {
  const Bytes received = Receive(0);
  Carry(Send(0).first(8), {&received.back() - 6, 8});
  ExpectOnly(Rule::kBounds, "wrote 8 bytes");
}

TEST_F(CheckTest, ANicReadPastTheSendBufferIsOutOfBounds) {
  Carry({&Send(0).back(), 2}, Receive(0));
  ExpectOnly(Rule::kBounds, "read 2 bytes at offset 999");
}

TEST_F(CheckTest, CpuWritesOnEitherSideOfTheBufferAreOutOfBounds) {
  const Bytes received = Transfer(0).received;
  *(received.data() - 1) = std::byte{0};
  *(received.data() + received.size()) = std::byte{0};
  Complete(0);
  EXPECT_THAT(findings_.kept(), ElementsAre(Field(&Finding::text, HasSubstr("just before")),
                                            Field(&Finding::text, HasSubstr("just after"))));
}

TEST_F(CheckTest, ANicWriteIntoABufferGivenBackIsCaught) {
  const Buffers buffers = Transfer(0);
  flow_->CompleteReceive(0, true, kSize);
  Carry(buffers.sent, buffers.received);
  ExpectOnly(Rule::kOwnership, "wrote into the receive buffer of flow 0, message 0");
}

TEST_F(CheckTest, ACpuWriteIntoABufferGivenBackIsCaughtWhenItIsUsedAgain) {
  const Bytes received = Transfer(0).received;
  Complete(0);
  received[500] = std::byte{0};
  for (uint64_t message = 1; message <= kDepth + 1; ++message) {
    Transfer(message);
    Complete(message);
  }
  ExpectOnly(Rule::kOwnership, "message 0 was written after it was given back");
}

TEST_F(CheckTest, ACpuWriteIntoTheLastBufferIsCaughtAtTheEnd) {
  const Bytes received = Transfer(0).received;
  Complete(0);
  received.back() = std::byte{0};
  flow_->CheckResting();
  ExpectOnly(Rule::kOwnership, "written after it was given back");
}

TEST_F(CheckTest, AReceiveStillPostedIntoABufferIsCaughtEvenWhenItFails) {
  PostSlot(scratch_, Receive(0).last(1));
  flow_->CompleteReceive(0, false, 0);
  ExpectOnly(Rule::kOwnership, "a receive still posted into it");
}

TEST_F(CheckTest, ASendCompletedWhileTheNicStillHoldsItIsCaught) {
  PostDatagram(Transfer(0).sent);
  Complete(0);
  ExpectOnly(Rule::kOwnership, "yet to read it");
}

TEST_F(CheckTest, ANicReadAfterTheSendCompletedIsCaught) {
  const Bytes sent = Transfer(0).sent;
  Complete(0);
  Carry(sent, Receive(1));
  ExpectOnly(Rule::kOwnership, "read the send buffer of flow 0, message 0");
}

TEST_F(CheckTest, AChangedSendBufferIsCaught) {
  Transfer(0).sent[3] ^= std::byte{2};
  Complete(0);
  ExpectOnly(Rule::kOwnership, "was changed while it was posted");
}

TEST_F(CheckTest, AnotherFlowsBytesAreCaughtEvenIfOverwrittenLater) {
  Pattern pattern(1, {kSize}, 1);
  const auto other = MakeFlow(1, pattern);
  const Bytes received = Receive(0);
  Carry(Post(*other, Role::kSend, 0), received);
  Carry(Send(0), received);
  Complete(0);
  ExpectOnly(Rule::kIsolation, "bytes of flow 1 into the receive buffer of flow 0");
}

TEST_F(CheckTest, ASecondCompletionIsCaught) {
  Transfer(0);
  Complete(0);
  flow_->CompleteSend(0, true);
  ExpectOnly(Rule::kCompletion, "the send of message 0 completed twice");
}

TEST_F(CheckTest, AnOperationLeftOpenByAClosedConnectionIsCaught) {
  Receive(0);
  flow_->OnClosed(Role::kSend);
  EXPECT_THAT(findings_.kept(), IsEmpty());
  flow_->OnClosed(Role::kReceive);
  ExpectOnly(Rule::kCompletion, "the receive of message 0 never completed");
}

TEST_F(CheckTest, ASendThatSucceedsBeforeDeliveryIsCaught) {
  Transfer(0);
  flow_->CompleteSend(0, true);
  ExpectOnly(Rule::kCompletion, "reported sent before it was delivered");
}

TEST_F(CheckTest, MisuseOfTheNicIsPassedOn) {
  PostDatagram(Send(0));
  from_.handle.reset();
  ExpectOnly(Rule::kDevice, "the NIC of h0 was misused");
}

TEST_F(CheckTest, BytesCopiedFromABounceBufferAreNotInPlace) {
  std::array<std::byte, 300> bounce{};
  const Bytes sent = Send(0);
  const Bytes received = Receive(0);
  EXPECT_EQ(Carry(sent.first(300), bounce), 300);
  std::ranges::copy(bounce, received.begin());
  Carry(sent.subspan(300), received.subspan(300));
  Complete(0);
  ExpectQuiet();
  EXPECT_EQ(flow_->bytes().in_place, 700);
}

TEST_F(CheckTest, BytesThatAGrhOverwroteAreNoLongerInPlace) {
  const Buffers buffers = Transfer(0);
  Carry(buffers.sent.subspan(500), buffers.received.subspan(460, 40),
        buffers.received.subspan(500));
  std::ranges::copy(buffers.sent, buffers.received.begin());
  Complete(0);
  ExpectQuiet();
  EXPECT_EQ(flow_->bytes().in_place, kSize - 40);
}

TEST_F(CheckTest, TheTransportsOwnBytesAreNotPayload) {
  std::array<std::byte, 16> header{};
  EXPECT_EQ(Carry(header, Receive(0)), 0);
  ExpectQuiet();
}

TEST(BufferRingTest, MemoryFollowsDepthAndTheSizesThatEachRoomMeets) {
  constexpr uint64_t kHuge = uint64_t{5} << 30;
  EXPECT_LT(BufferRing::BytesNeeded(Pattern(0, {1 << 20}, 1'000'000'000), 8, Role::kReceive),
            10 << 20);
  EXPECT_EQ(BufferRing::BytesNeeded(Pattern(0, {kHuge, 1, 1, 1}, 8), 4, Role::kSend),
            PoisonedMemory::InPages(kHuge + 1));
}

TEST(PatternTest, OffsetsFourGibibytesApartDiffer) {
  const Pattern pattern(0, {uint64_t{5} << 30}, 1);
  std::array<std::byte, 64> far{};
  pattern.Fill(0, uint64_t{1} << 32, far);
  EXPECT_GT(Compare(pattern, 0, far).bytes, 32);
}

TEST(LatenciesTest, PercentilesAreByNearestRankAcrossMergedSets) {
  Latencies odd;
  Latencies even;
  EXPECT_EQ(odd.Percentile(50), std::nullopt);
  for (int i = 1; i <= 200; ++i) (i % 2 == 1 ? odd : even).Add(microseconds(i) + Duration(1));
  odd.Merge(even);
  EXPECT_EQ(odd.Percentile(50), Duration(100'001));
  EXPECT_EQ(odd.Percentile(99), Duration(198'001));
  EXPECT_EQ(odd.Percentile(100), Duration(200'001));
}

TEST_F(OneSidedTest, AWriteIsDeliveredWhenItsLastByteShows) {
  FlowChecker& flow = Open({Op::kWrite}, false);
  const Operation write = Start(flow, 0);
  Carry(write.own.first(900), write.target);
  flow.LookForWrites();
  EXPECT_EQ(flow.messages().delivered, 0);
  write.Land();
  flow.LookForWrites();
  EXPECT_EQ(flow.messages().delivered, 1);
  EXPECT_EQ(flow.bytes().in_place, 900);
  flow.CompleteSend(0, true);
  ExpectQuiet();
}

TEST_F(OneSidedTest, ALastByteMayNotLandBeforeTheRest) {
  FlowChecker& flow = Open({Op::kWrite}, false);
  const Operation write = Start(flow, 0);
  write.target.back() = write.own.back();
  flow.LookForWrites();
  ExpectOnly(Rule::kContent, "999 of its 1000 bytes wrong");
}

TEST_F(OneSidedTest, AWriteMayNotPassAnEarlierOne) {
  FlowChecker& flow = Open({Op::kWrite}, false);
  Start(flow, 0);
  Start(flow, 1).Land();
  flow.LookForWrites();
  ExpectOnly(Rule::kOrder, "message 0 was overtaken");
}

TEST_F(OneSidedTest, ASendMayNotPassAWrite) {
  FlowChecker& flow = Open({Op::kWrite, Op::kSend}, false);
  Start(flow, 0);
  std::ranges::copy(Post(flow, Role::kSend, 1), Post(flow, Role::kReceive, 1).begin());
  flow.CompleteReceive(1, true, kSize);
  ExpectOnly(Rule::kOrder, "message 0 was overtaken");
}

TEST_F(OneSidedTest, AnImmediateMayNotPassItsBytes) {
  FlowChecker& flow = Open({Op::kWriteImm}, false);
  Post(flow, Role::kReceive, 0);
  Start(flow, 0);
  flow.CompleteReceive(0, true, kSize);
  ExpectOnly(Rule::kContent, "1000 of its 1000 bytes wrong");
}

TEST_F(OneSidedTest, AWriteMayNotSucceedBeforeItIsInPlace) {
  FlowChecker& flow = Open({Op::kWrite}, false);
  Start(flow, 0);
  flow.CompleteSend(0, true);
  ExpectOnly(Rule::kCompletion, "before it was delivered");
}

TEST_F(OneSidedTest, NothingIsWrittenOnceTheLastByteHasShown) {
  FlowChecker& flow = Open({Op::kWrite}, false);
  const Operation write = Start(flow, 0);
  write.Land();
  flow.LookForWrites();
  Carry(write.own, write.target);
  ExpectOnly(Rule::kOwnership, "wrote into the exposed buffer of flow 1, message 0");
}

TEST_F(OneSidedTest, AReadMustBringEveryByte) {
  FlowChecker& flow = Open({Op::kRead}, false);
  const Operation read = Start(flow, 0);
  std::ranges::copy(read.target.first(990), read.own.begin());
  flow.CompleteSend(0, true);
  ExpectOnly(Rule::kContent, "10 of its 1000 bytes wrong");
}

TEST_F(OneSidedTest, OverlappingWritesOfOneFlowLandInOrder) {
  FlowChecker& flow = Open({Op::kWrite}, true);
  const std::array writes{Start(flow, 0), Start(flow, 1)};
  ASSERT_GT(Common(writes[0], writes[1]).size(), 16);
  writes[1].Land();
  writes[0].Land();
  flow.CompleteSend(0, true);
  flow.CompleteSend(1, true);
  ExpectOnly(Rule::kContent, "not those of the latest write");
}

TEST_F(OneSidedTest, OverlappingWritesOfTwoFlowsLandInEitherOrderButDoNotMix) {
  FlowChecker& one = Open({Op::kWrite}, true);
  FlowChecker& other = Open({Op::kWrite}, true);
  for (uint64_t message = 0; message < 3; ++message) {
    ExpectQuiet();
    const std::array writes{Start(one, message), Start(other, message)};
    writes[message % 2].Land();
    const Bytes common = Common(writes[0], writes[1]);
    const std::vector<std::byte> half(common.begin(), common.begin() + std::ssize(common) / 2);
    writes[1 - message % 2].Land();
    if (message == 2) std::ranges::copy(half, common.begin());
    one.CompleteSend(message, true);
    other.CompleteSend(message, true);
  }
  ExpectOnly(Rule::kContent, "not those of the latest write");
}

TEST_F(OneSidedTest, AReadSeesTheEarlierWriteOfItsFlow) {
  FlowChecker& flow = Open({Op::kWrite, Op::kRead}, true);
  const Operation write = Start(flow, 0);
  Start(flow, 1).Fetch();
  write.Land();
  flow.CompleteSend(0, true);
  flow.CompleteSend(1, true);
  ExpectOnly(Rule::kContent, "message 1 read");
}

TEST_F(OneSidedTest, AReadDoesNotSeeTheLaterWriteOfItsFlow) {
  FlowChecker& flow = Open({Op::kRead, Op::kWrite}, true);
  const Operation read = Start(flow, 0);
  Start(flow, 1).Land();
  read.Fetch();
  flow.CompleteSend(0, true);
  ExpectOnly(Rule::kContent, "message 0 read");
}

TEST_F(OneSidedTest, OnlyAWritesFailureExcusesAReadThatSawItUnfinished) {
  FlowChecker& reader = Open({Op::kRead}, true);
  for (const bool fails : {true, false}) {
    ExpectQuiet();
    FlowChecker& writer = Open({Op::kWrite}, true);
    const Operation write = Start(writer, 0);
    const Operation read = Start(reader, fails ? 0 : 1);
    Carry(write.own.subspan(1), write.target);
    read.Fetch();
    reader.CompleteSend(fails ? 0 : 1, true);
    fails ? writer.OnClosed(Role::kReceive) : write.Land();
    writer.CompleteSend(0, !fails);
  }
  ExpectFirst(Rule::kContent, "message 1 read");
}

TEST_F(OneSidedTest, TheNicWritesOnlyWithinAnOpenWrite) {
  const Operation write = Start(Open({Op::kWrite}, true), 0);
  Carry(write.own, {write.target.data() - 1, kSize});
  ExpectOnly(Rule::kBounds, "outside every open write");
}

TEST_F(OneSidedTest, TheRangeOfAWriteNeverHoldsAnotherFlowsBytes) {
  Carry(Send(0), Start(Open({Op::kWrite}, true), 0).target);
  ExpectOnly(Rule::kIsolation, "of their connection");
}

TEST_F(OneSidedTest, AStrayByteInTheRegionShowsAtTheEnd) {
  FlowChecker& flow = Open({Op::kWrite}, true);
  flow.memory(Role::kExposed)[7] = std::byte{0};
  flow.CheckResting();
  ExpectOnly(Rule::kBounds, "at the end, 1 of the");
}

}  // namespace
}  // namespace mprud::sim
