// Limits of queues, and what it takes to free a queue or a region.

#include <optional>
#include <vector>

#include "tests/api/fixture.h"

namespace mprud::api_test {
namespace {

using Lifetimes = Joined;
IN_BOTH_MODES(Lifetimes);

TEST_P(Lifetimes, AQueueIsFullUntilItsEventsAreTaken) {
  const Queue narrow(client_.endpoint, 2);
  const Operation nothing = Write(client_.connection, {}, {});
  narrow.Post(nothing);
  narrow.Post(nothing);
  Do(client_, nothing);  // So both have ended.
  EXPECT_TRUE(Fails(mprud_post(narrow.get(), &nothing), MPRUD_ERR_FULL, "depth of 2"));
  Await(narrow, MPRUD_WRITE);
  EXPECT_TRUE(narrow.TryPost(nothing));
  EXPECT_FALSE(narrow.TryPost(nothing));
}

TEST_P(Lifetimes, MaxOperationsHoldsOverAllQueuesAndCanBeUsedInFull) {
  Side& side = Add({.max_operations = 8});
  Join(side);
  const Queue other(side.endpoint);
  const Memory& word = Register(server_, Bytes(8), {.flags = kAllRights});
  const Operation add = FetchAdd(side.connection, word.At(0), 1);
  for (int round = 0; round < 3; ++round) {
    side.queue.Post(Send(side.connection, {}));  // All wait behind it.
    for (int count = 0; count < 7; ++count) other.Post(add);
    EXPECT_TRUE(Fails(mprud_post(other.get(), &add), MPRUD_ERR_FULL, "max_operations of 8"));
    Do(server_, Receive(server_.connection, {}));
    Await(side.queue, MPRUD_SEND);
    for (int count = 0; count < 7; ++count) {
      EXPECT_EQ(Await(other, MPRUD_FETCH_ADD).value, 7 * round + count);
    }
  }
}

TEST_P(Lifetimes, WhatIsInUseIsBusy) {
  const std::span<std::byte> bytes = Keep(Bytes(1000));
  mprud_queue* queue = nullptr;
  mprud_operation receive = Receive(client_.connection, bytes);
  ASSERT_EQ(mprud_queue_open(client_.endpoint.get(), 0, &queue), MPRUD_OK);
  ASSERT_EQ(mprud_region_register(client_.endpoint.get(), bytes.data(), bytes.size(), nullptr,
                                  &receive.buffer.region),
            MPRUD_OK);
  ASSERT_EQ(mprud_post(queue, &receive), MPRUD_OK);
  EXPECT_TRUE(Fails(mprud_region_deregister(receive.buffer.region), MPRUD_ERR_BUSY, "region"));
  EXPECT_TRUE(Fails(mprud_queue_close(queue), MPRUD_ERR_BUSY, "queue"));
  EXPECT_EQ(mprud_queue_close(client_.queue.get()), MPRUD_ERR_BUSY);  // It has the connection.

  ASSERT_EQ(mprud_cancel(queue, client_.connection, 0), MPRUD_OK);
  EXPECT_EQ(mprud_region_deregister(receive.buffer.region), MPRUD_OK);
  EXPECT_EQ(mprud_queue_close(queue), MPRUD_OK);
}

TEST_P(Lifetimes, DestroyingARegionCancelsReceivesAndSparesTheirConnection) {
  {
    Bytes bytes(1000);
    const Region region(client_.endpoint, bytes);
    client_.queue.Post(Receive(client_.connection, bytes).In(region));
    client_.queue.Post(Receive(0, bytes).In(region));
  }
  Await(client_.queue, MPRUD_RECEIVE, MPRUD_ERR_CANCELLED);
  Await(client_.queue, MPRUD_RECEIVE, MPRUD_ERR_CANCELLED);
  Do(client_, Write(client_.connection, {}, {}));
}

TEST_P(Lifetimes, DestroyingARegionAbortsConnectionsThatSendFromIt) {
  {
    Bytes bytes(kMiB);
    const Region region(client_.endpoint, bytes);
    client_.queue.Post(Send(client_.connection, bytes).In(region));
    Work();
  }
  Await(client_.queue, MPRUD_SEND, MPRUD_ERR_CANCELLED);
  Await(client_.queue, MPRUD_CLOSED, MPRUD_ERR_CANCELLED);
  Await(server_.queue, MPRUD_CLOSED, MPRUD_ERR_RESET);
}

TEST_P(Lifetimes, DestroyingAQueueInMidReadGivesItsBuffersBack) {
  const Memory& source = Register(server_, Bytes(16 * kMiB, std::byte{1}), {.flags = kAllRights});
  const Memory& own = Register(client_, Bytes(16 * kMiB));
  {
    const Queue queue(client_.endpoint);
    queue.Post(Read(client_.connection, own.bytes, source.At(0)).In(own.region));
    queue.Post(Send(client_.connection, {}));  // It cannot end by itself.
    WorkUntil([&] { return client_.endpoint.Counter("chunks_in_place") > 0; });
  }
  const Bytes then = own.Copy();
  Await(client_.queue, MPRUD_CLOSED, MPRUD_ERR_CANCELLED);
  Await(server_.queue, MPRUD_CLOSED, MPRUD_ERR_RESET);
  EXPECT_TRUE(StaysEmpty(client_.queue));
  EXPECT_TRUE(own.Copy() == then);
}

// The sender has no engine, and is not polled again once its message is under way.
TEST_P(Lifetimes, DestroyingDoesNotWaitForASilentPeerThatHasTakenASharedReceive) {
  const Side& keeper = Add({.peer_timeout_ms = 600'000});
  keeper.queue.Listen();
  for (const bool destroys_region : {true, false}) {
    const Side silent(OnLoopback({}));
    const Memory& from = Register(silent, Bytes(16 * kMiB));
    Bytes bytes(16 * kMiB);
    std::optional<Region> region(std::in_place, keeper.endpoint, bytes);
    std::optional<Queue> queue(std::in_place, keeper.endpoint);
    queue->Post(Receive(0, bytes).In(*region));
    const Connection own = silent.queue.Connect(keeper.endpoint.address());
    silent.queue.Post(Send(own, from.bytes).In(from.region));
    const auto turn = [&] { mprud_poll(silent.queue.get(), nullptr, 0, 0); };
    turn();
    const Connection taker = Await(keeper.queue, MPRUD_CONNECT_REQUEST).connection;
    keeper.queue.Accept(taker, {.flags = MPRUD_SHARE_RECEIVES});
    WorkUntil([&] { return turn(), keeper.endpoint.Counter("chunks_in_place", taker) > 0; });
    Await(keeper.queue, MPRUD_CONNECTED);
    destroys_region ? region.reset() : queue.reset();
    EXPECT_EQ(Await(keeper.queue, MPRUD_CLOSED, MPRUD_ERR_CANCELLED).connection, taker);
  }
}

TEST_P(Lifetimes, DestroyingAQueueAbortsItsOwnConnectionsAlone) {
  std::optional<Queue> queue(std::in_place, client_.endpoint);
  queue->Post(Receive(client_.connection, {}));
  const Connection own = queue->Connect(server_.endpoint.address());
  const Connection theirs = Await(server_.queue, MPRUD_CONNECT_REQUEST).connection;
  server_.queue.Accept(theirs);
  Await(server_.queue, MPRUD_CONNECTED);
  queue.reset();
  EXPECT_EQ(Await(server_.queue, MPRUD_CLOSED, MPRUD_ERR_RESET).connection, theirs);
  Do(client_, Send(own, {}), MPRUD_ERR_NOT_CONNECTED);
  Do(client_, Write(client_.connection, {}, {}));
}

// More than a send queue holds, and few enough for each peer's socket.
TEST_P(Lifetimes, DestroyingAQueueWithManyConnectionsTellsEveryPeer) {
  constexpr int kPeers = 6;
#ifdef __SANITIZE_THREAD__
  constexpr int kEach = 10;  // The pings of more would fill a core.
#else
  constexpr int kEach = 100;
#endif
  const Side& hub = Add({.paths = 1});
  std::optional<Queue> queue(std::in_place, hub.endpoint);
  std::vector<const Side*> peers;
  while (peers.size() < kPeers) {
    const Side& peer = *peers.emplace_back(&Add({}));
    peer.queue.Listen();
    for (int count = 0; count < kEach; ++count) {
      const Connection own = queue->Connect(peer.endpoint.address());
      peer.queue.Accept(Await(peer.queue, MPRUD_CONNECT_REQUEST).connection);
      Await(peer.queue, MPRUD_CONNECTED);
      ASSERT_EQ(Await(*queue, MPRUD_CONNECTED).connection, own);
    }
  }
  ASSERT_TRUE(StaysEmpty(*queue));
  queue.reset();
  for (const Side* peer : peers) {
    for (int count = 0; count < kEach; ++count) Await(peer->queue, MPRUD_CLOSED, MPRUD_ERR_RESET);
  }
}

// ASan objects to whatever is left behind.
TEST_P(Lifetimes, ClosingAnEndpointFreesAllThatWasMadeFromIt) {
  const mprud_endpoint_options options = OnLoopback({.flags = GetParam()});
  mprud_endpoint* endpoint = nullptr;
  mprud_queue* queue = nullptr;
  Bytes bytes(kMiB);
  mprud_operation send = Send(0, bytes);
  ASSERT_EQ(mprud_endpoint_open(&options, &endpoint), MPRUD_OK);
  ASSERT_EQ(mprud_queue_open(endpoint, 0, &queue), MPRUD_OK);
  ASSERT_EQ(mprud_region_register(endpoint, bytes.data(), kMiB, nullptr, &send.buffer.region),
            MPRUD_OK);
  ASSERT_EQ(mprud_connect(queue, server_.endpoint.address().c_str(), nullptr, &send.connection),
            MPRUD_OK);
  ASSERT_EQ(mprud_post(queue, &send), MPRUD_OK);
  mprud_poll(queue, nullptr, 0, 0);
  server_.queue.Accept(Await(server_.queue, MPRUD_CONNECT_REQUEST).connection);
  mprud_event event{};
  WorkUntil([&] {
    mprud_poll(queue, nullptr, 0, 0);
    return !server_.queue.Poll({&event, 1}).empty();
  });
  mprud_endpoint_close(endpoint);
  Await(server_.queue, MPRUD_CLOSED, MPRUD_ERR_RESET);
}

TEST_P(Lifetimes, WrappersMayBeMovedAndDestroyedInAnyOrder) {
  const mprud_endpoint_options options = OnLoopback({.flags = GetParam()});
  std::optional<Endpoint> endpoint(std::in_place, options);
  const std::string address = endpoint->address();
  Bytes bytes(1000);
  Region region(*endpoint, bytes);
  Queue queue(*endpoint);
  endpoint.reset();

  Queue moved = std::move(queue);
  moved.Post(Receive(0, bytes).In(region));
  region = Region(client_.endpoint, bytes);
  Await(moved, MPRUD_RECEIVE, MPRUD_ERR_CANCELLED);

  // The endpoint goes with the last, and its port is free again.
  mprud_endpoint_options again = options;
  again.port = std::stoi(address.substr(address.rfind(':') + 1));
  EXPECT_THROW(Endpoint{again}, Error);
  moved = Queue(client_.endpoint);
  EXPECT_EQ(Endpoint(again).address(), address);
}

}  // namespace
}  // namespace mprud::api_test
