// What a device does with datagrams while all goes well.

#include <gmock/gmock.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <set>

#include "backends/os/device.h"
#include "tests/contract/fixture.h"

namespace mprud::contract {
namespace {

using testing::UnorderedElementsAre;

class Datagrams : public Contract {
 public:
  verbs::Grh GrhAt(uint32_t offset) const {
    return verbs::ParseGrh(std::span(b.target).subspan(offset).first<kGrhBytes>())
        .value_or(verbs::Grh{});
  }
};
MPRUD_CONTRACT_FOR(Datagrams, kAny);

TEST_P(Datagrams, TheDeviceDescribesItself) {
  const verbs::DeviceInfo& info = a.device.info();
  EXPECT_EQ(info.ports.size(), (GetParam().traits & kTwoPorts) != 0 ? 2 : 1);
  for (const verbs::PortInfo& port : info.ports) {
    EXPECT_TRUE(port.active);
    EXPECT_GE(port.mtu, 1024);
    EXPECT_EQ(port.addresses.size(), 1);
  }
  EXPECT_EQ(info.max_send_entries, verbs::kMaxEntries);
  EXPECT_EQ(info.max_receive_entries, verbs::kMaxEntries);
  EXPECT_GE(info.max_queue_depth, 2048);
  EXPECT_EQ(a.source_region->bytes().data(), a.source.data());
  EXPECT_EQ(a.source_region->bytes().size(), a.source.size());
  EXPECT_NE(a.address(), b.address());

  std::array<verbs::DeviceEvent, 1> events{};
  EXPECT_EQ(a.device.PollEvents(events), 0);
}

TEST_P(Datagrams, TheGrhAndTheCompletionSayWhoSent) {
  const auto other = a.MakeQueuePair();
  ASSERT_NE(other->number(), sender->number());
  Post(*receiver, b.ReceiveOf(1));
  Post(*other, SendOf(2, {{10, 100}}));

  const std::vector<Completion> got = Await(*b.receives, 1);
  ASSERT_EQ(got.size(), 1);
  EXPECT_EQ(got[0].status, kOk);
  EXPECT_EQ(got[0].length, kGrhBytes + 100);
  EXPECT_EQ(got[0].source_queue_pair, other->number());
  EXPECT_EQ(got[0].source_lid, a.address().lid);
  EXPECT_EQ(GrhAt(0).source, a.address().gid);
  EXPECT_EQ(GrhAt(0).destination, b.address().gid);
  EXPECT_TRUE(Holds(kGrhBytes, {10, 100}));
  EXPECT_TRUE(BlankFrom(kGrhBytes + 100));
}

TEST_P(Datagrams, WhatADatagramSaysOfItsSenderIsEnoughToAnswerIt) {
  Post(*receiver, b.ReceiveOf(1));
  Post(*sender, a.ReceiveOf(2));
  Post(*sender, SendOf(3));
  const std::vector<Completion> got = Await(*b.receives, 1);
  ASSERT_EQ(got.size(), 1);

  const auto back = Must(b.device.CreateAddressHandle(
      {.source = b.address(),
       .destination = {.gid = GrhAt(0).source, .lid = got[0].source_lid},
       .flow_label = 0xfffff}));
  Probe(b, a, *back);
  Post(*receiver, {.id = 4,
                   .handle = back.get(),
                   .remote_queue_pair = got[0].source_queue_pair,
                   .remote_q_key = kQKey,
                   .signalled = true});
  EXPECT_EQ(AwaitOutcomes(*b.sends, 1), (Outcomes{{4, kOk}}));
  EXPECT_EQ(AwaitOutcomes(*a.receives, 1), (Outcomes{{2, kOk}}));
}

TEST_P(Datagrams, IdsAndImmediatesKeepAllTheirBits) {
  for (const uint32_t immediate : {0U, 0x01020304U, 0xffffffffU}) {
    const uint64_t id = ~uint64_t{immediate};
    verbs::SendRequest send = SendOf(immediate, {{0, 8}});
    send.id = id;
    Post(*receiver, b.ReceiveOf(id));
    Post(*sender, send);
    EXPECT_EQ(AwaitOutcomes(*a.sends, 1), (Outcomes{{id, kOk}}));
    const std::vector<Completion> got = Await(*b.receives, 1);
    ASSERT_EQ(got.size(), 1);
    EXPECT_EQ(got[0].id, id);
    EXPECT_TRUE(got[0].has_immediate);
    EXPECT_EQ(got[0].immediate, immediate);
  }
}

// Lengths that are no multiple of four are padded on a RoCE wire, and short sends go inline.
TEST_P(Datagrams, EveryLengthFitsAReceiveOfExactlyThatLength) {
  for (const uint32_t length : {0U, 1U, 2U, 3U, 63U, 257U, 1000U, mtu() - 1, mtu()}) {
    SCOPED_TRACE(length);
    Post(*receiver, b.ReceiveOf(1, {{0, kGrhBytes + length}}));
    Post(*sender, length == 0 ? SendOf(2) : SendOf(2, {{length, length}}));
    const std::vector<Completion> got = Await(*b.receives, 1);
    ASSERT_EQ(got.size(), 1);
    ASSERT_EQ(got[0].status, kOk);
    EXPECT_EQ(got[0].length, kGrhBytes + length);
    EXPECT_TRUE(Holds(kGrhBytes, {length, length}));
    EXPECT_TRUE(BlankFrom(kGrhBytes + length));
  }
}

TEST_P(Datagrams, AnEmptyDatagramUsesUpAReceiveAndWritesOnlyItsGrh) {
  Post(*receiver, b.ReceiveOf(1, {{0, kGrhBytes}, {1000, mtu()}}));
  Post(*sender, SendOf(9));
  const std::vector<Completion> got = Await(*b.receives, 1);
  ASSERT_EQ(got.size(), 1);
  EXPECT_EQ(got[0].length, kGrhBytes);
  EXPECT_EQ(got[0].immediate, 9);
  EXPECT_EQ(GrhAt(0).source, a.address().gid);
  EXPECT_TRUE(BlankFrom(kGrhBytes));
}

TEST_P(Datagrams, TwoEntriesAreGatheredInOrder) {
  for (const uint32_t second : {5U, 900U}) {
    Post(*receiver, b.ReceiveOf(1));
    Post(*sender, SendOf(2, {{5000, 17}, {3, second}}));
    ASSERT_EQ(AwaitOutcomes(*b.receives, 1), (Outcomes{{1, kOk}}));
    EXPECT_TRUE(Holds(kGrhBytes, {5000, 17}));
    EXPECT_TRUE(Holds(kGrhBytes + 17, {3, second}));
  }
}

TEST_P(Datagrams, TheGrhAndThePayloadAreScatteredWhereverTheFirstEntryEnds) {
  for (const uint32_t first : {kGrhBytes, kGrhBytes + 100, 25U}) {
    SCOPED_TRACE(first);
    std::ranges::fill(b.target, kBlank);
    const uint32_t rest = kGrhBytes + 600 - first;
    Post(*receiver, b.ReceiveOf(1, {{2000, first}, {0, 1000}}));
    Post(*sender, SendOf(2, {{0, 600}}));
    ASSERT_EQ(AwaitOutcomes(*b.receives, 1), (Outcomes{{1, kOk}}));
    EXPECT_TRUE(BlankFrom(2000 + first));
    EXPECT_EQ(b.target[rest], kBlank);

    std::copy_n(b.target.begin(), rest, b.target.begin() + 2000 + first);
    EXPECT_EQ(GrhAt(2000).source, a.address().gid);
    EXPECT_TRUE(Holds(2000 + kGrhBytes, {0, 600}));
  }
}

// Equal lengths with a shorter one among them, as a device that sends in batches must cut them.
TEST_P(Datagrams, ABurstTakesTheOldestReceivesInOrder) {
  const auto length_of = [](uint32_t i) { return i % 5 == 3 ? 10 * i : 900; };
  std::vector<verbs::ReceiveRequest> receives;
  std::vector<verbs::SendRequest> sends;
  Outcomes in_order;
  for (uint32_t i = 0; i < kDepth; ++i) {
    receives.push_back(b.ReceiveOf(100 + i, {{i * 1000, 1000}}));
    sends.push_back(SendOf(i, {{i, length_of(i)}}));
    in_order.emplace_back(i, kOk);
  }
  ASSERT_EQ(receiver->PostReceives(receives), kDepth);
  ASSERT_EQ(sender->PostSends(sends), kDepth);

  EXPECT_EQ(AwaitOutcomes(*a.sends, kDepth), in_order);
  for (uint32_t i = 0; i < kDepth; ++i) {
    const std::vector<Completion> got = Await(*b.receives, 1);
    ASSERT_EQ(got.size(), 1);
    EXPECT_EQ(got[0].id, 100 + i);
    EXPECT_EQ(got[0].immediate, i);
    EXPECT_EQ(got[0].length, kGrhBytes + length_of(i));
    EXPECT_TRUE(Holds(i * 1000 + kGrhBytes, {i, length_of(i)})) << i;
  }
}

TEST_P(Datagrams, OverlappingReceivesFromTheTopDownLeaveAWholeMessage) {
  constexpr uint32_t kChunks = 8;
  std::vector<verbs::SendRequest> sends;
  for (uint32_t i = kChunks; i-- > 0;) {
    Post(*receiver, b.ReceiveOf(i, {{i * mtu(), kGrhBytes + mtu()}}));
    sends.push_back(SendOf(i, {{i * mtu(), mtu()}}));
  }
  ASSERT_EQ(sender->PostSends(sends), kChunks);
  ASSERT_EQ(Await(*b.receives, kChunks).size(), kChunks);
  EXPECT_TRUE(Holds(kGrhBytes, {0, kChunks * mtu()}));
  EXPECT_TRUE(BlankFrom(kGrhBytes + kChunks * mtu()));
}

TEST_P(Datagrams, QueuePairsShareACompletionQueueAndOneBurstReachesEach) {
  const auto second = b.MakeQueuePair();
  std::vector<verbs::SendRequest> sends;
  for (uint32_t i = 0; i < 4; ++i) {
    verbs::QueuePair& to = i % 2 == 0 ? *receiver : *second;
    Post(to, b.ReceiveOf(i, {{i * 1000, 1000}}));
    sends.push_back(SendOf(i, {{i, 800}}));
    sends.back().remote_queue_pair = to.number();
  }
  ASSERT_EQ(sender->PostSends(sends), 4);
  EXPECT_THAT(
      AwaitOutcomes(*b.receives, 4),
      UnorderedElementsAre(Outcome{0, kOk}, Outcome{1, kOk}, Outcome{2, kOk}, Outcome{3, kOk}));
  for (uint32_t i = 0; i < 4; ++i) EXPECT_TRUE(Holds(i * 1000 + kGrhBytes, {i, 800})) << i;
}

TEST_P(Datagrams, SendsAndReceivesShareACompletionQueue) {
  verbs::QueuePairConfig config = b.Config();
  config.send_completions = config.receive_completions;
  const auto back = Reach(b, a);
  const auto both = Must(b.device.CreateQueuePair(config));
  Post(*both, b.ReceiveOf(1));
  Post(*both, {.id = 2, .handle = back.get(), .remote_q_key = kQKey, .signalled = true});
  verbs::SendRequest send = SendOf(3);
  send.remote_queue_pair = both->number();
  Post(*sender, send);
  EXPECT_THAT(AwaitOutcomes(*b.receives, 2),
              UnorderedElementsAre(Outcome{1, kOk}, Outcome{2, kOk}));
}

TEST_P(Datagrams, UnsignalledSendsArriveAndFreeTheirPlacesWithALaterCompletion) {
  for (uint32_t round = 0; round < 10; ++round) {
    for (uint32_t i = 1; i <= kDepth; ++i) {
      verbs::SendRequest send = SendOf(i, {{0, 20}});
      send.signalled = i == kDepth;
      Post(*receiver, b.ReceiveOf(i));
      Post(*sender, send);
    }
    ASSERT_EQ(AwaitOutcomes(*a.sends, 1), (Outcomes{{kDepth, kOk}}));
    ASSERT_EQ(Await(*b.receives, kDepth).size(), kDepth);
  }
  EXPECT_EQ(Settled(*a.sends), Outcomes{});
}

// A device may round a depth up.
TEST_P(Datagrams, AFullReceiveQueueTakesAPrefixAndLosesNoneOfIt) {
  std::vector<verbs::ReceiveRequest> receives;
  for (uint32_t i = 0; i < 8 * kDepth; ++i) receives.push_back(b.ReceiveOf(i));
  const size_t taken = receiver->PostReceives(receives);
  ASSERT_GE(taken, kDepth);
  ASSERT_LT(taken, receives.size());
  EXPECT_EQ(receiver->PostReceives(receives), 0);

  for (uint32_t i = 0; i < taken; ++i) {
    Post(*sender, SendOf(i));
    ASSERT_EQ(AwaitOutcomes(*a.sends, 1), (Outcomes{{i, kOk}}));
    ASSERT_EQ(AwaitOutcomes(*b.receives, 1), (Outcomes{{i, kOk}}));
  }
  EXPECT_TRUE(Carries());
}

TEST_P(Datagrams, AFullSendQueueTakesAPrefixAndCompletesJustThat) {
  std::vector<verbs::SendRequest> sends;
  for (uint32_t i = 0; i < 8 * kDepth; ++i) sends.push_back(SendOf(i));
  const size_t taken = sender->PostSends(sends);
  ASSERT_GE(taken, kDepth);
  ASSERT_LT(taken, sends.size());

  const Outcomes done = AwaitOutcomes(*a.sends, taken);
  ASSERT_EQ(done.size(), taken);
  EXPECT_EQ(done.back(), Outcome(taken - 1, kOk));
  EXPECT_EQ(Settled(*a.sends), Outcomes{});
  EXPECT_TRUE(Carries());
}

TEST_P(Datagrams, EmptyBurstsDoNothing) {
  EXPECT_EQ(sender->PostSends({}), 0);
  EXPECT_EQ(receiver->PostReceives({}), 0);
  EXPECT_EQ(b.receives->Poll({}), 0);
  EXPECT_TRUE(Carries());
}

class Ports : public Datagrams {};
MPRUD_CONTRACT_FOR(Ports, kTwoPorts);

TEST_P(Ports, ShareRegionsAndCompletionQueuesAndKeepTheirOwnAddresses) {
  const auto far_handle = Reach(a, b, 1);
  const auto far_sender = a.MakeQueuePair(1);
  const auto far_receiver = b.MakeQueuePair(1);
  Post(*receiver, b.ReceiveOf(1));
  Post(*far_receiver, b.ReceiveOf(2, {{2000, 1000}}));
  Post(*sender, SendOf(3, {{0, 900}}));
  verbs::SendRequest send = SendOf(4, {{5, 900}});
  send.handle = far_handle.get();
  send.remote_queue_pair = far_receiver->number();
  Post(*far_sender, send);

  EXPECT_THAT(AwaitOutcomes(*a.sends, 2), UnorderedElementsAre(Outcome{3, kOk}, Outcome{4, kOk}));
  EXPECT_THAT(AwaitOutcomes(*b.receives, 2),
              UnorderedElementsAre(Outcome{1, kOk}, Outcome{2, kOk}));
  EXPECT_TRUE(Holds(kGrhBytes, {0, 900}));
  EXPECT_TRUE(Holds(2000 + kGrhBytes, {5, 900}));
  EXPECT_EQ(GrhAt(0).source, a.address(0).gid);
  EXPECT_EQ(GrhAt(2000).source, a.address(1).gid);
  EXPECT_EQ(GrhAt(2000).destination, b.address(1).gid);
}

TEST_P(Ports, AQueuePairHearsOnlyItsOwnPort) {
  const auto far_receiver = b.MakeQueuePair(1);
  Post(*far_receiver, b.ReceiveOf(1));
  verbs::SendRequest send = SendOf(2);
  send.remote_queue_pair = far_receiver->number();
  Post(*sender, send);
  EXPECT_EQ(Settled(*b.receives), Outcomes{});
}

class Sleep : public Contract {
 public:
  Sleep() : Contract(/*can_sleep=*/true) {}

  bool Readable(int milliseconds) const {
    pollfd watch{.fd = sleeper.descriptor(), .events = POLLIN};
    return poll(&watch, 1, milliseconds) == 1;
  }

  // As a loop does before it sleeps.
  bool Arms() {
    return RunUntil([&] {
      Completion completion{};
      verbs::DeviceEvent event{};
      EXPECT_EQ(b.receives->Poll({&completion, 1}) + b.sends->Poll({&completion, 1}), 0);
      EXPECT_EQ(sleeper.PollEvents({&event, 1}), 0);
      return sleeper.Arm();
    });
  }

  os::Device& sleeper = dynamic_cast<os::Device&>(b.device);
};
MPRUD_CONTRACT_FOR(Sleep, kSleeps);

TEST_P(Sleep, AnIdleDeviceStaysQuietAndEachDatagramWakesIt) {
  for (uint32_t i = 0; i < 3; ++i) {
    Post(*receiver, b.ReceiveOf(i));
    ASSERT_TRUE(Arms());
    EXPECT_FALSE(Readable(5));
    Post(*sender, SendOf(i));
    ASSERT_EQ(AwaitOutcomes(*a.sends, 1), (Outcomes{{i, kOk}}));
    ASSERT_TRUE(Readable(20'000));
    EXPECT_EQ(AwaitOutcomes(*b.receives, 1), (Outcomes{{i, kOk}}));
  }
}

TEST_P(Sleep, ItNeverSleepsOnCompletionsThatOnePollLeftBehind) {
  for (uint32_t i = 0; i < kDepth; ++i) Post(*receiver, b.ReceiveOf(i));
  ASSERT_TRUE(Arms());
  for (uint32_t i = 0; i < kDepth; ++i) Post(*sender, SendOf(i));
  ASSERT_EQ(Settled(*a.sends).size(), kDepth);

  for (uint32_t i = 0; i < kDepth; ++i) {
    ASSERT_TRUE(!sleeper.Arm() || Readable(0)) << "with " << kDepth - i << " waiting";
    ASSERT_EQ(AwaitOutcomes(*b.receives, 1), (Outcomes{{i, kOk}}));
  }
  EXPECT_TRUE(Arms());
}

TEST_P(Sleep, ItNeverSleepsOnItsOwnSend) {
  const auto back = Reach(b, a);
  ASSERT_TRUE(Arms());
  Post(*receiver, {.id = 1, .handle = back.get(), .remote_q_key = kQKey, .signalled = true});
  EXPECT_TRUE(!sleeper.Arm() || Readable(20'000));
  EXPECT_EQ(AwaitOutcomes(*b.sends, 1), (Outcomes{{1, kOk}}));
}

TEST_P(Sleep, WithoutEventModeItNeverArms) {
  const std::unique_ptr<Rig> busy = Must(GetParam().make(/*can_sleep=*/false));
  auto& device = dynamic_cast<os::Device&>(busy->device(0));
  EXPECT_FALSE(device.Arm());
  EXPECT_FALSE(device.Arm());
}

}  // namespace
}  // namespace mprud::contract
