// Injected bytes, operations with several parts, pools of receives, and parts of regions.

#include <algorithm>
#include <array>

#include "tests/api/fixture.h"

namespace mprud::api_test {
namespace {

// Of sizes that go whole, in segments and in chunks, with gaps between them, and the last first.
std::vector<mprud_buffer> CutUp(const Memory& memory) {
  std::vector<mprud_buffer> parts;
  size_t end = memory.bytes.size();
  for (const size_t size : {3, 0, 200, 70'001, 1, 5000, 300'000}) {
    end -= size + 7;
    parts.push_back(memory.region.Part(memory.Slice(end, size)));
  }
  return parts;
}

Bytes Concatenate(std::span<const mprud_buffer> parts) {
  Bytes all;
  for (const mprud_buffer& part : parts) {
    const auto* bytes = static_cast<const std::byte*>(part.data);
    all.insert(all.end(), bytes, bytes + part.length);
  }
  return all;
}

class Parts : public Joined {
 protected:
  int Post(const mprud_operation& operation) { return mprud_post(client_.queue.get(), &operation); }
};
IN_BOTH_MODES(Parts);

TEST_P(Parts, InjectedBytesNeedNoRegionAndAreFreeAtOnce) {
  constexpr std::array<size_t, 6> kSizes = {0, 1, 128, 129, 1000, MPRUD_MAX_INJECT};
  for (size_t round = 0; round < 3 * kSizes.size(); ++round) {
    Bytes bytes = Pattern(kSizes[round % kSizes.size()], round);
    client_.queue.Post(Send(client_.connection, bytes).Injected().Quiet());
    std::ranges::fill(bytes, std::byte{0});
  }
  const Memory& into = Register(server_, Bytes(MPRUD_MAX_INJECT));
  for (size_t round = 0; round < 3 * kSizes.size(); ++round) {
    const size_t length =
        Do(server_, Receive(server_.connection, into.bytes).In(into.region)).length;
    EXPECT_TRUE(
        std::ranges::equal(into.Slice(0, length), Pattern(kSizes[round % kSizes.size()], round)));
  }
  EXPECT_TRUE(StaysEmpty(client_.queue));
}

TEST_P(Parts, AnInjectedWriteGathersItsParts) {
  const Memory& target = Register(server_, Bytes(1004), {.flags = kAllRights});
  Bytes body = Pattern(1000, 1);
  const std::array<mprud_buffer, 2> parts{{{"head", 4}, {body.data(), body.size()}}};
  const Bytes wanted = Concatenate(parts);
  client_.queue.Post(Write(client_.connection, {}, target.At(0)).WithParts(parts).Injected());
  std::ranges::fill(body, std::byte{0});
  EXPECT_EQ(Await(client_.queue, MPRUD_WRITE).length, wanted.size());
  EXPECT_EQ(target.Copy(), wanted);
}

TEST_P(Parts, OnlyASmallSendOrWriteCanBeInjected) {
  const Connection peer = client_.connection;
  const std::span<std::byte> bytes = Keep(Bytes(MPRUD_MAX_INJECT + 1));
  EXPECT_TRUE(IsInvalid(Post(Send(peer, bytes).Injected()), "not 16385"));
  EXPECT_TRUE(IsInvalid(Post(Receive(peer, {}).Injected()), "MPRUD_INJECT"));
  const std::array<mprud_buffer, 2> wrapping{{{bytes.data(), SIZE_MAX}, {bytes.data(), 2}}};
  EXPECT_TRUE(IsInvalid(Post(Gather(peer, wrapping).Injected()), "MPRUD_INJECT"));
}

TEST_P(Parts, AWriteGathersAndAReadScatters) {
  const Memory& target = Register(server_, Bytes(kMiB), {.flags = kAllRights});
  const std::vector<mprud_buffer> from = CutUp(Register(client_, Pattern(kMiB, 2)));
  const std::vector<mprud_buffer> into = CutUp(Register(client_, Bytes(kMiB)));
  const Bytes wanted = Concatenate(from);
  const Connection peer = client_.connection;
  EXPECT_EQ(Do(client_, Write(peer, {}, target.At(9)).WithParts(from)).length, wanted.size());
  EXPECT_TRUE(std::ranges::equal(target.Slice(9, wanted.size()), wanted));
  EXPECT_EQ(Do(client_, Read(peer, {}, target.At(9)).WithParts(into)).length, wanted.size());
  EXPECT_TRUE(Concatenate(into) == wanted);
}

TEST_P(Parts, AWriteWhoseLastPartIsOutOfRangeTouchesNothing) {
  const Memory& target = Register(server_, Bytes(100'000), {.flags = kAllRights});
  const std::vector<mprud_buffer> from = CutUp(Register(client_, Pattern(kMiB, 3)));
  Do(client_, Write(client_.connection, {}, target.At(0)).WithParts(from), MPRUD_ERR_RANGE);
  EXPECT_TRUE(target.Copy() == Bytes(100'000));
}

TEST_P(Parts, AReceiveScattersOnlyTheBytesOfItsMessage) {
  const Memory& message = Register(client_, Pattern(72'000, 4));
  const std::vector<mprud_buffer> into = CutUp(Register(server_, Bytes(kMiB)));
  server_.queue.Post(Receive(server_.connection, {}).WithParts(into));
  Do(client_, Send(client_.connection, message.bytes).In(message.region));
  EXPECT_EQ(Await(server_.queue, MPRUD_RECEIVE).length, message.bytes.size());
  const Bytes found = Concatenate(into);
  Bytes wanted = message.Copy();
  wanted.resize(found.size());
  EXPECT_TRUE(found == wanted);
}

TEST_P(Parts, AReadThatCouldNeverFitIsInvalidAndNotFull) {
  Side& small = Add({.max_operations = 8});
  Join(small);
  const std::vector<mprud_buffer> parts(9, {Keep(Bytes(1)).data(), 1});
  const Operation read = Read(small.connection, {}, {}).WithParts(parts);
  EXPECT_TRUE(IsInvalid(mprud_post(small.queue.get(), &read), "part_count is 9"));
}

TEST_P(Parts, AConnectionTakesReceivesOnlyFromItsOwnPool) {
  Join(client_, {}, {.flags = MPRUD_SHARE_RECEIVES, .pool = 7});
  for (const uint64_t pool : {0, 6}) {
    server_.queue.Post(Receive(0, {}).InPool(pool).WithContext(pool));
  }
  client_.queue.Post(Send(client_.connection, {}));
  EXPECT_TRUE(StaysEmpty(server_.queue));
  const mprud_event event = Do(server_, Receive(0, {}).InPool(7).WithContext(7));
  EXPECT_EQ(event.context, 7);
  EXPECT_EQ(event.connection, server_.connection);
  EXPECT_TRUE(server_.queue.Cancel(0, 6));
  EXPECT_EQ(Await(server_.queue, MPRUD_RECEIVE, MPRUD_ERR_CANCELLED).context, 6);
}

TEST_P(Parts, APoolIsOnlyForWhatIsShared) {
  EXPECT_TRUE(IsInvalid(Post(Receive(client_.connection, {}).InPool(1)), "a shared receive"));
  EXPECT_TRUE(IsInvalid(Post(Receive(0, {}).InPool(65536)), "pool is 65536"));
  const mprud_connection_options options{.struct_size = sizeof options, .pool = 1};
  EXPECT_TRUE(IsInvalid(mprud_accept(server_.queue.get(), 1, &options), "MPRUD_SHARE_RECEIVES"));
}

TEST_P(Parts, PartOfARegionHasItsOwnKeyBoundsAndRightsAndMayOutliveTheWhole) {
  const std::span<std::byte> bytes = Keep(Pattern(3000, 5));
  auto whole = std::make_unique<Region>(server_.endpoint, bytes);
  const Region part(*whole, bytes.subspan(1000, 1000), {.flags = MPRUD_REMOTE_READ, .base = 50});
  const Memory& into = Register(client_, Bytes(1000));
  const Connection peer = client_.connection;
  const auto read = [&](Remote from) { return Read(peer, into.bytes, from).In(into.region); };
  Do(client_, read({whole->key(), 0}), MPRUD_ERR_ACCESS);
  whole.reset();
  Do(client_, read({part.key(), 50}));
  EXPECT_TRUE(std::ranges::equal(into.bytes, bytes.subspan(1000, 1000)));
  for (const uint64_t address : {49, 51}) Do(client_, read({part.key(), address}), MPRUD_ERR_RANGE);
  Do(client_, Write(peer, BytesOf("x"), {part.key(), 50}), MPRUD_ERR_ACCESS);
}

TEST_P(Parts, APartLiesWithinTheWholeAndIsNoMoreWritable) {
  const std::span<std::byte> bytes = Keep(Bytes(1000));
  const Region whole = Region::ReadOnly(client_.endpoint, bytes.first(900));
  const auto expose = [&](size_t length, uint32_t flags) {
    const mprud_region_options options{.struct_size = sizeof options, .flags = flags};
    mprud_region* part = nullptr;
    return mprud_region_expose(whole.get(), &bytes[100], length, &options, &part);
  };
  EXPECT_TRUE(IsInvalid(expose(801, MPRUD_READ_ONLY), "not within"));
  EXPECT_TRUE(IsInvalid(expose(800, MPRUD_REMOTE_WRITE), "MPRUD_READ_ONLY"));
  const Region part(whole, bytes.subspan(100, 200), {.flags = MPRUD_READ_ONLY});
  EXPECT_TRUE(IsInvalid(Post(Send(client_.connection, bytes.first(200)).In(part)), "not within"));
}

}  // namespace
}  // namespace mprud::api_test
