// Whole endpoints on the fake fabric, while its NICs and paths fail.

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <optional>
#include <vector>

#include "core/base/random.h"
#include "core/transport/endpoint.h"
#include "tests/unit/ibverbs/fixture.h"

namespace mprud::fake {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Kind = Event::Kind;

constexpr size_t kMessageBytes = 2 << 20;
constexpr Duration kTurn = std::chrono::microseconds(20);

struct Peer {
  std::optional<Event> Take(Kind kind) {
    const auto found = std::ranges::find(events, kind, &Event::kind);
    if (found == events.end()) return std::nullopt;
    const Event event = *found;
    events.erase(found);
    return event;
  }

  std::unique_ptr<os::Device> device;
  std::vector<uint64_t> words = std::vector<uint64_t>(kMessageBytes / sizeof(uint64_t));
  std::unique_ptr<verbs::MemoryRegion> region;
  std::unique_ptr<Endpoint> endpoint;
  ConnectionId connection;
  std::vector<Event> events;
};

// Endpoints run on a clock of the test's own, so that a loaded machine causes no timeout.
class TransferTest : public FabricTest {
 protected:
  Peer& Add(const std::string& name, const std::vector<verbs::Gid>& addresses = {}) {
    Peer& peer = peers.emplace_back();
    peer.device = Must(
        OpenDevice({.name = name, .addresses = addresses, .relaxed_ordering = relaxed_ordering}));
    peer.region =
        Must(peer.device->Register(std::as_bytes(std::span(peer.words)), verbs::Access::kWritable));
    Restart(peer);
    return peer;
  }

  void Restart(Peer& peer) {
    peer.endpoint = nullptr;
    peer.events.clear();
    config.seed = random.Next();
    peer.endpoint = Must(Endpoint::Create(*peer.device, config));
  }

  void Turn() {
    now += kTurn;
    for (Peer& peer : peers) {
      peer.endpoint->Progress(now);
      for (Event event; peer.endpoint->Poll({&event, 1}) == 1;) peer.events.push_back(event);
    }
  }

  Event Await(Peer& peer, Kind kind) {
    std::optional<Event> event;
    EXPECT_TRUE(Eventually([&] {
      Turn();
      return (event = peer.Take(kind)).has_value();
    })) << "no event of kind "
        << static_cast<int>(kind);
    return event.value_or(Event{.code = Code::kCancelled});
  }

  void Connect(Peer& from, Peer& to) {
    from.connection = Must(from.endpoint->Connect(to.endpoint->address()));
    to.connection = Await(to, Kind::kConnectRequest).connection;
    ASSERT_TRUE(to.endpoint->Accept(to.connection).ok());
    Await(from, Kind::kConnected);
    Await(to, Kind::kConnected);
  }

  // `midway` runs once a part of the message has arrived.
  void Transfer(Peer& from, Peer& to, const std::function<void()>& midway = nullptr) {
    std::ranges::generate(from.words, [&] { return random.Next(); });
    const auto buffer = std::as_writable_bytes(std::span(to.words));
    ASSERT_TRUE(to.endpoint->Receive(to.connection, buffer, to.region.get(), 0).ok());
    ASSERT_TRUE(
        from.endpoint->Send(from.connection, from.region->bytes(), from.region.get(), 0).ok());
    if (midway) {
      const size_t early = to.words.size() / 8;
      ASSERT_TRUE(Eventually([&] {
        Turn();
        return to.words[early] == from.words[early];
      }));
      ASSERT_FALSE(to.words == from.words);
      midway();
    }
    EXPECT_EQ(Await(to, Kind::kReceived).code, Code::kOk);
    EXPECT_EQ(Await(from, Kind::kSent).code, Code::kOk);
    EXPECT_TRUE(to.words == from.words);
  }

  // Whether the port comes to carry a fair part of a message, and not just probes.
  bool Carries(const Port& port, Peer& from, Peer& to) {
    return Eventually([&] {
      const uint64_t before = port.datagrams_sent;
      Transfer(from, to);
      return HasFailure() || port.datagrams_sent - before > kMessageBytes / 4096 / 8;
    });
  }

  // Hosts x and y, with one NIC of that vendor each.
  Nic& ConnectTwo(Vendor vendor, const std::vector<std::string>& ours = {"10.1.0.1"},
                  const std::vector<std::string>& theirs = {"10.2.0.1"}) {
    Nic& nic = fabric.AddNic("x", {ours[0]}).Imitate(vendor);
    Address(nic, ours);
    Address(fabric.AddNic("y", {theirs[0]}).Imitate(vendor), theirs);
    a = &Add("x");
    b = &Add("y");
    Connect(*a, *b);
    return nic;
  }

  // Hosts a and b, with two NICs each.
  void ConnectPair() {
    a = &Add("a");
    b = &Add("b");
    Connect(*a, *b);
    ASSERT_TRUE(Carries(a0.ports[0], *a, *b) && Carries(a1.ports[0], *a, *b));
  }

  Nic& a0 = fabric.AddNic("a0", {"10.0.0.1"});
  Nic& a1 = fabric.AddNic("a1", {"10.0.1.1"});
  Nic& b0 = fabric.AddNic("b0", {"10.0.0.2"});
  Nic& b1 = fabric.AddNic("b1", {"10.0.1.2"});
  EndpointConfig config{.peer_timeout = std::chrono::seconds(60),
                        .lanes = 16,
                        .lane_depth = 32,
                        .slots = 128,
                        .shared_depth = 128,
                        .send_depth = 16,
                        .buffers = 128};
  bool relaxed_ordering = true;
  Random random{1};
  Time now;
  std::list<Peer> peers;
  Peer* a = nullptr;
  Peer* b = nullptr;
};

TEST_F(TransferTest, TheGidMovesToAnotherIndexInMidTransfer) {
  ConnectPair();
  Transfer(*a, *b, [&] {
    Set(a1.ports[0].gids, {{3, {Gid("10.7.7.7")}}, {9, {Gid("10.0.1.1")}}});
    fabric.Raise(a1, IBV_EVENT_GID_CHANGE);
  });
  EXPECT_TRUE(Carries(a1.ports[0], *a, *b));
  EXPECT_EQ(a1.last_route.grh.sgid_index, 9);
}

TEST_F(TransferTest, CreatingAnAddressHandleFailsOnEitherSide) {
  ConnectPair();
  Nic& c0 = fabric.AddNic("c0", {"10.0.0.3"});
  config.peer_timeout = std::chrono::milliseconds(100);
  Peer& c = Add("c");
  const auto expect_failure = [&](const Result<ConnectionId>& connection) {
    if (connection.ok()) {
      EXPECT_NE(Await(c, Kind::kClosed).code, Code::kOk);
    } else {
      EXPECT_THAT(connection.error().message, HasSubstr("c0 refused an address handle"));
    }
    EXPECT_FALSE(c.Take(Kind::kConnected));
    Transfer(*a, *b);
  };
  Set(c0.handle_error, ENOMEM);
  expect_failure(c.endpoint->Connect(b->endpoint->address()));

  Set(c0.handle_error, 0);
  Set(b0.handle_error, ENOMEM);
  Set(b1.handle_error, ENOMEM);
  Result<ConnectionId> connection = c.endpoint->Connect(b->endpoint->address());
  std::optional<Event> request;
  ASSERT_TRUE(Eventually([&] {
    Turn();
    request = b->Take(Kind::kConnectRequest);
    // A real thread makes c's handle, and the test's clock does not wait for it.
    if (!request && c.Take(Kind::kClosed)) connection = c.endpoint->Connect(b->endpoint->address());
    return request.has_value();
  }));
  const Status accepted = b->endpoint->Accept(request.value_or(Event{}).connection);
  // On a loaded machine the refusal may come after the call has stopped waiting for it.
  EXPECT_THAT(accepted.code(), testing::AnyOf(Code::kDeviceFailure, Code::kOk));
  expect_failure(connection);
}

TEST_F(TransferTest, RegistrationFailsUnderALowMemlockLimit) {
  a1.heeds_memlock = true;
  const auto device = Must(OpenDevice({.name = "a"}));
  const std::vector<std::byte> bytes(100000);
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &before), 0);
  const rlimit low{std::min<rlim_t>(16384, before.rlim_max), before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &low), 0);
  const auto region = device->Register(bytes, verbs::Access::kReadOnly);
  setrlimit(RLIMIT_MEMLOCK, &before);
  ASSERT_EQ(region.code(), Code::kDeviceFailure);
  EXPECT_THAT(region.error().message,
              AllOf(HasSubstr("a1 could not register 100000 bytes"),
                    HasSubstr("limit is " + std::to_string(low.rlim_cur) + " bytes"),
                    HasSubstr("ulimit -l")));
  EXPECT_TRUE(fabric.regions.empty());
}

TEST_F(TransferTest, ARouterBetweenThePeers) {
  b0.ports[0].routers = b1.ports[0].routers = 30;
  ConnectPair();
  Transfer(*b, *a);
}

TEST_F(TransferTest, AnEndpointIsDestroyedAndMadeAgainInOneProcess) {
  ConnectPair();
  Restart(*b);
  Connect(*a, *b);
  Transfer(*a, *b);
  peers.pop_back();
  b = &Add("b");
  Connect(*b, *a);
  Transfer(*b, *a);
}

TEST_F(TransferTest, OneOfThePeersPortsIsCutOffSilentlyWhileTheOthersWork) {
  fabric.neighbours_block = true;
  ConnectPair();
  Transfer(*a, *b, [&] { Set(b1.ports[0].cut, true); });
  EXPECT_GT(Must(b->endpoint->Inspect(b->connection)).counters.lanes_flushed, 0U);
  Set(b1.ports[0].cut, false);
  EXPECT_TRUE(Carries(a1.ports[0], *a, *b));
}

TEST_F(TransferTest, APathThatIsDeadAtConnectJoinsLater) {
  b0.ports[0].cut = true;
  a = &Add("a");
  b = &Add("b");
  Connect(*a, *b);
  Transfer(*a, *b);
  Set(b0.ports[0].cut, false);
  EXPECT_TRUE(Carries(a0.ports[0], *a, *b));
}

TEST_F(TransferTest, APortGoesDownWithItsGidsAndReturns) {
  ConnectPair();
  for (Nic* nic : {&a0, &b0}) {
    Transfer(*a, *b, [&] { fabric.SetPortState(*nic, 1, IBV_PORT_DOWN); });
    const auto gids = nic->ports[0].gids;
    Set(nic->ports[0].gids, {});
    fabric.Raise(*nic, IBV_EVENT_GID_CHANGE);
    Transfer(*a, *b);
    Set(nic->ports[0].gids, gids);
    fabric.SetPortState(*nic, 1, IBV_PORT_ACTIVE);
    EXPECT_TRUE(Carries(a0.ports[0], *a, *b));
  }
}

TEST_F(TransferTest, EveryQueuePairFailsInMidTransfer) {
  ConnectPair();
  Transfer(*a, *b, [&] {
    for (const auto& [number, queue_pair] : fabric.queue_pairs) fabric.BreakQueuePair(number);
  });
}

TEST_F(TransferTest, ANicDiesAndTheOthersGoOn) {
  ConnectPair();
  Transfer(*a, *b, [&] {
    Set(b0.ports[0].cut, true);
    fabric.Raise(b0, IBV_EVENT_DEVICE_FATAL);
  });
  EXPECT_TRUE(Eventually([&] {
    Turn();
    return !b->device->info().ports[0].active;
  }));
  Restart(*b);
  Connect(*b, *a);
  Transfer(*b, *a);
}

TEST_F(TransferTest, InfiniBandGoesByLidAlsoAfterAChange) {
  fabric.AddInfiniBandNic("ib0", 7);
  Nic& ib1 = fabric.AddInfiniBandNic("ib1", 8);
  Peer& from = Add("ib0");
  Peer& to = Add("ib1");
  Connect(from, to);
  Transfer(from, to);
  Set(ib1.ports[0].attributes.lid, 9);
  fabric.Raise(ib1, IBV_EVENT_LID_CHANGE);
  EXPECT_TRUE(Eventually([&] {
    Turn();
    return to.device->info().ports[0].addresses[0].lid == 9;
  }));
  Restart(to);
  Connect(from, to);
  Transfer(from, to);
}

TEST_F(TransferTest, PortsThatShareALinkShareItsRate) {
  const verbs::Gid x = Gid("10.0.0.1");
  const std::vector<verbs::PortInfo>& ports =
      Add("a", {x, x, Gid("10.0.1.1")}).device->info().ports;
  ASSERT_EQ(ports.size(), 3U);
  EXPECT_EQ(ports[0].rate, Rate::Gbps(50));
  EXPECT_EQ(ports[2].rate, Rate::Gbps(100));
}

TEST_F(TransferTest, ContactsAreTheAddressesAskedForInTheirOrder) {
  a0.ports[0].gids[4] = {Gid("10.0.0.9")};
  a1.ports[0].attributes.state = IBV_PORT_DOWN;
  const verbs::Gid x = Gid("10.0.0.1");
  const verbs::Gid y = Gid("10.0.0.9");
  const verbs::Gid z = Gid("10.0.1.1");
  const std::vector<std::pair<std::vector<verbs::Gid>, size_t>> cases = {
      {{y, x, y}, 1}, {{z, x, z, y}, 2}, {{x, y, z}, 3}, {{x, z, z, x}, 4}};
  for (const auto& [addresses, ports] : cases) {
    const Peer& peer = Add("a", addresses);
    std::vector<verbs::Gid> contacts;
    for (const Contact& contact : peer.endpoint->address().contacts) {
      contacts.push_back(contact.address.gid);
    }
    EXPECT_EQ(contacts, addresses);
    EXPECT_EQ(peer.device->info().ports.size(), ports);
  }
}

TEST_F(TransferTest, ReversePlacementIsRightWithoutRelaxedOrdering) {
  config.placement = Placement::kReverse;
  relaxed_ordering = false;
  ConnectPair();
}

// More connections than there are lanes end with slots posted.
TEST_F(TransferTest, OnIntelLanesOutliveTheirResets) {
  ConnectTwo(Vendor::kIntel);
  for (uint32_t round = 0; round < config.lanes; ++round) {
    const auto buffer = std::as_writable_bytes(std::span(b->words));
    ASSERT_TRUE(b->endpoint->Receive(b->connection, buffer, b->region.get(), 0).ok());
    ASSERT_TRUE(a->endpoint->Send(a->connection, a->region->bytes(), a->region.get(), 0).ok());
    ASSERT_TRUE(Eventually([&] {
      Turn();
      return b->endpoint->counters().slots_posted > 0;
    }));
    ASSERT_TRUE(b->endpoint->Abort(b->connection).ok());
    Await(*a, Kind::kClosed);
    Await(*b, Kind::kClosed);
    a->events.clear();
    b->events.clear();
    Connect(*a, *b);
  }
  EXPECT_GE(b->endpoint->counters().queue_pair_resets, config.lanes);
  Transfer(*a, *b);
  EXPECT_GT(Must(b->endpoint->Inspect(b->connection)).counters.chunks_in_place,
            kMessageBytes / 4096 / 2);
}

TEST_F(TransferTest, OnIntelEveryLaneAndSendingQueueFailsInMidTransfer) {
  ConnectTwo(Vendor::kIntel);
  Transfer(*a, *b, [&] {
    for (const auto& [number, queue_pair] : fabric.queue_pairs) {
      if (queue_pair->cap.max_recv_wr != config.shared_depth) fabric.BreakQueuePair(number);
    }
  });
  Transfer(*b, *a);
}

TEST_F(TransferTest, OnIntelAFailedSharedQueueCostsOnlyItsPort) {
  for (Nic* nic : {&a0, &a1, &b0, &b1}) nic->Imitate(Vendor::kIntel);
  ConnectPair();
  Transfer(*a, *b, [&] { fabric.BreakQueuePair(b->endpoint->address().contacts[0].shared_queue); });
  Transfer(*b, *a);
}

TEST_F(TransferTest, TheInterfacesMtuIsLoweredInMidTransfer) {
  Nic& nic = ConnectTwo(Vendor::kIntel);
  Transfer(*a, *b, [&] { Set(nic.ports[0].attributes.active_mtu, IBV_MTU_1024); });
  Transfer(*b, *a);
}

TEST_F(TransferTest, WithOneSourcePortPathsTakeEveryPairOfAddressesInOneSubnet) {
  Nic& nic = ConnectTwo(Vendor::kAmd, {"10.1.0.1", "10.1.0.2"}, {"10.2.0.1", "10.2.0.2"});
  EXPECT_TRUE(Eventually([&] {
    Transfer(*a, *b);
    return HasFailure() ||
           std::ranges::count_if(nic.flows, [](const auto& flow) { return flow.second > 32; }) == 4;
  }));
}

TEST_F(TransferTest, WithOneSourcePortANewLabelStillLeavesADeadRoute) {
  config.paths = 1;
  ConnectTwo(Vendor::kIntel, {"10.1.0.1", "10.1.0.2"});
  Transfer(*a, *b, [&] { Set(fabric.dead_flows, {{Gid("10.1.0.1"), Gid("10.2.0.1"), 0}}); });
}

TEST_F(TransferTest, AnAddressOfAnotherSubnetNeverStandsIn) {
  Nic& nic = ConnectTwo(Vendor::kIntel, {"10.1.0.1", "10.1.1.1"}, {"10.2.0.1", "10.2.1.1"});
  // A path whose handle is late joins a later transfer.
  EXPECT_TRUE(Eventually([&] {
    Transfer(*a, *b);
    return HasFailure() || nic.flows.size() >= 2;
  }));
  Transfer(*a, *b);
  EXPECT_EQ(nic.flows.size(), 2U);
}

TEST_F(TransferTest, OnBroadcomAResetWalksASmallPartOfTheCompletions) {
  config = {.peer_timeout = config.peer_timeout};
  const Nic& nic = ConnectTwo(Vendor::kBroadcom);
  Transfer(*a, *b);
  Transfer(*b, *a);
  peers.clear();
  EXPECT_GT(nic.longest_walk, 0);
  EXPECT_LT(nic.longest_walk, 4096);
}

}  // namespace
}  // namespace mprud::fake
