// What a device drops, what breaks a queue pair, and how one comes back.

#include <gmock/gmock.h>

#include <algorithm>

#include "tests/contract/fixture.h"

namespace mprud::contract {
namespace {

using testing::AnyOf;
using testing::ElementsAre;

class Hazards : public Contract {
 public:
  static bool terse() { return (GetParam().traits & kTerse) != 0; }
  static verbs::CompletionStatus Because(verbs::CompletionStatus cause) {
    return terse() ? kFailed : cause;
  }

  // Leaves `receiver` in error, with its completion taken.
  void BreakReceiver() {
    Post(*receiver, b.ReceiveOf(1, {{0, kGrhBytes + 99}}));
    Post(*sender, SendOf(2, {{0, 100}}));
    EXPECT_EQ(AwaitOutcomes(*a.sends, 1), (Outcomes{{2, kOk}}));
    EXPECT_EQ(AwaitOutcomes(*b.receives, 1), (Outcomes{{1, Because(kTooLong)}}));
  }

  // The sender is told nothing.
  void ExpectDropped(const verbs::SendRequest& send) {
    Post(*sender, send);
    EXPECT_EQ(AwaitOutcomes(*a.sends, 1), (Outcomes{{send.id, kOk}}));
    EXPECT_EQ(Settled(*b.receives), Outcomes{});
  }
};
MPRUD_CONTRACT_FOR(Hazards, kAny);

TEST_P(Hazards, WithNoReceiveADatagramIsDroppedAndNotKeptForLater) {
  ExpectDropped(SendOf(1, {{0, 100}}));
  EXPECT_TRUE(Carries());
}

TEST_P(Hazards, AWrongQKeyOrQueuePairConsumesAndWritesNothing) {
  Post(*receiver, b.ReceiveOf(1));
  verbs::SendRequest send = SendOf(2, {{0, 100}});
  send.remote_q_key = kOtherQKey;
  ExpectDropped(send);
  send = SendOf(3, {{0, 100}});
  send.remote_queue_pair = 0xfffff0;
  ExpectDropped(send);
  EXPECT_TRUE(BlankFrom(0));

  Post(*sender, SendOf(4));
  EXPECT_EQ(AwaitOutcomes(*b.receives, 1), (Outcomes{{1, kOk}}));
}

TEST_P(Hazards, ANewQKeyShutsOutTheOldAndKeepsTheReceives) {
  Post(*receiver, b.ReceiveOf(1));
  ASSERT_TRUE(receiver->SetQKey(kOtherQKey).ok());
  ExpectDropped(SendOf(2, {{0, 100}}));
  EXPECT_TRUE(BlankFrom(0));

  verbs::SendRequest send = SendOf(3);
  send.remote_q_key = kOtherQKey;
  Post(*sender, send);
  EXPECT_EQ(AwaitOutcomes(*b.receives, 1), (Outcomes{{1, kOk}}));
}

TEST_P(Hazards, ADatagramOneByteTooLongFlushesTheOtherReceivesAndStaysInsideItsOwn) {
  Post(*receiver, b.ReceiveOf(1, {{0, kGrhBytes + 99}}));
  Post(*receiver, b.ReceiveOf(2, {{1000, 1000}}));
  Post(*receiver, b.ReceiveOf(3, {{2000, 1000}}));
  Post(*sender, SendOf(4, {{0, 100}}));
  EXPECT_EQ(AwaitOutcomes(*b.receives, 3),
            (Outcomes{{1, Because(kTooLong)}, {2, kFlushed}, {3, kFlushed}}));
  EXPECT_TRUE(BlankFrom(kGrhBytes + 99));
}

TEST_P(Hazards, AQueuePairInErrorCarriesNothingUntilResetAndOthersGoOn) {
  const uint32_t number = receiver->number();
  BreakReceiver();
  std::ranges::fill(b.target, kBlank);
  ExpectDropped(SendOf(3, {{0, 100}}));
  EXPECT_TRUE(BlankFrom(0));

  ASSERT_TRUE(receiver->Reset(kOtherQKey).ok());
  EXPECT_EQ(receiver->number(), number);
  EXPECT_TRUE(Carries(kOtherQKey));
}

// The caller cannot know of the error before it has polled, so it goes on posting.
TEST_P(Hazards, RequestsPostedInErrorAreFlushed) {
  BreakReceiver();
  const auto back = Reach(b, a);
  Post(*sender, a.ReceiveOf(7));
  Post(*receiver, b.ReceiveOf(5));
  Post(*receiver, {.id = 6,
                   .handle = back.get(),
                   .remote_queue_pair = sender->number(),
                   .remote_q_key = kQKey});
  EXPECT_EQ(AwaitOutcomes(*b.receives, 1), (Outcomes{{5, kFlushed}}));
  EXPECT_EQ(AwaitOutcomes(*b.sends, 1), (Outcomes{{6, kFlushed}}));
  EXPECT_EQ(Settled(*a.receives), Outcomes{});

  ASSERT_TRUE(receiver->Reset(kQKey).ok());
  EXPECT_TRUE(Carries());
}

TEST_P(Hazards, ResetDiscardsReceivesInSilenceAndGivesBackTheWholeQueue) {
  for (uint32_t round = 0; round < 5; ++round) {
    for (uint32_t i = 0; i < kDepth; ++i) Post(*receiver, b.ReceiveOf(i, {{2000, 1000}}));
    ASSERT_TRUE(receiver->Reset(kQKey).ok());
  }
  ExpectDropped(SendOf(1, {{0, 100}}));
  EXPECT_TRUE(Carries());
  EXPECT_TRUE(BlankFrom(2000));
}

TEST_P(Hazards, ResetGivesBackThePlacesOfUnsignalledSends) {
  for (uint32_t round = 0; round < 5; ++round) {
    for (uint32_t i = 0; i < kDepth; ++i) {
      verbs::SendRequest send = SendOf(i);
      send.signalled = false;
      Post(*sender, send);
    }
    ASSERT_TRUE(sender->Reset(kQKey).ok());
  }
  EXPECT_EQ(Settled(*a.sends), Outcomes{});
  EXPECT_TRUE(Carries());
}

TEST_P(Hazards, ACompletionMadeBeforeResetKeepsItsIdIfItComesAtAll) {
  Post(*receiver, b.ReceiveOf(1));
  Post(*sender, SendOf(2));
  ASSERT_EQ(Settled(*a.sends), (Outcomes{{2, kOk}}));
  ASSERT_TRUE(receiver->Reset(kQKey).ok());
  Post(*receiver, b.ReceiveOf(3));
  EXPECT_THAT(Settled(*b.receives), AnyOf(Outcomes{}, Outcomes{{1, kOk}}));
}

TEST_P(Hazards, DestroyingAQueuePairDiscardsItsReceives) {
  Post(*receiver, b.ReceiveOf(1));
  const verbs::SendRequest send = SendOf(2, {{0, 100}});
  receiver.reset();
  ExpectDropped(send);
  EXPECT_TRUE(BlankFrom(0));
}

TEST_P(Hazards, ASendAboveTheMtuNeverArrives) {
  Post(*receiver, b.ReceiveOf(1, {{0, 2 * mtu()}}));
  Post(*sender, SendOf(2, {{0, mtu()}, {0, 1}}));
  EXPECT_EQ(AwaitOutcomes(*a.sends, 1), (Outcomes{{2, terse() ? kOk : kTooLong}}));
  EXPECT_EQ(Settled(*b.receives), Outcomes{});
}

// It is too long to go inline, where no key is looked at.
TEST_P(Hazards, ASendOutsideItsRegionFailsAndFlushesAllThatFollows) {
  const auto small =
      Must(a.device.Register(std::span(a.source).first(999), verbs::Access::kReadOnly));
  Post(*receiver, b.ReceiveOf(1));
  Post(*sender, a.ReceiveOf(5));
  std::array sends{SendOf(2, {{0, 1000}}), SendOf(3), SendOf(4)};
  sends[0].entries[0].key = small->key();
  sends[0].signalled = sends[1].signalled = false;
  ASSERT_EQ(sender->PostSends(sends), sends.size());

  EXPECT_EQ(AwaitOutcomes(*a.sends, 3), (Outcomes{{2, kProtection}, {3, kFlushed}, {4, kFlushed}}));
  EXPECT_EQ(AwaitOutcomes(*a.receives, 1), (Outcomes{{5, kFlushed}}));
  EXPECT_EQ(Settled(*b.receives), Outcomes{});
  ASSERT_TRUE(sender->Reset(kQKey).ok());
  ASSERT_TRUE(receiver->Reset(kQKey).ok());
  EXPECT_TRUE(Carries());
}

TEST_P(Hazards, AReceiveOutsideItsRegionOrInReadOnlyMemoryFailsAndLeavesItAlone) {
  const auto small =
      Must(b.device.Register(std::span(b.target).first(100), verbs::Access::kWritable));
  const auto read_only = Must(b.device.Register(b.target, verbs::Access::kReadOnly));
  for (const verbs::MemoryRegion* region : {read_only.get(), small.get()}) {
    verbs::ReceiveRequest receive = b.ReceiveOf(1);
    receive.entries[0].key = region->key();
    Post(*receiver, receive);
    Post(*sender, SendOf(2, {{0, 500}}));
    EXPECT_EQ(AwaitOutcomes(*b.receives, 1), (Outcomes{{1, Because(kProtection)}}));
    EXPECT_TRUE(BlankFrom(region == small.get() ? 100 : 0));
    ASSERT_TRUE(receiver->Reset(kQKey).ok());
  }
}

TEST_P(Hazards, WhatCannotBeMadeIsRefusedWithAReason) {
  const auto refused = [](const auto& made) { return !made.ok() && !made.error().message.empty(); };
  const auto no_port = static_cast<uint32_t>(a.device.info().ports.size());
  EXPECT_TRUE(refused(a.device.CreateQueuePair(a.Config(no_port))));
  EXPECT_TRUE(refused(a.device.CreateAddressHandle(
      {.port = no_port, .source = a.address(), .destination = b.address(), .flow_label = 1})));

  verbs::QueuePairConfig config = a.Config();
  config.receive_depth = a.device.info().max_queue_depth + 1;
  EXPECT_TRUE(refused(a.device.CreateQueuePair(config)));
  EXPECT_TRUE(Carries());
}

class Links : public Contract {
 public:
  using enum verbs::DeviceEvent::Kind;

  // Both devices must say so, of port 0.
  void SetLink(int side, bool up) {
    ASSERT_TRUE(rig->SetLink(side, up));
    for (const Side* end : {&a, &b}) {
      verbs::DeviceEvent event{};
      ASSERT_TRUE(RunUntil([&] { return end->device.PollEvents({&event, 1}) == 1; }));
      EXPECT_EQ(event.kind, up ? kPortUp : kPortDown);
      EXPECT_EQ(event.port, 0);
    }
  }
};
MPRUD_CONTRACT_FOR(Links, kLinks);

// Such a send may fail, be lost, or arrive once the link is back.
TEST_P(Links, ASendDuringAnOutageCompletesAndTheSameHandleWorksAfterwards) {
  for (const int side : {0, 1}) {
    SCOPED_TRACE(side);
    Post(*receiver, b.ReceiveOf(1));
    SetLink(side, false);
    Post(*sender, SendOf(2, {{0, 100}}));
    EXPECT_THAT(AwaitOutcomes(*a.sends, 1),
                ElementsAre(AnyOf(Outcome{2, kOk}, Outcome{2, kFailed})));
    SetLink(side, true);
    Probe(a, b, *handle);
    EXPECT_THAT(Settled(*b.receives), AnyOf(Outcomes{}, Outcomes{{1, kOk}}));

    ASSERT_TRUE(sender->Reset(kQKey).ok());
    ASSERT_TRUE(receiver->Reset(kQKey).ok());
    EXPECT_TRUE(Carries());
  }
}

}  // namespace
}  // namespace mprud::contract
