#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "tests/api/fixture.h"
#include "tests/api/relay.h"

namespace mprud::api_test {
namespace {

using Messages = Joined;
IN_BOTH_MODES(Messages);

TEST_P(Messages, OfAnySizeArriveWholeAndInOrder) {
  const std::vector<size_t> sizes = {kMiB + 1, 0, 1, 128, 129, 16'320, 16'321, 100'000, 7};
  const Memory& from = Register(client_, Pattern(2 * kMiB, 1));
  const Memory& to = Register(server_, Bytes(2 * kMiB));
  size_t end = 0;
  for (const size_t size : sizes) {
    client_.queue.Post(
        Send(client_.connection, from.Slice(end, size)).In(from.region).WithContext(size));
    server_.queue.Post(
        Receive(server_.connection, to.Slice(end, size)).In(to.region).WithContext(size + 1));
    end += size;
  }
  for (const size_t size : sizes) {
    const mprud_event sent = Await(client_.queue, MPRUD_SEND);
    EXPECT_EQ(sent.context, size);
    EXPECT_EQ(sent.length, size);
    const mprud_event received = Await(server_.queue, MPRUD_RECEIVE);
    EXPECT_EQ(received.connection, server_.connection);
    EXPECT_EQ(received.context, size + 1);
    EXPECT_EQ(received.length, size);
    EXPECT_EQ(received.flags, 0);
  }
  Bytes wanted = Pattern(end, 1);
  wanted.resize(2 * kMiB);
  EXPECT_TRUE(to.Copy() == wanted);
}

TEST_P(Messages, WaitForTheirReceiveAndCarryAnImmediate) {
  const std::span<std::byte> message = Keep(Pattern(MPRUD_MAX_UNREGISTERED, 1));
  const std::span<std::byte> buffer = Keep(Bytes(MPRUD_MAX_UNREGISTERED));
  client_.queue.Post(Send(client_.connection, message).WithImmediate(UINT32_MAX));
  EXPECT_TRUE(StaysEmpty(client_.queue));
  const mprud_event received = Do(server_, Receive(server_.connection, buffer));
  EXPECT_EQ(received.flags, MPRUD_IMMEDIATE);
  EXPECT_EQ(received.value, UINT32_MAX);
  EXPECT_EQ(TextOf(buffer), TextOf(message));
  Await(client_.queue, MPRUD_SEND);
}

TEST_P(Messages, TooLargeFailOnBothSidesAndWriteNothingPastTheReceive) {
  const Memory& from = Register(client_, Pattern(100'000, 1));
  const Memory& to = Register(server_, Bytes(100'000));
  client_.queue.Post(Send(client_.connection, from.bytes).In(from.region));
  const Operation receive = Receive(server_.connection, to.Slice(0, 50'000)).In(to.region);
  EXPECT_EQ(Do(server_, receive, MPRUD_ERR_TRUNCATED).length, 100'000);
  Await(client_.queue, MPRUD_SEND, MPRUD_ERR_TRUNCATED);
  EXPECT_EQ(std::ranges::count(to.Slice(50'000, 50'000), std::byte{0}), 50'000);
  server_.queue.Post(receive);
  Do(client_, Send(client_.connection, BytesOf("next")));
}

TEST_P(Messages, AreGatheredFromPartsWhoseArrayMayGoAtOnce) {
  const Memory& from = Register(client_, Pattern(kMiB, 1));
  const Memory& to = Register(server_, Bytes(kMiB));
  std::vector<mprud_buffer> parts = {{"head", 4, nullptr}, {nullptr, 0, nullptr}};
  std::string wanted = "head";
  while (parts.size() < MPRUD_MAX_PARTS) {
    const auto slice = from.Slice(kMiB - 60'000 * parts.size(), size_t{1} << parts.size());
    parts.push_back(from.region.Part(slice));
    wanted += TextOf(slice);
  }
  client_.queue.Post(Gather(client_.connection, parts).WithImmediate(9));
  std::ranges::fill(parts, mprud_buffer{});

  const mprud_event received = Do(server_, Receive(server_.connection, to.bytes).In(to.region));
  EXPECT_EQ(received.value, 9);
  EXPECT_TRUE(TextOf(to.Slice(0, received.length)) == wanted);
  EXPECT_EQ(Await(client_.queue, MPRUD_SEND).length, wanted.size());
  EXPECT_TRUE(StaysEmpty(client_.queue));
}

TEST_P(Messages, ACancelledReceiveGivesItsTurnToTheNext) {
  const std::span<std::byte> buffers = Keep(Bytes(3));
  for (const uint64_t index : {0, 1, 2}) {
    server_.queue.Post(Receive(server_.connection, buffers.subspan(index, 1)).WithContext(index));
  }
  EXPECT_FALSE(Queue(server_.endpoint).Cancel(server_.connection, 1));
  EXPECT_FALSE(server_.queue.Cancel(0, 1));
  EXPECT_TRUE(server_.queue.Cancel(server_.connection, 1));
  EXPECT_EQ(Await(server_.queue, MPRUD_RECEIVE, MPRUD_ERR_CANCELLED).context, 1);
  Do(client_, Send(client_.connection, BytesOf("a")));
  Do(client_, Send(client_.connection, BytesOf("b")));
  EXPECT_TRUE(Fails(mprud_cancel(server_.queue.get(), server_.connection, 2), MPRUD_ERR_NOT_FOUND,
                    "context 2"));
  EXPECT_EQ(Await(server_.queue, MPRUD_RECEIVE).context, 0);
  EXPECT_EQ(Await(server_.queue, MPRUD_RECEIVE).context, 2);
  EXPECT_EQ(TextOf(buffers), std::string("a\0b", 3));
}

TEST_P(Messages, OnlyReceivesCanBeCancelled) {
  client_.queue.Post(Send(client_.connection, {}).WithContext(1));
  EXPECT_FALSE(client_.queue.Cancel(client_.connection, 1));
  server_.queue.Post(Receive(0, {}).WithContext(2));
  EXPECT_TRUE(server_.queue.Cancel(0, 2));
  EXPECT_EQ(Await(server_.queue, MPRUD_RECEIVE, MPRUD_ERR_CANCELLED).connection, 0);
}

TEST_P(Messages, OneSharedReceiveServesManyConnectionsEachInOrder) {
  constexpr uint32_t kConnections = 8;
  constexpr uint32_t kEach = 5;
  client_.queue.Post(Send(client_.connection, {}));  // Its connection does not share.
  const Connection apart = server_.connection;
  Side& many = Add();
  std::vector<Connection> senders;
  std::map<Connection, uint32_t> next;
  for (uint32_t index = 0; index < kConnections; ++index) {
    Join(many, {}, {.flags = MPRUD_SHARE_RECEIVES});
    senders.push_back(many.connection);
    next[server_.connection] = index * kEach;
  }
  for (uint32_t number = 0; number < kConnections * kEach; ++number) {
    many.queue.Post(Send(senders[number / kEach], {}).WithImmediate(number).Quiet());
  }
  for (uint32_t count = 0; count < kConnections * kEach; ++count) {
    const mprud_event event = Do(server_, Receive(0, {}));
    ASSERT_NE(event.connection, apart);
    EXPECT_EQ(event.value, next.at(event.connection)++);
  }
  server_.queue.Post(Receive(0, {}));
  EXPECT_TRUE(StaysEmpty(server_.queue));
}

TEST_P(Messages, AConnectionsOwnReceiveGoesBeforeASharedOne) {
  Join(client_, {}, {.flags = MPRUD_SHARE_RECEIVES});
  server_.queue.Post(Receive(0, {}).WithContext(1));
  server_.queue.Post(Receive(server_.connection, {}).WithContext(2));
  ASSERT_FALSE(server_.queue.Cancel(0, 3));  // Both have reached the engine.
  for (const uint64_t context : {2, 1}) {
    Do(client_, Send(client_.connection, {}));
    EXPECT_EQ(Await(server_.queue, MPRUD_RECEIVE).context, context);
  }
}

TEST_P(Messages, QuietOnesMakeNoEventAndGiveTheirRoomBack) {
  const Memory& counter = Register(server_, Bytes(8), {.flags = kAllRights});
  const Queue narrow(client_.endpoint, 4);
  const Operation add = FetchAdd(client_.connection, counter.At(0), 1);
  for (int count = 0; count < 100; ++count) {
    WorkUntil([&] { return narrow.TryPost(add.Quiet()); });
  }
  WorkUntil([&] { return narrow.TryPost(add.WithContext(1)); });
  const mprud_event last = Await(narrow, MPRUD_FETCH_ADD);
  EXPECT_EQ(last.context, 1);
  EXPECT_EQ(last.value, 100);
  EXPECT_TRUE(StaysEmpty(narrow));
}

TEST_P(Messages, QuietOnesStillTellOfFailure) {
  client_.queue.Post(Write(client_.connection, BytesOf("x"), {1, 0}).Quiet().WithContext(3));
  EXPECT_EQ(Await(client_.queue, MPRUD_WRITE, MPRUD_ERR_KEY).context, 3);
}

using Priorities = Api;
IN_BOTH_MODES(Priorities);

TEST_P(Priorities, AreTrafficClassesOnTheWire) {
  constexpr std::array kClasses{0, 1, 2, 2, 4, 5, 5, 7};
  for (uint32_t priority = 0; priority < 8; ++priority) {
    Relay relay(server_.endpoint.address(), 0);
    Join(client_, {.priority = priority}, {}, relay.address());
    Do(client_, Write(client_.connection, {}, {}));
    EXPECT_EQ(relay.TakeClasses(), 1U << kClasses[priority]);
    client_.endpoint.Abort(client_.connection);
    Await(client_.queue, MPRUD_CLOSED, MPRUD_ERR_CANCELLED);
    Await(server_.queue, MPRUD_CLOSED, MPRUD_ERR_RESET);
  }
}

// With no engine, nothing moves between the two posts however loaded the machine is.
using PolledPriorities = Api;
INSTANTIATE_TEST_SUITE_P(, PolledPriorities, testing::Values(0), NameOfMode);

TEST_P(PolledPriorities, AnUrgentMessagePassesABulkTransfer) {
  Join(client_, {.priority = 7});
  const Connection urgent = client_.connection;
  server_.queue.Post(Receive(server_.connection, Keep(Bytes(8))));
  Join(client_);
  const Memory& from = Register(client_, Bytes(32 * kMiB));
  const Memory& to = Register(server_, Bytes(32 * kMiB), {.flags = MPRUD_REMOTE_WRITE});
  const auto chunks = [&] {
    return server_.endpoint.Counter("chunks_in_place") + server_.endpoint.Counter("chunks_copied");
  };
  client_.queue.Post(Write(client_.connection, from.bytes, to.At(0)).In(from.region));
  WorkUntil([&] { return chunks() > 0; });
  client_.queue.Post(Send(urgent, BytesOf("urgent")));
  Await(server_.queue, MPRUD_RECEIVE);
  const uint64_t chunks_before = chunks();
  Await(client_.queue, MPRUD_SEND);
  Await(client_.queue, MPRUD_WRITE);
  EXPECT_LT(chunks_before, chunks() / 4);
}

}  // namespace
}  // namespace mprud::api_test
