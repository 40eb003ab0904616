// The simulated NIC as a checker sees it: its reads and writes, its queries, and misuse.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

#include "core/base/random.h"
#include "tests/unit/nic/nic_fixture.h"

namespace mprud::sim {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::Pair;
using enum verbs::CompletionStatus;
using enum Violation::Kind;

auto IsWrite(const std::byte* destination, size_t length, bool grh, const std::byte* source,
             uint64_t tag) {
  const auto where = [](std::span<const std::byte> bytes) {
    return std::pair(bytes.data(), bytes.size());
  };
  return FieldsAre(testing::ResultOf(where, Pair(destination, length)), grh, source,
                   testing::Field(&Label::tag, tag));
}

TEST_F(NicTest, EveryWriteIsShownWithWhereItsBytesCameFrom) {
  Post(*receiver, ReceiveOf(1, {{0, 60}, {1000, 500}}));
  Datagram datagram = Emit({{0, 8}, {3000, 100}});
  datagram.payload.resize(111);
  nic.Receive(0, datagram);
  EXPECT_THAT(writes, ElementsAre(IsWrite(&target[0], 40, true, nullptr, 0),
                                  IsWrite(&target[40], 8, false, &source[0], 1),
                                  IsWrite(&target[48], 12, false, &source[3000], 2),
                                  IsWrite(&target[1000], 88, false, &source[3012], 2),
                                  IsWrite(&target[1088], 3, false, nullptr, 0)));
}

TEST_F(NicTest, ADatagramCarriesItsCountOfUserBytes) {
  Datagram datagram = Emit({{0, 8}, {3000, 100}});
  EXPECT_EQ(datagram.user_bytes, 100);

  datagram.corrupt = true;
  Post(*sender, SendOf(1));
  ASSERT_TRUE(nic.Transmit(0, datagram));
  EXPECT_EQ(datagram.user_bytes, 0);
  EXPECT_THAT(datagram.payload, IsEmpty());
  EXPECT_FALSE(datagram.corrupt);
}

TEST_F(NicTest, ASendPointsIntoItsBytesUntilItIsTransmitted) {
  Post(*sender, SendOf(1, {{100, 10}}));
  EXPECT_FALSE(nic.SendPointsInto({&source[0], 100}));
  EXPECT_TRUE(nic.SendPointsInto({&source[0], 101}));
  EXPECT_TRUE(nic.SendPointsInto({&source[109], 1}));
  EXPECT_FALSE(nic.SendPointsInto({&source[110], 100}));
  EXPECT_FALSE(nic.ReceivePointsInto(source));
  TransmitAll();
  EXPECT_FALSE(nic.SendPointsInto(source));
}

TEST_F(NicTest, TheReceiveQueryAgreesWithALookAtEveryReceive) {
  // Larger than the index, so that a query for all of it takes the other way through.
  std::vector<std::byte> memory(40 << 20);
  const auto region = *nic.Register(memory, verbs::Access::kWritable);
  verbs::QueuePairConfig config = QueuePairConfig();
  config.receive_depth = 1000;
  receiver = *nic.CreateQueuePair(config);
  const Datagram datagram = Emit();

  Random random(1);
  const auto some_bytes = [&] {
    return std::span(memory).subspan(random.Below(39 << 20), 40 + random.Below(40000));
  };
  std::deque<std::span<std::byte>> posted;
  for (int step = 0; step < 3000; ++step) {
    const auto bytes = posted.emplace_back(some_bytes());
    const verbs::ReceiveEntry entry{bytes.data(), static_cast<uint32_t>(bytes.size()),
                                    region->key()};
    Post(*receiver, verbs::ReceiveRequest{.entry_count = 1, .entries = {entry}});
    if (posted.size() == config.receive_depth) {
      nic.Receive(0, datagram);
      Outcomes();
      posted.pop_front();
    }
    const auto asked = some_bytes();
    ASSERT_EQ(nic.ReceivePointsInto(asked), std::ranges::any_of(posted, [&](auto other) {
                return other.begin() < asked.end() && asked.begin() < other.end();
              }));
  }
  EXPECT_TRUE(nic.ReceivePointsInto(memory));
  ASSERT_TRUE(receiver->Reset(kQKey).ok());
  EXPECT_FALSE(nic.ReceivePointsInto(memory));
}

TEST_F(NicTest, ASendOutsideItsRegionIsReportedAndNotRead) {
  Post(*sender, SendOf(1, {{4090, 7}}));
  EXPECT_THAT(violations, ElementsAre(kOutsideRegion));
  EXPECT_THAT(TransmitAll(), IsEmpty());
  EXPECT_THAT(Outcomes(), ElementsAre(Pair(1, kProtection)));
  EXPECT_EQ(reads, 0);
}

TEST_F(NicTest, AReceiveThatItsKeyDoesNotAllowIsReportedAndNotWritten) {
  const auto read_only = *nic.Register(target, verbs::Access::kReadOnly);
  const auto from_second_byte = *nic.Register({&target[1], 2000}, verbs::Access::kWritable);
  for (const uint32_t key : {read_only->key(), from_second_byte->key(), 12345U}) {
    verbs::ReceiveRequest request = ReceiveOf(1);
    request.entries[0].key = key;
    Post(*receiver, request);
    EXPECT_EQ(nic.Receive(0, Emit()), Arrival::kReceiveFailed);
    EXPECT_THAT(Outcomes(), ElementsAre(Pair(1, kFailed)));
    ASSERT_TRUE(receiver->Reset(kQKey).ok());
  }
  EXPECT_THAT(violations, ElementsAre(kOutsideRegion, kOutsideRegion, kOutsideRegion));
  EXPECT_TRUE(TargetUntouched());
}

TEST_F(NicTest, ARegionDestroyedUnderARequestIsReportedAndLeftAlone) {
  const Datagram datagram = Emit();
  Post(*sender, SendOf(1, {{0, 10}}));
  Post(*receiver, ReceiveOf(2));
  source_region.reset();
  target_region.reset();
  EXPECT_THAT(violations, ElementsAre(kDestroyedInUse, kDestroyedInUse));

  EXPECT_THAT(TransmitAll(), IsEmpty());
  nic.Receive(0, datagram);
  EXPECT_THAT(Outcomes(), ElementsAre(Pair(1, kProtection), Pair(2, kFailed)));
  EXPECT_TRUE(TargetUntouched());
}

TEST_F(NicTest, AnAddressHandleDestroyedUnderASendIsReported) {
  const verbs::SendRequest request = SendOf(1);
  Post(*sender, request);
  handle.reset();
  EXPECT_FALSE(Post(*sender, request));
  EXPECT_THAT(violations, ElementsAre(kDestroyedInUse, kBadRequest));
}

TEST_F(NicTest, ACompletionQueueDestroyedUnderAQueuePairIsReported) {
  Post(*sender, SendOf(1));
  completions.reset();
  TransmitAll();
  EXPECT_THAT(violations, ElementsAre(kDestroyedInUse));
  EXPECT_FALSE(nic.pollable());
}

TEST_F(NicTest, DestroyingWhatNoRequestNeedsAnyMoreIsFine) {
  Post(*sender, SendOf(1, {{0, 10}}));
  TransmitAll();
  Post(*receiver, SendOf(2, {{0, 10}}));
  Post(*receiver, ReceiveOf(3));
  receiver.reset();
  handle.reset();
  source_region.reset();
  target_region.reset();
  EXPECT_THAT(violations, IsEmpty());
  EXPECT_THAT(TransmitAll(), IsEmpty());
}

TEST_F(NicTest, ACompletionQueueOverrunIsReported) {
  sender.reset();
  receiver.reset();
  completions = *nic.CreateCompletionQueue(2);
  receiver = MakeQueuePair();
  for (const uint32_t id : {1, 2, 3}) Post(*receiver, SendOf(id));
  TransmitAll();
  EXPECT_THAT(violations, ElementsAre(kCompletionOverrun));
  EXPECT_THAT(Outcomes(), ElementsAre(Pair(1, kOk), Pair(2, kOk)));
}

TEST_F(NicTest, AZeroFlowLabelIsReported) {
  verbs::Route route = LoopRoute();
  route.flow_label = 0;
  EXPECT_FALSE(nic.CreateAddressHandle(route).ok());
  EXPECT_THAT(violations, ElementsAre(kZeroFlowLabel));
}

TEST_F(NicTest, APrivilegedQKeyIsReportedWhereverItIsGiven) {
  constexpr uint32_t kPrivileged = 0x80000001;
  verbs::QueuePairConfig config = QueuePairConfig();
  config.q_key = kPrivileged;
  verbs::SendRequest request = SendOf(1);
  request.remote_q_key = kPrivileged;
  Post(*receiver, ReceiveOf(2));

  EXPECT_FALSE(nic.CreateQueuePair(config).ok());
  EXPECT_FALSE(Post(*sender, request));
  EXPECT_FALSE(receiver->SetQKey(kPrivileged).ok());
  EXPECT_FALSE(receiver->Reset(kPrivileged).ok());
  EXPECT_EQ(violations, std::vector(4, kPrivilegedQKey));
  EXPECT_FALSE(nic.ReceivePointsInto(target));
}

TEST_F(NicTest, AMalformedSendIsRefusedAndReported) {
  verbs::SendRequest crowded = SendOf(1);
  crowded.entry_count = 3;
  EXPECT_FALSE(Post(*sender, crowded));
  EXPECT_FALSE(Post(*sender, SendOf(2, {{0, 0}})));
  EXPECT_FALSE(Post(*MakeQueuePair(1), SendOf(3)));
  EXPECT_EQ(violations, std::vector(3, kBadRequest));
}

TEST_F(NicTest, ANicWithOneScatterEntryRefusesTwo) {
  NicConfig config = Config();
  config.max_receive_entries = 1;
  Nic narrow(config, *this);
  const auto queue = *narrow.CreateCompletionQueue(1);
  const auto queue_pair = *narrow.CreateQueuePair(
      {.receive_depth = 1, .send_completions = queue.get(), .receive_completions = queue.get()});
  EXPECT_FALSE(Post(*queue_pair, ReceiveOf(1, {{0, 40}, {40, 100}})));
  EXPECT_EQ(narrow.counters().violations, 1);
}

}  // namespace
}  // namespace mprud::sim
