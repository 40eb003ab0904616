#include <chrono>
#include <string>

#include "tests/api/fixture.h"

namespace mprud::api_test {
namespace {

using Connections = Api;
IN_BOTH_MODES(Connections);

TEST_P(Connections, CarryPrivateDataAndContextsBothWays) {
  const std::string question(MPRUD_MAX_PRIVATE_DATA, 'q');
  const Connection own = client_.queue.Connect(
      server_.endpoint.address(),
      {.context = 11, .private_data = question.data(), .private_length = MPRUD_MAX_PRIVATE_DATA});
  const mprud_event request = Await(server_.queue, MPRUD_CONNECT_REQUEST);
  EXPECT_EQ(TextOf(PrivateData(request)), question);
  server_.queue.Accept(request.connection,
                       {.context = 22, .private_data = "yes", .private_length = 3});

  const mprud_event answer = Await(client_.queue, MPRUD_CONNECTED);
  EXPECT_EQ(answer.connection, own);
  EXPECT_EQ(answer.context, 11);
  EXPECT_EQ(TextOf(PrivateData(answer)), "yes");
  EXPECT_EQ(Await(server_.queue, MPRUD_CONNECTED).context, 22);

  EXPECT_TRUE(client_.endpoint.Disconnect(own));
  EXPECT_EQ(Await(client_.queue, MPRUD_CLOSED).context, 11);
  EXPECT_EQ(Await(server_.queue, MPRUD_CLOSED).context, 22);
}

TEST_P(Connections, ARejectionGivesItsReasonAndFailsEarlyOperations) {
  const Connection own = client_.queue.Connect(server_.endpoint.address());
  client_.queue.Post(Send(own, BytesOf("early")));
  client_.queue.Post(FetchAdd(own, {1, 0}, 1));
  client_.endpoint.Counter("bytes_sent");  // Both have reached the engine.
  const Connection asked = Await(server_.queue, MPRUD_CONNECT_REQUEST).connection;
  EXPECT_TRUE(server_.endpoint.Reject(asked, BytesOf("full")));
  Await(client_.queue, MPRUD_SEND, MPRUD_ERR_REJECTED);
  Await(client_.queue, MPRUD_FETCH_ADD, MPRUD_ERR_REJECTED);
  EXPECT_EQ(TextOf(PrivateData(Await(client_.queue, MPRUD_CLOSED, MPRUD_ERR_REJECTED))), "full");
  EXPECT_FALSE(server_.queue.Accept(asked));
  EXPECT_TRUE(StaysEmpty(server_.queue));
}

TEST_P(Connections, AnsweringARequestWhosePeerHasGivenUpThrowsNothing) {
  const Side& listener = Add({.peer_timeout_ms = 500});
  listener.queue.Listen();
  const Connection own = client_.queue.Connect(listener.endpoint.address());
  const Connection asked = Await(listener.queue, MPRUD_CONNECT_REQUEST).connection;
  client_.endpoint.Abort(own);
  Await(listener.queue, MPRUD_CLOSED, MPRUD_ERR_TIMEOUT);
  EXPECT_FALSE(listener.endpoint.Reject(asked));
  EXPECT_FALSE(listener.queue.Accept(asked));
}

TEST_P(Connections, AreRejectedWhereNobodyListens) {
  const Connection own = server_.queue.Connect(client_.endpoint.address());
  EXPECT_EQ(Await(server_.queue, MPRUD_CLOSED, MPRUD_ERR_REJECTED).connection, own);
  EXPECT_TRUE(StaysEmpty(client_.queue));
}

TEST_P(Connections, TimeOutWhenThePeerIsSilent) {
  const Endpoint never_polled(OnLoopback({}));
  for (uint32_t timeout_ms = 50; timeout_ms < 20'000; timeout_ms *= 4) {
    const auto until = std::chrono::steady_clock::now() + std::chrono::milliseconds(timeout_ms);
    const Side& side = Add({.peer_timeout_ms = timeout_ms});
    const Connection own = side.queue.Connect(never_polled.address());
    side.queue.Post(Send(own, {}));
    side.endpoint.Counter("bytes_sent");                      // The send has reached the engine,
    if (std::chrono::steady_clock::now() >= until) continue;  // but perhaps after the end.
    Await(side.queue, MPRUD_SEND, MPRUD_ERR_TIMEOUT);
    EXPECT_EQ(Await(side.queue, MPRUD_CLOSED, MPRUD_ERR_TIMEOUT).connection, own);
    return;
  }
  FAIL() << "no send was posted within the peer timeout";
}

TEST_P(Connections, MoveToTheQueueThatAcceptsThem) {
  const Queue worker(server_.endpoint);
  const Connection own = client_.queue.Connect(server_.endpoint.address());
  worker.Accept(Await(server_.queue, MPRUD_CONNECT_REQUEST).connection);
  Await(worker, MPRUD_CONNECTED);
  EXPECT_TRUE(client_.endpoint.Abort(own));
  Await(worker, MPRUD_CLOSED, MPRUD_ERR_RESET);
  EXPECT_TRUE(StaysEmpty(server_.queue));
}

TEST_P(Connections, RequestsComeToTheLatestListenerAndAreRejectedWhenItCloses) {
  mprud_queue* listener = nullptr;
  ASSERT_EQ(mprud_queue_open(server_.endpoint.get(), 0, &listener), MPRUD_OK);
  ASSERT_EQ(mprud_listen(listener), MPRUD_OK);
  const Connection own = client_.queue.Connect(server_.endpoint.address());
  mprud_event event{};
  WorkUntil([&] { return mprud_poll(listener, &event, 1, 0) == 1; });
  EXPECT_EQ(event.kind, MPRUD_CONNECT_REQUEST);
  EXPECT_EQ(mprud_queue_close(listener), MPRUD_OK);
  EXPECT_EQ(Await(client_.queue, MPRUD_CLOSED, MPRUD_ERR_REJECTED).connection, own);
  EXPECT_TRUE(StaysEmpty(server_.queue));
}

TEST_P(Connections, DisconnectingDeliversWhatWasPostedAndCancelsSpareReceives) {
  Join(client_);
  const Memory& from = Register(client_, Pattern(kMiB, 1));
  const Memory& to = Register(server_, Bytes(kMiB));
  server_.queue.Post(Receive(server_.connection, to.bytes).In(to.region));
  server_.queue.Post(Receive(server_.connection, {}));
  client_.queue.Post(Send(client_.connection, from.bytes).In(from.region));
  client_.endpoint.Disconnect(client_.connection);
  client_.queue.Post(Send(client_.connection, {}));

  Await(client_.queue, MPRUD_SEND);
  Await(client_.queue, MPRUD_SEND, MPRUD_ERR_NOT_CONNECTED);
  Await(client_.queue, MPRUD_CLOSED);
  Await(server_.queue, MPRUD_RECEIVE);
  Await(server_.queue, MPRUD_RECEIVE, MPRUD_ERR_CANCELLED);
  Await(server_.queue, MPRUD_CLOSED);
  EXPECT_TRUE(to.Copy() == from.Copy());
}

TEST_P(Connections, AbortingCancelsHereAndResetsThere) {
  Join(client_);
  client_.queue.Post(Receive(client_.connection, {}));
  server_.queue.Post(Receive(server_.connection, {}));
  ASSERT_TRUE(StaysEmpty(server_.queue));
  server_.endpoint.Counter("bytes_sent");  // The receive has reached the engine.
  EXPECT_TRUE(client_.endpoint.Abort(client_.connection));
  Await(client_.queue, MPRUD_RECEIVE, MPRUD_ERR_CANCELLED);
  Await(client_.queue, MPRUD_CLOSED, MPRUD_ERR_CANCELLED);
  Await(server_.queue, MPRUD_RECEIVE, MPRUD_ERR_RESET);
  Await(server_.queue, MPRUD_CLOSED, MPRUD_ERR_RESET);
}

TEST_P(Connections, AnOldNameNeverMeansALaterConnection) {
  Join(client_);
  const Connection old = client_.connection;
  client_.endpoint.Disconnect(old);
  Await(client_.queue, MPRUD_CLOSED);
  Await(server_.queue, MPRUD_CLOSED);
  Join(client_);
  EXPECT_NE(client_.connection, old);
  for (const Connection name : {old, Connection{UINT64_MAX}}) {
    EXPECT_EQ(Do(client_, Send(name, {}), MPRUD_ERR_NOT_CONNECTED).connection, name);
    EXPECT_FALSE(client_.endpoint.Abort(name));
    EXPECT_FALSE(client_.endpoint.Disconnect(name));
    EXPECT_FALSE(client_.queue.Accept(name));
    EXPECT_TRUE(Fails(mprud_reject(client_.endpoint.get(), name, nullptr, 0),
                      MPRUD_ERR_NOT_CONNECTED,
                      "connection " + std::to_string(name >> 32) + ": the"));
  }
  Do(client_, Write(client_.connection, {}, {}));
}

TEST_P(Connections, ClosedComesAfterOperationsThatWerePostedInIgnoranceOfIt) {
  Join(client_);
  client_.endpoint.Abort(client_.connection);
  Await(server_.queue, MPRUD_CLOSED, MPRUD_ERR_RESET);
  client_.queue.Post(Send(client_.connection, {}).Quiet());
  Await(client_.queue, MPRUD_SEND, MPRUD_ERR_NOT_CONNECTED);
  EXPECT_EQ(Await(client_.queue, MPRUD_CLOSED, MPRUD_ERR_CANCELLED).connection, client_.connection);
}

TEST_P(Connections, ClosingAnEndpointConfirmsWhatItReceivedAndThenResets) {
  Side& leaving = Add();
  Join(leaving);
  server_.queue.Post(Send(server_.connection, {}));
  Do(leaving, Receive(leaving.connection, {}));
  Remove(leaving);
  Await(server_.queue, MPRUD_SEND);
  EXPECT_EQ(Await(server_.queue, MPRUD_CLOSED, MPRUD_ERR_RESET).connection, server_.connection);
}

TEST_P(Connections, AreLimitedByMaxConnections) {
  Side& side = Add({.max_connections = 1});
  Join(side);
  Connection second = 0;
  EXPECT_TRUE(
      Fails(mprud_connect(side.queue.get(), server_.endpoint.address().c_str(), nullptr, &second),
            MPRUD_ERR_FULL, "1 connections"));
}

TEST_P(Connections, JoinAnEndpointToItself) {
  const Connection own = server_.queue.Connect(server_.endpoint.address());
  const Connection other = Await(server_.queue, MPRUD_CONNECT_REQUEST).connection;
  server_.queue.Accept(other);
  Await(server_.queue, MPRUD_CONNECTED);
  Await(server_.queue, MPRUD_CONNECTED);
  server_.queue.Post(Send(own, {}).WithImmediate(5).Quiet());
  EXPECT_EQ(Do(server_, Receive(other, {})).value, 5);
}

TEST_P(Connections, UseSeveralAddressesAndASmallMtu) {
  const Side& left = Add({.addresses = "127.0.0.1,127.0.0.1", .paths = 2, .mtu = 512});
  Side& right = Add({.addresses = "127.0.0.1,127.0.0.1"});
  ASSERT_NE(right.endpoint.address().find(",127.0.0.1:"), std::string::npos);
  right.queue.Listen();
  const Memory& from = Register(left, Pattern(512 * 200, 1));
  const Memory& to = Register(right, Bytes(512 * 200), {.flags = MPRUD_REMOTE_WRITE});
  const Connection own = left.queue.Connect(right.endpoint.address());
  right.queue.Accept(Await(right.queue, MPRUD_CONNECT_REQUEST).connection);
  Await(left.queue, MPRUD_CONNECTED);
  Do(left, Write(own, from.bytes, to.At(0)).In(from.region));
  EXPECT_GE(right.endpoint.Counter("chunks_in_place") + right.endpoint.Counter("chunks_copied"),
            100);
  EXPECT_TRUE(to.Copy() == from.Copy());
}

TEST_P(Connections, CountersTellOfOneOrOfAllThatThereHaveBeen) {
  for (int round = 1; round <= 2; ++round) {
    Join(client_);
    server_.queue.Post(Receive(server_.connection, Keep(Bytes(8))));
    Do(client_, Send(client_.connection, BytesOf("hello")));
    Await(server_.queue, MPRUD_RECEIVE);
    EXPECT_EQ(client_.endpoint.Counter("bytes_sent", client_.connection), 5);
    EXPECT_EQ(client_.endpoint.Counter("bytes_sent"), 5 * round);
    EXPECT_EQ(client_.endpoint.Counter("messages_sent"), round);
    EXPECT_EQ(server_.endpoint.Counter("bytes_received"), 5 * round);
    EXPECT_EQ(server_.endpoint.Counter("messages_received"), round);
    client_.endpoint.Disconnect(client_.connection);
    Await(client_.queue, MPRUD_CLOSED);
    Await(server_.queue, MPRUD_CLOSED);
  }
  EXPECT_EQ(server_.endpoint.Counter("lanes_flushed"), 0);
  uint64_t value = 0;
  EXPECT_TRUE(Fails(mprud_counter(client_.endpoint.get(), 0, "byte_sent", &value),
                    MPRUD_ERR_NOT_FOUND, "bytes_sent"));
  EXPECT_EQ(mprud_counter(client_.endpoint.get(), 2, "bytes_sent", &value),
            MPRUD_ERR_NOT_CONNECTED);
}

}  // namespace
}  // namespace mprud::api_test
