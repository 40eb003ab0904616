// The device's own calls, where a real NIC cannot be made to show them.

#include <endian.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <numeric>
#include <set>
#include <vector>

#include "tests/unit/ibverbs/fixture.h"

namespace mprud::fake {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Ne;
using testing::Not;
using testing::Pair;
using verbs::CompletionStatus;
using HandlePtr = std::unique_ptr<verbs::AddressHandle>;
using Ids = std::vector<uint64_t>;

constexpr uint32_t kQKey = 5;
constexpr uint32_t kDepth = 256;

// One device of two NICs, with a queue pair on each. Both complete on one queue.
class DeviceTest : public FabricTest {
 protected:
  void Open(os::DeviceOptions options = {}) {
    queue_pairs = {};
    completions = nullptr;
    region = nullptr;
    options.name = "own";
    device = Must(OpenDevice(options));
    region = Must(device->Register(memory, verbs::Access::kWritable));
    completions = Must(device->CreateCompletionQueue(8 * kDepth));
    for (uint32_t port = 0; port < 2; ++port) {
      queue_pairs[port] = Must(device->CreateQueuePair(
          {port, kQKey, kDepth, kDepth, completions.get(), completions.get()}));
    }
  }

  Result<HandlePtr> Route(const std::string& to, uint32_t label = 1) {
    return device->CreateAddressHandle({0, {Gid("10.0.0.1")}, {Gid(to)}, label});
  }

  // From the first NIC to the second. A send is repeated until its handle is ready.
  HandlePtr ReadyRoute(uint32_t label = 1, uint32_t host = 1) {
    HandlePtr handle = Must(Route("10.0.1." + std::to_string(host), label));
    EXPECT_TRUE(Eventually([&] {
      Post({Send(0, handle)});
      Poll();
      return Get(first.last_route).grh.flow_label == label;
    }));
    return handle;
  }

  // Of a datagram of that priority, as it left the NIC.
  std::pair<int, int> ClassAndLevel(uint8_t priority) {
    const HandlePtr handle =
        Must(device->CreateAddressHandle({0, {Gid("10.0.0.1")}, {Gid("10.0.1.1")}, 5, priority}));
    Receive(7);
    EXPECT_TRUE(Eventually([&] {
      Post({Send(0, handle)});
      return std::ranges::count(Poll(), 7) == 1;
    }));
    const ibv_ah_attr route = Get(first.last_route);
    return {route.grh.traffic_class, route.sl};
  }

  verbs::SendRequest Send(uint64_t id, const HandlePtr& handle, bool signalled = true,
                          uint32_t bytes = 8, uint32_t q_key = kQKey) {
    return {id,        handle.get(), queue_pairs[1]->number(),
            q_key,     0x01020304,   1,
            signalled, false,        {{{memory.data(), bytes, region->key()}}}};
  }

  void Post(const std::vector<verbs::SendRequest>& sends) {
    EXPECT_EQ(queue_pairs[0]->PostSends(sends), sends.size());
  }

  void Receive(uint64_t id, uint32_t bytes = 2048) {
    const verbs::ReceiveRequest request{id, 1, {{{&memory[2048], bytes, region->key()}}}};
    EXPECT_EQ(queue_pairs[1]->PostReceives({&request, 1}), 1U);
  }

  Ids Poll(CompletionStatus status = CompletionStatus::kOk) {
    Ids ids;
    for (verbs::Completion completion{}; completions->Poll({&completion, 1}) == 1;) {
      if (completion.status == status) ids.push_back(completion.id);
    }
    return ids;
  }

  // The ports that went up or down, after a wake-up.
  std::vector<std::pair<uint32_t, bool>> Events() {
    device->Arm();
    std::vector<std::pair<uint32_t, bool>> events;
    for (verbs::DeviceEvent event{}; device->PollEvents({&event, 1}) == 1;) {
      events.emplace_back(event.port, event.kind == verbs::DeviceEvent::Kind::kPortUp);
    }
    return events;
  }

  bool Readable() {
    pollfd watched{device->descriptor(), POLLIN, 0};
    return poll(&watched, 1, 0) == 1;
  }

  Nic& first = fabric.AddNic("own0", {"10.0.0.1"});
  Nic& second = fabric.AddNic("own1", {"10.0.1.1"});
  std::array<std::byte, 4096> memory{};
  std::unique_ptr<os::Device> device;
  std::unique_ptr<verbs::MemoryRegion> region;
  std::unique_ptr<verbs::CompletionQueue> completions;
  std::array<std::unique_ptr<verbs::QueuePair>, 2> queue_pairs;
};

TEST_F(DeviceTest, ADatagramCarriesItsClassLevelLabelAndImmediate) {
  Open({.traffic_class = 106, .service_level = 3});
  const HandlePtr handle = ReadyRoute(0xabcde);
  Receive(7);
  Post({Send(1, handle, false)});
  verbs::Completion received{};
  ASSERT_EQ(completions->Poll({&received, 1}), 1U);
  EXPECT_EQ(received.id, 7U);
  EXPECT_EQ(received.immediate, 0x01020304U);
  EXPECT_EQ(received.source_queue_pair, queue_pairs[0]->number());
  EXPECT_EQ(received.source_lid, 0);
  EXPECT_EQ(first.last_immediate, htobe32(0x01020304));
  EXPECT_EQ(first.last_route.grh.traffic_class, 106);
  EXPECT_EQ(first.last_route.grh.sgid_index, 3);
  EXPECT_EQ(first.last_route.sl, 3);
}

TEST_F(DeviceTest, EachPriorityHasItsOwnClassAndLevelEvenWithOneLabelAndPlace) {
  Open({.traffic_class = 104, .service_level = 9});
  const HandlePtr usual = ReadyRoute(5);
  EXPECT_THAT(ClassAndLevel(1), Pair(0x22, 1));
  EXPECT_THAT(ClassAndLevel(7), Pair(0xe2, 7));
  EXPECT_THAT(ClassAndLevel(0), Pair(106, 9));
  EXPECT_EQ(device->CreateAddressHandle({0, {Gid("10.0.0.1")}, {}, 5, verbs::kPriorities}).code(),
            Code::kInvalidArgument);
}

TEST_F(DeviceTest, ByDefaultNoPriorityIsInTheClassOfPfcOrOfCongestionNotices) {
  Open();
  int below = -1;
  for (uint8_t priority = 0; priority < verbs::kPriorities; ++priority) {
    const auto [traffic_class, level] = ClassAndLevel(priority);
    EXPECT_THAT((std::array{traffic_class >> 5, level}), Each(AllOf(Ne(3), Ne(6))));
    EXPECT_GT(traffic_class, std::exchange(below, traffic_class));
  }
}

TEST_F(DeviceTest, TheUserChoosesEachPrioritysClassBeforeOrAfterOpening) {
  Open({.priority_dscp = {1, 2, 26, 4, 5, 48, 63}});
  EXPECT_THAT(ClassAndLevel(3), Pair(106, 3));
  EXPECT_THAT(ClassAndLevel(6), Pair(194, 6));
  device->traffic_classes().Set(3, 96);
  EXPECT_THAT(ClassAndLevel(3), Pair(98, 3));
}

TEST_F(DeviceTest, WithEcnOffNoDatagramAsksForMarks) {
  Open({.traffic_class = 106, .ecn = false});
  EXPECT_THAT(ClassAndLevel(0), Pair(104, 0));
  EXPECT_THAT(ClassAndLevel(7), Pair(0xe0, 7));
}

TEST_F(DeviceTest, ABurstIsOneChainWithOneSignalAndSmallSendsInline) {
  first.max_inline = 40;
  Open();
  const HandlePtr handle = ReadyRoute();
  first.posts = first.inline_sends = first.signalled_sends = 0;
  Post({Send(1, handle, false, 32), Send(2, handle, false, 33), Send(3, handle, true, 1000)});
  EXPECT_THAT(Poll(), ElementsAre(3));
  EXPECT_EQ(first.posts, 1);
  EXPECT_EQ(first.inline_sends, 1);
  EXPECT_EQ(first.signalled_sends, 1);
}

TEST_F(DeviceTest, SendsOnADeadPathCompleteInTheirTurn) {
  fabric.neighbours_block = true;
  Open();
  const HandlePtr live = ReadyRoute();
  const HandlePtr dead = Must(Route("10.9.9.9"));
  Set(first.holds_sends, true);
  Post({Send(1, dead), Send(2, live, false)});
  Post({Send(3, dead), Send(4, live), Send(5, dead, false), Send(6, dead)});
  EXPECT_THAT(Poll(), ElementsAre(1));
  fabric.ReleaseSends(first);
  EXPECT_THAT(Poll(), ElementsAre(3, 4, 6));
}

TEST_F(DeviceTest, DeadPathsHoldUpNoOtherHandle) {
  fabric.neighbours_block = true;
  Open();
  std::vector<HandlePtr> dead;
  for (int i = 1; i <= 8; ++i) dead.push_back(Must(Route("10.9.9." + std::to_string(i))));
  ReadyRoute();
  EXPECT_TRUE(Eventually([&] { return Get(fabric.blocked_calls) == 8; }));
}

TEST_F(DeviceTest, ANewLabelBorrowsTheOldHandleUntilItsOwnIsMade) {
  Open();
  ReadyRoute(1);
  Set(second.ports[0].cut, true);
  const HandlePtr handle = Must(Route("10.0.1.1", 2));
  const uint64_t sent = first.ports[0].datagrams_sent;
  Post({Send(1, handle)});
  EXPECT_EQ(first.ports[0].datagrams_sent, sent + 1);
  EXPECT_EQ(first.last_route.grh.flow_label, 1U);
  Set(second.ports[0].cut, false);
  ReadyRoute(2);
  EXPECT_EQ(Get(first.handles_made), 2);
}

TEST_F(DeviceTest, AHandleThatWentBeforeItsNeighbourAnsweredServesTheNext) {
  fabric.neighbours_block = second.ports[0].cut = true;
  Open({.can_sleep = true});
  Must(Route("10.0.1.1", 1));
  Set(second.ports[0].cut, false);
  ASSERT_TRUE(Eventually([&] { return Readable(); }));
  Set(second.ports[0].cut, true);
  const HandlePtr handle = Must(Route("10.0.1.1", 2));
  Post({Send(1, handle)});
  EXPECT_EQ(first.ports[0].datagrams_sent, 1U);
}

TEST_F(DeviceTest, AHandleOutlivesTheSendsThatNameIt) {
  Open({.can_sleep = true});
  const HandlePtr handle = ReadyRoute();
  Set(first.holds_sends, true);
  Post({Send(1, handle)});
  Set(first.ports[0].gids, {{9, {Gid("10.0.0.1")}}});
  fabric.Raise(first, IBV_EVENT_GID_CHANGE);
  EXPECT_TRUE(Eventually([&] { return Events().empty() && Get(first.handles) == 2; }));
  fabric.ReleaseSends(first);
  EXPECT_TRUE(
      Eventually([&] { return Poll().empty() && Events().empty() && Get(first.handles) == 1; }));
}

TEST_F(DeviceTest, UnusedHandlesAreBoundedAndGiveWayAtTheLimit) {
  first.limits.max_ah = 3;
  for (uint32_t i = 4; i < 12; ++i) second.ports[0].gids[i] = {Gid("10.0.1." + std::to_string(i))};
  Open();
  std::vector<HandlePtr> held;
  for (uint32_t i = 4; i < 9; ++i) ReadyRoute(i, i);
  for (uint32_t i = 9; i < 12; ++i) held.push_back(ReadyRoute(i, i));
  const Result<HandlePtr> refused = Route("10.0.1.1");
  ASSERT_EQ(refused.code(), Code::kDeviceFailure);
  EXPECT_THAT(refused.error().message, HasSubstr("all 3 address handles of own0"));
  held.pop_back();
  ReadyRoute();
}

TEST_F(DeviceTest, PathsShareHandlesThatRunShortAndKeepSeveralRoutes) {
  first.limits.max_ah = 128;
  for (uint32_t i = 4; i < 16; ++i) second.ports[0].gids[i] = {Gid("10.0.1." + std::to_string(i))};
  Open();
  std::vector<HandlePtr> held;
  for (uint32_t host = 4; host < 16; ++host) {
    for (uint32_t path = 0; path < 64; ++path) {
      held.push_back(Must(Route("10.0.1." + std::to_string(host), 64 * host + path)));
    }
  }
  const auto count_routes = [&](size_t peer) {
    std::set<uint32_t> labels;
    for (const HandlePtr& handle : std::span(held).subspan(64 * peer, 64)) {
      Post({Send(0, handle)});
      Poll();
      labels.insert(Get(first.last_route).grh.flow_label);
    }
    return labels.size();
  };
  // One peer has 64, six have 8, and five have one.
  EXPECT_TRUE(Eventually([&] { return Events().empty() && Get(first.handles) == 117; }));
  EXPECT_TRUE(Eventually([&] { return count_routes(0) == 64 && count_routes(6) == 8; }));
  EXPECT_EQ(count_routes(11), 1);
  held.clear();
  const HandlePtr one = ReadyRoute(7, 15);
  ReadyRoute(8, 15);
}

TEST_F(DeviceTest, AResetKeepsEarlierCompletionsAndDiscardsTheRest) {
  Open();
  const HandlePtr handle = ReadyRoute();
  Receive(1);
  Receive(2);
  Post({Send(9, handle, false)});
  ASSERT_TRUE(queue_pairs[1]->Reset(kQKey).ok());
  Receive(3);
  Post({Send(9, handle, false)});
  EXPECT_THAT(Poll(), ElementsAre(1, 3));
}

TEST_F(DeviceTest, AQKeyChangesOnADriverThatTakesOneOnlyAtTheStart) {
  second.changes_q_key = false;
  Open();
  const HandlePtr handle = ReadyRoute();
  ASSERT_TRUE(queue_pairs[1]->SetQKey(6).ok());
  Receive(1);
  Post({Send(9, handle, false)});
  EXPECT_THAT(Poll(), IsEmpty());
  EXPECT_EQ(queue_pairs[1]->SetQKey(7).code(), Code::kDeviceFailure);
  Post({Send(9, handle, false, 8, 6)});
  EXPECT_THAT(Poll(), ElementsAre(1));
}

TEST_F(DeviceTest, AFatalQueuePairFlushesWhatWasPostedAndWhatComesLater) {
  Open({.can_sleep = true});
  const HandlePtr handle = ReadyRoute();
  Receive(1);
  fabric.BreakQueuePair(queue_pairs[0]->number());
  fabric.BreakQueuePair(queue_pairs[1]->number());
  EXPECT_THAT(Events(), IsEmpty());
  Receive(2);
  Post({Send(3, handle, false)});
  EXPECT_THAT(Poll(CompletionStatus::kFlushed), ElementsAre(1, 2, 3));
}

TEST_F(DeviceTest, AFatalEventFromBeforeAResetIsIgnored) {
  Open({.can_sleep = true});
  const HandlePtr handle = ReadyRoute();
  fabric.BreakQueuePair(queue_pairs[1]->number());
  ASSERT_TRUE(queue_pairs[1]->Reset(kQKey).ok());
  Receive(1);
  Events();
  Post({Send(9, handle, false)});
  EXPECT_THAT(Poll(), ElementsAre(1));
}

TEST_F(DeviceTest, AKeyOfARegionThatIsGoneIsAProtectionError) {
  Open();
  const HandlePtr handle = ReadyRoute();
  verbs::SendRequest send = Send(1, handle, false, 1000);
  send.entries[0].key = Must(device->Register(memory, verbs::Access::kReadOnly))->key();
  Post({send});
  EXPECT_THAT(Poll(CompletionStatus::kProtection), ElementsAre(1));
}

TEST_F(DeviceTest, ARegionBeyondTheLimitOfANicIsRefusedWithThatLimit) {
  second.limits.max_mr_size = memory.size();
  Open();
  const std::vector<std::byte> more(memory.size() + 1);
  const auto refused = device->Register(more, verbs::Access::kReadOnly);
  ASSERT_EQ(refused.code(), Code::kInvalidArgument);
  EXPECT_THAT(refused.error().message, testing::EndsWith("up to " + std::to_string(memory.size())));
}

TEST_F(DeviceTest, AnotherThreadMayRegisterThousandsOfRegionsWhileSendsGoOn) {
  Open();
  const HandlePtr handle = ReadyRoute();
  std::vector<std::unique_ptr<verbs::MemoryRegion>> others(5000);
  std::thread registrar([&] {
    for (auto& other : others) other = Must(device->Register(memory, verbs::Access::kReadOnly));
  });
  verbs::SendRequest send = Send(1, handle, true, 1000);
  for (int turn = 0; turn < 200; ++turn) {
    if (turn == 199) {
      registrar.join();
      send.entries[0].key = others.back()->key();
    }
    Post({send});
    EXPECT_THAT(Poll(), ElementsAre(1));
  }
}

TEST_F(DeviceTest, APortIsDownWhileItsLinkIsOrItsGidIsGone) {
  Open({.can_sleep = true});
  ASSERT_TRUE(device->Arm());
  fabric.SetPortState(second, 1, IBV_PORT_DOWN);
  EXPECT_TRUE(Readable());
  EXPECT_THAT(Events(), ElementsAre(Pair(1, false)));
  Set(second.ports[0].gids, {});
  fabric.SetPortState(second, 1, IBV_PORT_ACTIVE);
  EXPECT_THAT(Events(), IsEmpty());
  EXPECT_FALSE(device->info().ports[1].active);
  Set(second.ports[0].gids, {{5, {Gid("10.0.1.1")}}});
  fabric.Raise(second, IBV_EVENT_GID_CHANGE);
  EXPECT_THAT(Events(), ElementsAre(Pair(1, true)));
}

TEST_F(DeviceTest, AChangeThatShowsOnlyAfterItsEventIsStillSeen) {
  Open({.can_sleep = true});
  fabric.Raise(second, IBV_EVENT_PORT_ERR);
  device->Arm();
  Set(second.ports[0].attributes.state, IBV_PORT_DOWN);
  EXPECT_TRUE(Eventually([&] { return !Events().empty(); }));
}

TEST_F(DeviceTest, ABrokenCompletionQueueTakesDownItsNicAlone) {
  Open({.can_sleep = true});
  Receive(1);
  fabric.Raise(second, IBV_EVENT_CQ_ERR);
  EXPECT_THAT(Events(), ElementsAre(Pair(1, false)));
  EXPECT_THAT(Poll(CompletionStatus::kFlushed), ElementsAre(1));
  EXPECT_TRUE(queue_pairs[1]->Reset(kQKey).ok());
  fabric.Raise(second, IBV_EVENT_DEVICE_FATAL);
  EXPECT_TRUE(device->Arm());
  EXPECT_FALSE(Readable());
}

TEST_F(DeviceTest, ABusyNicStarvesNoOther) {
  Open();
  const HandlePtr handle = ReadyRoute();
  Receive(7);
  Post(std::vector(100, Send(1, handle)));
  std::array<verbs::Completion, 2> two{};
  for (verbs::Completion& one : two) ASSERT_EQ(completions->Poll({&one, 1}), 1U);
  EXPECT_EQ(two[0].id + two[1].id, 8U);
}

TEST_F(DeviceTest, AShallowCompletionQueueIsNeverOverrun) {
  first.limits.max_cqe = 10;
  Open();
  const HandlePtr handle = ReadyRoute();
  const std::vector sends(20, Send(1, handle));
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(queue_pairs[0]->PostSends(sends), 10U);
    EXPECT_EQ(Poll().size(), 10U);
  }
}

TEST_F(DeviceTest, MoreCompletionsThanOnePollTakesBehindOneWakeUp) {
  Open({.can_sleep = true});
  const HandlePtr handle = ReadyRoute();
  Ids posted(200);
  std::iota(posted.begin(), posted.end(), 1);
  for (int round = 0; round < 2; ++round) {
    for (const uint64_t id : posted) Receive(id);
    ASSERT_TRUE(device->Arm());
    EXPECT_FALSE(Readable());
    Post(std::vector(posted.size() - 1, Send(0, handle, false)));
    Post({Send(0, handle)});
    EXPECT_TRUE(Readable());
    Ids seen;
    do {
      std::array<verbs::Completion, 16> burst{};
      for (const verbs::Completion& one : std::span(burst).first(completions->Poll(burst))) {
        if (one.id != 0) seen.push_back(one.id);
      }
    } while (!device->Arm());
    EXPECT_THAT(seen, ElementsAreArray(posted));
  }
}

TEST_F(DeviceTest, WithoutEventModeItNeverSleepsYetSeesEvents) {
  Open();
  EXPECT_FALSE(device->Arm());
  fabric.SetPortState(first, 1, IBV_PORT_DOWN);
  EXPECT_TRUE(Eventually([&] { return !Events().empty(); }));
}

TEST_F(DeviceTest, IntelAndBroadcomSendInlineAllThatTheyCan) {
  for (const auto& [vendor, most] : {std::pair(Vendor::kIntel, 101U), {Vendor::kBroadcom, 96U}}) {
    first.Imitate(vendor);
    Open();
    const HandlePtr handle = ReadyRoute();
    first.inline_sends = 0;
    Post({Send(1, handle, false, most), Send(2, handle, true, most + 1)});
    EXPECT_THAT(Poll(), ElementsAre(2));
    EXPECT_EQ(first.inline_sends, 1);
  }
}

TEST_F(DeviceTest, OnIntelAResetMakesANewQueuePairAndFlushesNothing) {
  second.Imitate(Vendor::kIntel);
  Open();
  const HandlePtr handle = ReadyRoute();
  Receive(1);
  Receive(2);
  Post({Send(9, handle, false)});
  ASSERT_TRUE(queue_pairs[1]->Reset(6).ok());
  Receive(3);
  Post({Send(9, handle, false, 8, 6)});
  std::array<verbs::Completion, 4> seen{};
  ASSERT_EQ(completions->Poll(seen), 2U);
  EXPECT_THAT((Ids{seen[0].id, seen[1].id}), ElementsAre(1, 3));
  EXPECT_EQ(fabric.queue_pairs.size(), 2U);
}

TEST_F(DeviceTest, AQueuePairThatCouldNotBeMadeAgainIsMadeByALaterReset) {
  second.Imitate(Vendor::kIntel);
  Open();
  const HandlePtr handle = ReadyRoute();
  Set(second.queue_pair_error, EIO);
  const Status refused = queue_pairs[1]->Reset(kQKey);
  ASSERT_EQ(refused.code(), Code::kDeviceFailure);
  EXPECT_THAT(refused.error().message, HasSubstr("Input/output error"));
  Set(second.queue_pair_error, 0);
  ASSERT_TRUE(queue_pairs[1]->Reset(kQKey).ok());
  Receive(1);
  Post({Send(9, handle, false)});
  EXPECT_THAT(Poll(), ElementsAre(1));
}

TEST_F(DeviceTest, ANewQKeyNeverChangesTheNumber) {
  second.Imitate(Vendor::kIntel).changes_q_key = false;
  Open();
  const uint32_t number = queue_pairs[1]->number();
  EXPECT_EQ(queue_pairs[1]->SetQKey(6).code(), Code::kDeviceFailure);
  EXPECT_EQ(queue_pairs[1]->number(), number);
  EXPECT_TRUE(queue_pairs[1]->Reset(6).ok());
}

TEST_F(DeviceTest, OnBroadcomASilentNeighbourHoldsUpNoOtherHandle) {
  first.Imitate(Vendor::kBroadcom);
  fabric.neighbours_block = true;
  Open();
  const HandlePtr dead = Must(Route("10.9.9.9"));
  ASSERT_TRUE(Eventually([&] { return Get(fabric.neighbours_called).contains(Gid("10.9.9.9")); }));
  ReadyRoute();
  EXPECT_EQ(Get(fabric.blocked_calls), 0);

  fabric.Change([&] { second.ports[0].gids[9] = {Gid("10.9.9.9")}; });
  Receive(7);
  EXPECT_TRUE(Eventually([&] {
    Post({Send(0, dead)});
    return std::ranges::count(Poll(), 7) == 1;
  }));
}

TEST_F(DeviceTest, OnBroadcomTheShallowQueuePairsAlwaysHaveRoom) {
  second.Imitate(Vendor::kBroadcom);
  Open();
  const auto large = Must(device->CreateCompletionQueue(9000));
  const std::vector<verbs::ReceiveRequest> receives(4096,
                                                    {1, 1, {{{memory.data(), 64, region->key()}}}});
  std::vector<std::unique_ptr<verbs::QueuePair>> made;
  for (const uint32_t depth : {4095, 4095, 512}) {
    made.push_back(Must(device->CreateQueuePair({1, kQKey, 0, depth, large.get(), large.get()})));
    EXPECT_EQ(made.back()->PostReceives(receives), depth);
  }
}

TEST_F(DeviceTest, RegionsHaveRelaxedOrderingUnlessItIsOffOrTheDriverRefusesIt) {
  const auto count_relaxed = [&] {
    return std::ranges::count_if(fabric.regions, [](const auto& entry) {
      return (entry.second->access & IBV_ACCESS_RELAXED_ORDERING) != 0;
    });
  };
  Open();
  EXPECT_EQ(count_relaxed(), 2);
  second.refuses_relaxed_ordering = true;
  Open();
  EXPECT_EQ(count_relaxed(), 1);
  Open({.relaxed_ordering = false});
  EXPECT_EQ(count_relaxed(), 0);
}

TEST_F(DeviceTest, AFailedRegistrationIsNotBlamedOnTheMemlockLimit) {
  Open();
  second.region_error = EIO;
  EXPECT_THAT(device->Register(memory, verbs::Access::kReadOnly).error().message,
              AllOf(HasSubstr("own1"), HasSubstr("Input/output error"), Not(HasSubstr("memlock"))));
}

TEST_F(DeviceTest, TheRateFollowsABondThatLosesAMember) {
  first.ports[0].effective_rate = Rate::Gbps(200);
  Open({.can_sleep = true});
  EXPECT_EQ(device->info().ports[0].rate, Rate::Gbps(200));
  Set(first.ports[0].effective_rate, Rate::Gbps(100));
  fabric.Raise(first, static_cast<ibv_event_type>(20));  // IBV_EVENT_DEVICE_SPEED_CHANGE.
  Events();
  EXPECT_EQ(device->info().ports[0].rate, Rate::Gbps(100));
}

TEST_F(DeviceTest, WhileTheLinksMtuIsLoweredALongerSendVanishesAndFailsNoQueuePairAgain) {
  Open();
  const HandlePtr handle = ReadyRoute();
  Set(first.ports[0].attributes.active_mtu, IBV_MTU_1024);
  Post({Send(1, handle, true, 2000)});
  EXPECT_THAT(Poll(CompletionStatus::kTooLong), ElementsAre(1));
  Events();
  ASSERT_TRUE(queue_pairs[0]->Reset(kQKey).ok());
  Receive(7);
  Post({Send(2, handle, true, 2000)});
  EXPECT_THAT(Poll(), ElementsAre(2));
  Set(first.ports[0].attributes.active_mtu, IBV_MTU_4096);
  EXPECT_TRUE(Eventually([&] {
    Events();
    Post({Send(0, handle, true, 2000)});
    return std::ranges::count(Poll(), 7) == 1;
  }));
}

}  // namespace
}  // namespace mprud::fake
