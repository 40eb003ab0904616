#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "tests/api/fixture.h"
#include "tests/api/relay.h"

namespace mprud::api_test {
namespace {

using OneSided = Joined;
IN_BOTH_MODES(OneSided);

TEST_P(OneSided, WritesAndReadsMoveExactlyTheirRangeAndTellTheOwnerNothing) {
  constexpr uint64_t kBase = uint64_t{1} << 60;
  constexpr size_t kSize = kMiB + 100;
  const Memory& target = Register(server_, Bytes(kSize), {.flags = kAllRights, .base = kBase});
  const Memory& back = Register(client_, Bytes(kSize));
  Bytes wanted(kSize);
  for (const size_t size : {kMiB + 1, size_t{50'000}, size_t{129}, size_t{8}, size_t{1}}) {
    const Memory& from = Register(client_, Pattern(size, size));
    const Operation write = Write(client_.connection, from.bytes, target.At(kBase + 3));
    EXPECT_EQ(Do(client_, write.In(from.region)).length, size);
    std::ranges::copy(from.bytes, wanted.begin() + 3);
    const Operation read = Read(client_.connection, back.Slice(0, size + 6), target.At(kBase));
    EXPECT_EQ(Do(client_, read.In(back.region)).length, size + 6);
    EXPECT_TRUE(target.Copy() == wanted) << size;
    EXPECT_TRUE(back.Copy() == wanted) << size;
  }
  EXPECT_TRUE(StaysEmpty(server_.queue));
}

TEST_P(OneSided, AtomicsReturnWhatTheyFound) {
  const Memory& words = Register(server_, Bytes(16), {.flags = MPRUD_REMOTE_ATOMIC});
  const Connection peer = client_.connection;
  EXPECT_EQ(Do(client_, FetchAdd(peer, words.At(8), UINT64_MAX)).value, 0);
  EXPECT_EQ(Do(client_, FetchAdd(peer, words.At(8), 6)).value, UINT64_MAX);
  EXPECT_EQ(Do(client_, CompareSwap(peer, words.At(8), 4, 100)).value, 5);
  EXPECT_EQ(Do(client_, CompareSwap(peer, words.At(8), 5, 200)).value, 5);
  EXPECT_EQ(Do(client_, FetchAdd(peer, words.At(8), 0)).value, 200);
  EXPECT_EQ(Do(client_, FetchAdd(peer, words.At(0), 0)).value, 0);
}

TEST_P(OneSided, AWrongKeyRangeOrRightFailsAloneAndTouchesNothing) {
  constexpr size_t kSize = 100'000;
  const Connection peer = client_.connection;
  const Memory& own = Register(client_, Pattern(kSize, 1));
  const auto refused = [&](const Operation& operation, mprud_status status) {
    EXPECT_EQ(Do(client_, operation.In(own.region), status).connection, peer);
  };
  const Memory& open = Register(server_, Pattern(kSize, 2), {.flags = kAllRights, .base = 4096});
  const Memory& no_write =
      Register(server_, Bytes(kSize), {.flags = kAllRights ^ MPRUD_REMOTE_WRITE});
  const Memory& no_read =
      Register(server_, Bytes(kSize), {.flags = kAllRights ^ MPRUD_REMOTE_READ});
  const Memory& no_atomic =
      Register(server_, Bytes(kSize), {.flags = kAllRights ^ MPRUD_REMOTE_ATOMIC});
  const Memory& closed = Register(server_, Bytes(kSize));
  for (const size_t size : {size_t{8}, kSize}) {
    const auto all_refused = [&](Remote remote, mprud_status status) {
      refused(Write(peer, own.Slice(0, size), remote), status);
      refused(Write(peer, own.Slice(0, size), remote).WithImmediate(1), status);
      refused(Read(peer, own.Slice(0, size), remote), status);
      refused(FetchAdd(peer, remote, 1), status);
      refused(CompareSwap(peer, remote, 0, 1), status);
    };
    all_refused({open.region.key() ^ 1, 4096}, MPRUD_ERR_KEY);
    all_refused({0, 4096}, MPRUD_ERR_KEY);
    all_refused(open.At(4088), MPRUD_ERR_RANGE);
    all_refused(open.At(4096 + kSize - size + 1), MPRUD_ERR_RANGE);
    all_refused(open.At(UINT64_MAX - 7), MPRUD_ERR_RANGE);
    all_refused(closed.At(0), MPRUD_ERR_ACCESS);
    refused(Write(peer, own.Slice(0, size), no_write.At(0)), MPRUD_ERR_ACCESS);
    refused(Read(peer, own.Slice(0, size), no_read.At(0)), MPRUD_ERR_ACCESS);
  }
  refused(FetchAdd(peer, no_atomic.At(0), 1), MPRUD_ERR_ACCESS);
  refused(FetchAdd(peer, open.At(4100), 1), MPRUD_ERR_RANGE);

  EXPECT_TRUE(own.Copy() == Pattern(kSize, 1));
  EXPECT_TRUE(open.Copy() == Pattern(kSize, 2));
  for (const Memory* memory : {&no_write, &no_read, &no_atomic, &closed}) {
    EXPECT_TRUE(memory->Copy() == Bytes(kSize));
  }
  Do(client_, Read(peer, own.bytes, open.At(4096)).In(own.region));
  EXPECT_TRUE(StaysEmpty(server_.queue));
}

TEST_P(OneSided, KeysAreRandomInEveryBitUnlessChosen) {
  std::set<uint64_t> keys;
  uint64_t ones = 0;
  uint64_t zeros = 0;
  for (int count = 0; count < 64; ++count) {
    const uint64_t key = Register(count % 2 == 0 ? client_ : server_, Bytes(1)).region.key();
    keys.insert(key);
    ones |= key;
    zeros |= ~key;
  }
  EXPECT_EQ(keys.size(), 64);
  EXPECT_EQ(ones & zeros, UINT64_MAX);

  const mprud_region_options chosen{.struct_size = sizeof chosen, .flags = kAllRights, .key = 42};
  const Memory& first = Register(server_, Bytes(8), chosen);
  mprud_region* second = nullptr;
  EXPECT_TRUE(IsInvalid(
      mprud_region_register(server_.endpoint.get(), first.bytes.data(), 8, &chosen, &second),
      "key 42"));
  Do(client_, FetchAdd(client_.connection, {42, 0}, 1));
}

TEST_P(OneSided, AnImmediateEndsAReceiveAndLeavesItsBuffer) {
  const Memory& target = Register(server_, Bytes(8), {.flags = MPRUD_REMOTE_WRITE});
  const std::span<std::byte> buffer = Keep(Bytes(8));
  server_.queue.Post(Receive(server_.connection, buffer).WithContext(4));
  server_.queue.Post(Receive(server_.connection, {}));
  Do(client_, Write(client_.connection, BytesOf("written"), target.At(0)).WithImmediate(77));
  const mprud_event event = Await(server_.queue, MPRUD_NOTIFIED);
  EXPECT_EQ(event.context, 4);
  EXPECT_EQ(event.flags, MPRUD_IMMEDIATE);
  EXPECT_EQ(event.value, 77);
  EXPECT_EQ(TextOf(target.Slice(0, event.length)), "written");
  EXPECT_EQ(TextOf(buffer), TextOf(Bytes(8)));

  Do(client_, Write(client_.connection, {}, {}).WithImmediate(78));
  EXPECT_EQ(Await(server_.queue, MPRUD_NOTIFIED).value, 78);
}

TEST_P(OneSided, ReadOnlyMemoryServesSendsAndPeersReads) {
  static constexpr std::array<std::byte, 1000> kConstant = {std::byte{7}};
  const Region region = Region::ReadOnly(server_.endpoint, kConstant, {.flags = MPRUD_REMOTE_READ});
  const Memory& own = Register(client_, Bytes(2000));
  Do(client_, Read(client_.connection, own.Slice(0, 1000), {region.key(), 0}).In(own.region));
  client_.queue.Post(Receive(client_.connection, own.Slice(1000, 1000)).In(own.region));
  Do(server_, Send(server_.connection, kConstant).In(region));
  Await(client_.queue, MPRUD_RECEIVE);
  EXPECT_EQ(TextOf(own.bytes), TextOf(kConstant) + TextOf(kConstant));
}

TEST_P(OneSided, OnlyWritesToARegionWithThePromiseArePlacedDirectly) {
  const Memory& from = Register(client_, Pattern(4 * kMiB, 1));
  for (const uint32_t flag : {0U, uint32_t{MPRUD_COPY_ONLY}, uint32_t{MPRUD_ZERO_COPY_WRITES}}) {
    const Memory& to = Register(server_, Bytes(4 * kMiB), {.flags = MPRUD_REMOTE_WRITE | flag});
    Do(client_, Write(client_.connection, from.bytes, to.At(0)).In(from.region));
    EXPECT_EQ(server_.endpoint.Counter("chunks_in_place") > 0, flag == MPRUD_ZERO_COPY_WRITES);
    EXPECT_TRUE(to.Copy() == from.Copy());
  }
}

// ASan objects if the freed memory is touched at all.
TEST_P(OneSided, NothingTouchesARegionThatIsDeregisteredInMidTransfer) {
  constexpr size_t kSize = 8 * kMiB;
  const Memory& own = Register(client_, Bytes(kSize, std::byte{1}));
  for (const bool writes : {true, false}) {
    Bytes bytes(kSize, std::byte{1});
    const mprud_region_options options{.struct_size = sizeof options, .flags = kAllRights};
    mprud_region* region = nullptr;
    ASSERT_EQ(mprud_region_register(server_.endpoint.get(), bytes.data(), kSize, &options, &region),
              MPRUD_OK);
    const Remote remote{mprud_region_key(region), 0};
    const Operation operation = writes ? Write(client_.connection, own.bytes, remote)
                                       : Read(client_.connection, own.bytes, remote);
    const Endpoint& receiver = writes ? server_.endpoint : client_.endpoint;
    for (int count = 0; count < 4; ++count) client_.queue.Post(operation.In(own.region));
    WorkUntil([&] {
      return receiver.Counter("chunks_in_place") + receiver.Counter("chunks_copied") > 0;
    });
    ASSERT_EQ(mprud_region_deregister(region), MPRUD_OK);
    std::memset(bytes.data(), 2, kSize);

    for (int count = 0; count < 4; ++count) {
      const int status = Next(client_.queue).status;
      EXPECT_TRUE(status == MPRUD_OK || status == MPRUD_ERR_KEY) << status;
    }
    Do(client_, operation.In(own.region), MPRUD_ERR_KEY);
    EXPECT_EQ(std::memchr(bytes.data(), 1, kSize), nullptr);
    EXPECT_EQ(std::memchr(own.bytes.data(), 2, kSize), nullptr);
  }
}

// The relay harms one direction, so each test runs from either end.
class Harmed : public Api {
 protected:
  Harmed() : relay_(server_.endpoint.address(), 20) { Join(client_, {}, {}, relay_.address()); }

  std::array<std::pair<Side&, Side&>, 2> directions_{{{client_, server_}, {server_, client_}}};
  Relay relay_;
};
IN_BOTH_MODES(Harmed);

TEST_P(Harmed, AtomicsAreAppliedExactlyOnce) {
  // The relay may happen to harm only reports for a while.
  const auto has_recovered = [this] {
    return client_.endpoint.Counter("retransmissions") > 0 &&
           server_.endpoint.Counter("duplicates") > 0;
  };
  for (const auto& [caller, owner] : directions_) {
    const Memory& word = Register(owner, Bytes(8), {.flags = MPRUD_REMOTE_ATOMIC});
    const uint32_t harmed_before = relay_.harmed();
    for (uint64_t value = 0; relay_.harmed() < harmed_before + 30 || !has_recovered(); value += 2) {
      ASSERT_LT(value, 100'000) << "nothing was sent again, or nothing came twice";
      caller.queue.Post(FetchAdd(caller.connection, word.At(0), 1));
      caller.queue.Post(CompareSwap(caller.connection, word.At(0), value + 1, value + 2));
      ASSERT_EQ(Await(caller.queue, MPRUD_FETCH_ADD).value, value);
      ASSERT_EQ(Await(caller.queue, MPRUD_COMPARE_SWAP).value, value + 1);
    }
  }
}

TEST_P(Harmed, ASendOrImmediateArrivesOnlyAfterTheWriteBeforeIt) {
  constexpr size_t kSize = 300'000;
  const Memory& to = Register(server_, Bytes(kSize), {.flags = MPRUD_REMOTE_WRITE});
  for (uint32_t round = 0; round < 9 || client_.endpoint.Counter("retransmissions") == 0; ++round) {
    ASSERT_LT(round, 200) << "nothing was sent again";
    const Memory& from = Register(client_, Pattern(kSize, round));
    const Operation write = Write(client_.connection, from.bytes, to.At(0)).In(from.region).Quiet();
    server_.queue.Post(Receive(server_.connection, {}));
    client_.queue.Post(round % 3 == 0 ? write.WithImmediate(round) : write);
    if (round % 3 == 1) client_.queue.Post(Write(client_.connection, {}, {}).WithImmediate(round));
    if (round % 3 == 2) client_.queue.Post(Send(client_.connection, {}).WithImmediate(round));
    EXPECT_EQ(Await(server_.queue, round % 3 == 2 ? MPRUD_RECEIVE : MPRUD_NOTIFIED).value, round);
    ASSERT_TRUE(to.Copy() == from.Copy()) << round;
  }
}

TEST_P(Harmed, OverlappingOperationsTakeEffectAndEndInTheOrderPosted) {
  constexpr size_t kSize = 200'000;
  for (const auto& [caller, owner] : directions_) {
    const Memory& target = Register(owner, Bytes(kSize), {.flags = kAllRights});
    Bytes model(kSize);
    std::vector<std::pair<const Memory*, Bytes>> reads;
    uint64_t posted = 0;
    for (const size_t size : {kSize, size_t{8}, size_t{70'000}, size_t{500}, kSize}) {
      const Memory& from = Register(caller, Pattern(size, posted));
      const Memory& back = Register(caller, Bytes(kSize));
      for (const Operation& operation :
           {Write(caller.connection, from.bytes, target.At(0)).In(from.region),
            FetchAdd(caller.connection, target.At(0), 1),
            Read(caller.connection, back.bytes, target.At(0)).In(back.region)}) {
        caller.queue.Post(operation.WithContext(posted++));
      }
      std::ranges::copy(from.bytes, model.begin());
      ++*reinterpret_cast<uint64_t*>(model.data());
      reads.emplace_back(&back, model);
    }
    for (uint64_t context = 0; context < posted; ++context) {
      const mprud_event event = Next(caller.queue);
      ASSERT_EQ(event.status, MPRUD_OK);
      ASSERT_EQ(event.context, context);
    }
    for (const auto& [back, wanted] : reads) EXPECT_TRUE(back->Copy() == wanted);
  }
}

}  // namespace
}  // namespace mprud::api_test
