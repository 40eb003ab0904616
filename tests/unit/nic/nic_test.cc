// The simulated NIC as a process and a network see it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>

#include "sim/nic/fifo.h"
#include "tests/unit/nic/nic_fixture.h"

namespace mprud::sim {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;
using enum verbs::CompletionStatus;

TEST_F(NicTest, WritesAGrhAndThenThePayloadAcrossTheEntries) {
  Post(*receiver, ReceiveOf(1, {{0, 50}, {1000, 500}}));
  Datagram datagram = Emit({{0, 30}, {500, 70}});
  datagram.traffic_class = kEcnCongested;
  ASSERT_EQ(nic.Receive(0, datagram), Arrival::kDelivered);

  EXPECT_EQ(verbs::ParseGrh(std::span(target).first<verbs::kGrhBytes>()),
            (verbs::Grh{AddressOf(1).gid, AddressOf(2).gid, kEcnCongested}));
  EXPECT_TRUE(std::equal(&source[0], &source[10], &target[40]));
  EXPECT_TRUE(std::equal(&source[10], &source[30], &target[1000]));
  EXPECT_TRUE(std::equal(&source[500], &source[570], &target[1020]));
  EXPECT_EQ(target[50], std::byte{});
  EXPECT_EQ(target[1090], std::byte{});

  verbs::Completion completion{};
  ASSERT_EQ(completions->Poll({&completion, 1}), 1);
  EXPECT_EQ(completion.length, 140);
  EXPECT_EQ(completion.immediate, datagram.immediate);
  EXPECT_EQ(completion.source_queue_pair, datagram.source_queue_pair);
  EXPECT_THAT(violations, IsEmpty());
}

TEST_F(NicTest, TheFrontOfAnIpv4GrhIsRubbish) {
  Post(*receiver, ReceiveOf(1, {{0, 40}}));
  Post(*receiver, ReceiveOf(2, {{40, 40}}));
  const Datagram datagram = Emit();
  nic.Receive(0, datagram);
  nic.Receive(0, datagram);
  EXPECT_FALSE(std::equal(&target[0], &target[20], &target[40]));
  EXPECT_TRUE(std::equal(&target[20], &target[40], &target[60]));
}

TEST_F(NicTest, ReadsASendBufferOnlyWhenItTransmits) {
  Post(*sender, SendOf(1, {{0, 1}}));
  source[0] = std::byte{0xee};
  EXPECT_THAT(Outcomes(), IsEmpty());

  Datagram datagram;
  ASSERT_TRUE(nic.Transmit(0, datagram));
  EXPECT_THAT(datagram.payload, ElementsAre(std::byte{0xee}));
  EXPECT_THAT(Outcomes(), ElementsAre(Pair(1, kOk)));
}

TEST_F(NicTest, ServesQueuePairsInTurn) {
  for (const uint32_t id : {1, 2, 3}) Post(*sender, SendOf(id));
  for (const uint32_t id : {11, 12}) Post(*receiver, SendOf(id));
  EXPECT_EQ(nic.NextTransmit(1), kNever);
  EXPECT_THAT(TransmitAll(), ElementsAre(1, 11, 2, 12, 3));
  EXPECT_EQ(nic.NextTransmit(0), kNever);
}

TEST_F(NicTest, AFullQueueTakesOnlyAPrefix) {
  EXPECT_EQ(sender->PostSends(std::vector(kDepth + 2, SendOf(1))), kDepth);
  EXPECT_EQ(sender->PostReceives(std::vector(kDepth + 2, ReceiveOf(1))), kDepth);
  EXPECT_THAT(violations, IsEmpty());
}

TEST_F(NicTest, AnUnsignalledSendKeepsItsPlaceUntilALaterCompletion) {
  verbs::SendRequest quiet = SendOf(1);
  quiet.signalled = false;
  sender->PostSends(std::vector(kDepth - 1, quiet));
  TransmitAll();
  EXPECT_TRUE(Post(*sender, SendOf(2)));
  EXPECT_FALSE(Post(*sender, SendOf(3)));

  TransmitAll();
  EXPECT_THAT(Outcomes(), ElementsAre(Pair(2, kOk)));
  EXPECT_EQ(sender->PostSends(std::vector(kDepth, quiet)), kDepth);
}

TEST_F(NicTest, DropsAndCountsWhatItCannotDeliver) {
  const Datagram good = Emit({{0, kMtu}});
  const auto edited = [&](auto edit) {
    Datagram datagram = good;
    edit(datagram);
    return nic.Receive(0, datagram);
  };
  EXPECT_EQ(nic.Receive(0, good), Arrival::kNoReceive);
  Post(*receiver, ReceiveOf(1));
  EXPECT_EQ(edited([](Datagram& d) { d.corrupt = true; }), Arrival::kBadCrc);
  EXPECT_EQ(edited([](Datagram& d) { d.payload.resize(kMtu + 1); }), Arrival::kOverMtu);
  EXPECT_EQ(edited([](Datagram& d) { d.destination = AddressOf(3).gid; }), Arrival::kWrongAddress);
  EXPECT_EQ(edited([](Datagram& d) { d.destination_queue_pair = 77; }), Arrival::kUnknownQueuePair);
  EXPECT_EQ(edited([](Datagram& d) { ++d.q_key; }), Arrival::kWrongQKey);

  const NicCounters& counted = nic.counters();
  EXPECT_THAT((std::array{counted.no_receive, counted.bad_crc, counted.over_mtu,
                          counted.wrong_address, counted.unknown_queue_pair, counted.wrong_q_key}),
              testing::Each(1));
  EXPECT_TRUE(TargetUntouched());
  EXPECT_EQ(nic.Receive(0, good), Arrival::kDelivered);
}

TEST_F(NicTest, AQueuePairHearsOnlyItsOwnPort) {
  Post(*receiver, ReceiveOf(1));
  Datagram datagram = Emit();
  datagram.destination = AddressOf(3).gid;
  EXPECT_EQ(nic.Receive(1, datagram), Arrival::kUnknownQueuePair);
}

TEST_F(NicTest, ADatagramOneByteTooLongBreaksTheQueuePairUntilReset) {
  const Datagram datagram = Emit({{0, 61}});
  Post(*receiver, ReceiveOf(1, {{0, 100}}));
  Post(*receiver, ReceiveOf(2));
  verbs::SendRequest quiet = SendOf(3);
  quiet.signalled = false;
  Post(*receiver, quiet);

  EXPECT_EQ(nic.Receive(0, datagram), Arrival::kReceiveFailed);
  EXPECT_THAT(Outcomes(), ElementsAre(Pair(1, kFailed), Pair(3, kFlushed), Pair(2, kFlushed)));
  EXPECT_EQ(target[99], source[59]);
  EXPECT_EQ(target[100], std::byte{});

  Post(*receiver, ReceiveOf(4));
  Post(*receiver, SendOf(5));
  EXPECT_THAT(Outcomes(), ElementsAre(Pair(4, kFlushed), Pair(5, kFlushed)));
  EXPECT_THAT(TransmitAll(), IsEmpty());
  EXPECT_EQ(nic.Receive(0, datagram), Arrival::kQueuePairInError);
  EXPECT_FALSE(receiver->SetQKey(kQKey).ok());

  ASSERT_TRUE(receiver->Reset(kQKey).ok());
  Post(*receiver, ReceiveOf(6));
  EXPECT_EQ(nic.Receive(0, datagram), Arrival::kDelivered);
}

TEST_F(NicTest, ASendAboveTheMtuSucceedsAndGoesNowhere) {
  Post(*sender, SendOf(1, {{0, kMtu}, {0, 1}}));
  Post(*receiver, SendOf(2));
  EXPECT_THAT(TransmitAll(), ElementsAre(2));
  EXPECT_THAT(Outcomes(), ElementsAre(Pair(1, kOk), Pair(2, kOk)));
  EXPECT_THAT(violations, ElementsAre(Violation::Kind::kBadRequest));
}

TEST_F(NicTest, SendingOnAPortThatIsDownBreaksTheQueuePair) {
  nic.SetPortActive(0, false);
  Post(*sender, SendOf(1));
  Post(*sender, SendOf(2));
  EXPECT_THAT(TransmitAll(), IsEmpty());
  EXPECT_THAT(Outcomes(), ElementsAre(Pair(1, kFailed), Pair(2, kFlushed)));

  nic.SetPortActive(0, true);
  Post(*sender, SendOf(3));
  Post(*receiver, SendOf(4));
  EXPECT_THAT(TransmitAll(), ElementsAre(4));
}

struct HoldingNicTest : NicTest {
  HoldingNicTest() : NicTest(Config(Outage::kHolds)) {}
};

TEST_F(HoldingNicTest, TheLatestSendsOfAnOutageSucceedAndLeaveAfterItEvenPastAReset) {
  nic.SetPortActive(0, false);
  for (uint32_t id = 0; id <= kMaxHeld; ++id) {
    Post(*sender, SendOf(id));
    EXPECT_THAT(TransmitAll(), IsEmpty());
    EXPECT_THAT(Outcomes(), ElementsAre(Pair(id, kOk)));
  }
  ASSERT_TRUE(sender->Reset(kQKey).ok());
  EXPECT_EQ(nic.NextTransmit(0), kNever);

  int wakes = 0;
  nic.set_on_send_posted([&](uint32_t /*port*/) { ++wakes; });
  nic.SetPortActive(0, true);
  EXPECT_EQ(wakes, 1);
  EXPECT_EQ(nic.NextTransmit(0), time);
  Datagram first;
  ASSERT_TRUE(nic.Transmit(0, first));
  EXPECT_TRUE(first.held);
  EXPECT_EQ(first.immediate, 1);
  EXPECT_EQ(TransmitAll().size(), kMaxHeld - 1);
}

struct DrawingNicTest : NicTest {
  DrawingNicTest() : NicTest(Config(std::nullopt)) {}
};

TEST_F(DrawingNicTest, SomeOutagesFailSendsAndOthersHoldThem) {
  for (int outage = 0; outage < 20; ++outage) {
    nic.SetPortActive(0, false);
    Post(*sender, SendOf(1));
    TransmitAll();
    nic.SetPortActive(0, true);
    ASSERT_TRUE(sender->Reset(kQKey).ok());
  }
  EXPECT_THAT(Outcomes(), testing::IsSupersetOf({Outcome{1, kOk}, Outcome{1, kFailed}}));
}

TEST_F(NicTest, EachChangeOfAPortIsOneEvent) {
  for (const bool active : {true, false, false}) nic.SetPortActive(1, active);
  EXPECT_FALSE(nic.info().ports[1].active);
  nic.SetPortActive(1, true);

  std::array<verbs::DeviceEvent, 4> events{};
  ASSERT_EQ(nic.PollEvents(events), 2);
  EXPECT_EQ(events[0].kind, verbs::DeviceEvent::Kind::kPortDown);
  EXPECT_EQ(events[1].kind, verbs::DeviceEvent::Kind::kPortUp);
  EXPECT_EQ(events[1].port, 1);
}

TEST_F(NicTest, ResetDiscardsRequestsAndLeavesEarlierCompletions) {
  const Datagram datagram = Emit();
  Post(*receiver, ReceiveOf(1));
  Post(*receiver, ReceiveOf(2));
  Post(*receiver, SendOf(3));
  nic.Receive(0, datagram);

  ASSERT_TRUE(receiver->Reset(kQKey).ok());
  EXPECT_THAT(TransmitAll(), IsEmpty());
  EXPECT_EQ(nic.Receive(0, datagram), Arrival::kNoReceive);
  EXPECT_THAT(Outcomes(), ElementsAre(Pair(1, kOk)));
}

TEST_F(NicTest, ANewQKeyShutsOutTheOldAndKeepsTheReceives) {
  Post(*receiver, ReceiveOf(1));
  Datagram datagram = Emit();
  ASSERT_TRUE(receiver->SetQKey(5).ok());
  EXPECT_EQ(nic.Receive(0, datagram), Arrival::kWrongQKey);
  datagram.q_key = 5;
  EXPECT_EQ(nic.Receive(0, datagram), Arrival::kDelivered);
}

TEST_F(NicTest, ReusesTheLowestFreeQueuePairNumber) {
  const uint32_t first = sender->number();
  const uint32_t second = receiver->number();
  sender.reset();
  receiver.reset();
  sender = MakeQueuePair();
  EXPECT_EQ(sender->number(), first);
  EXPECT_EQ(MakeQueuePair()->number(), second);
}

TEST_F(NicTest, SlowCallsAddUp) {
  nic.set_costs({});
  const std::vector<std::byte> memory(3 << 20);
  EXPECT_TRUE(nic.CreateAddressHandle(LoopRoute()).ok());
  EXPECT_EQ(nic.busy_until(), time + 10us);
  EXPECT_TRUE(sender->SetQKey(1).ok());
  EXPECT_EQ(nic.busy_until(), time + 20us);
  EXPECT_TRUE(sender->Reset(1).ok());
  EXPECT_EQ(nic.busy_until(), time + 60us);

  time += 1000us;
  EXPECT_TRUE(nic.Register(memory, verbs::Access::kReadOnly).ok());
  EXPECT_EQ(nic.busy_until(), time + 40us);
  MakeQueuePair();
  EXPECT_EQ(nic.busy_until(), time + 90us);
}

TEST_F(NicTest, RequestsPostedAfterASlowCallWaitForItsEnd) {
  const Datagram datagram = Emit();
  nic.set_costs({});
  Post(*receiver, SendOf(1));
  ASSERT_TRUE(sender->SetQKey(1).ok());
  Post(*sender, SendOf(2));
  Post(*receiver, ReceiveOf(3));

  EXPECT_THAT(TransmitAll(), ElementsAre(1));
  EXPECT_EQ(nic.NextTransmit(0), time + 10us);
  time += 9999ns;
  EXPECT_THAT(TransmitAll(), IsEmpty());
  EXPECT_EQ(nic.Receive(0, datagram), Arrival::kNoReceive);
  time += 1ns;
  EXPECT_THAT(TransmitAll(), ElementsAre(2));
  EXPECT_EQ(nic.Receive(0, datagram), Arrival::kDelivered);
}

TEST_F(NicTest, ANewProcessInheritsNeitherEventsNorSlowCalls) {
  nic.set_costs({});
  MakeQueuePair();
  nic.SetPortActive(0, false);
  nic.ForgetProcess();
  EXPECT_FALSE(nic.pollable());
  EXPECT_EQ(nic.busy_until(), time);
  EXPECT_FALSE(nic.info().ports[0].active);
}

TEST_F(NicTest, SaysWhenThereIsSomethingToSendOrToPoll) {
  std::vector<uint32_t> ports;
  int wakes = 0;
  nic.set_on_send_posted([&](uint32_t port) { ports.push_back(port); });
  nic.set_on_pollable([&] { ++wakes; });

  Post(*sender, SendOf(1));
  EXPECT_THAT(ports, ElementsAre(0));
  EXPECT_FALSE(nic.pollable());
  TransmitAll();
  EXPECT_EQ(wakes, 1);
  EXPECT_TRUE(nic.pollable());
  Outcomes();
  EXPECT_FALSE(nic.pollable());
  nic.SetPortActive(1, false);
  EXPECT_EQ(wakes, 2);
  EXPECT_TRUE(nic.pollable());
}

TEST_F(NicTest, AddressHandlesAreLimitedAndCounted) {
  auto second = *nic.CreateAddressHandle(LoopRoute());
  auto third = *nic.CreateAddressHandle(LoopRoute());
  EXPECT_EQ(nic.CreateAddressHandle(LoopRoute()).code(), Code::kDeviceFailure);
  second.reset();
  third.reset();
  EXPECT_TRUE(nic.CreateAddressHandle(LoopRoute()).ok());
  EXPECT_EQ(nic.counters().address_handles.live, 1);
  EXPECT_EQ(nic.counters().address_handles.peak, kHandles);
}

TEST_F(NicTest, CountsQueuePairsAndRegions) {
  sender.reset();
  source_region.reset();
  EXPECT_EQ(nic.counters().queue_pairs.live, 1);
  EXPECT_EQ(nic.counters().queue_pairs.peak, 2);
  EXPECT_EQ(nic.counters().regions.live, 1);
  EXPECT_EQ(nic.counters().regions.peak, 2);
}

TEST_F(NicTest, RefusesObjectsThatItCannotMake) {
  EXPECT_FALSE(nic.CreateCompletionQueue(0).ok());
  EXPECT_FALSE(nic.CreateQueuePair(QueuePairConfig(2)).ok());
  EXPECT_FALSE(nic.CreateQueuePair({.send_depth = 1}).ok());
  verbs::QueuePairConfig deep = QueuePairConfig();
  deep.receive_depth = nic.info().max_queue_depth + 1;
  EXPECT_FALSE(nic.CreateQueuePair(deep).ok());

  verbs::Route route = LoopRoute();
  route.port = 1;
  EXPECT_FALSE(nic.CreateAddressHandle(route).ok());
  route.port = 2;
  EXPECT_FALSE(nic.CreateAddressHandle(route).ok());
}

TEST_F(NicTest, ARefusingNicTakesNoPostOrSlowCallUntilItsFaultEnds) {
  const Time healed = time + Duration(10);
  nic.AddFault({.kind = NicFault::Kind::kRefuse, .until = healed});
  EXPECT_FALSE(Post(*sender, SendOf(1)));
  EXPECT_FALSE(Post(*receiver, ReceiveOf(2)));
  EXPECT_EQ(nic.CreateAddressHandle(LoopRoute()).code(), Code::kDeviceFailure);
  EXPECT_FALSE(receiver->SetQKey(1).ok());
  EXPECT_FALSE(receiver->Reset(kQKey).ok());
  time = healed;
  EXPECT_EQ(nic.Receive(0, Emit()), Arrival::kQueuePairInError);
  EXPECT_TRUE(receiver->Reset(kQKey).ok() && Post(*receiver, ReceiveOf(2)));
  EXPECT_EQ(nic.Receive(0, Emit()), Arrival::kDelivered);
}

TEST_F(NicTest, ABreakingNicFailsOneRequestAndFlushesTheRest) {
  using enum verbs::CompletionStatus;
  const Datagram datagram = Emit();
  nic.AddFault({.kind = NicFault::Kind::kBreak});
  ASSERT_TRUE(Post(*sender, SendOf(1)) && Post(*sender, SendOf(2)));
  ASSERT_TRUE(Post(*receiver, ReceiveOf(3)) && Post(*receiver, ReceiveOf(4)));
  EXPECT_TRUE(TransmitAll().empty());
  EXPECT_EQ(nic.Receive(0, datagram), Arrival::kReceiveFailed);
  EXPECT_EQ(Outcomes(),
            (std::vector<Outcome>{{1, kFailed}, {2, kFlushed}, {3, kFailed}, {4, kFlushed}}));
}

TEST(FifoTest, KeepsItsOrderWhileGrowingAcrossTheWrap) {
  Fifo<int> fifo;
  int pushed = 0;
  for (int popped = 0; popped < 100; ++popped) {
    fifo.Push(pushed++);
    fifo.Push(pushed++);
    ASSERT_EQ(fifo[fifo.size() - 1], pushed - 1);
    ASSERT_EQ(fifo.Pop(), popped);
  }
}

}  // namespace
}  // namespace mprud::sim
