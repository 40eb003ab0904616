// The seams of the core: its copier, the size of a chunk, and extensions of the handshake.

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "core/wire/extensions.h"
#include "tests/support/network.h"
#include "tests/unit/transport/placements.h"

namespace mprud::test {
namespace {

// It copies nothing, so whatever changes in a buffer has gone round it.
struct IdleCopier final : Copier {
  void Copy(Memory /*to*/, Memory /*from*/, size_t count) override { bytes += count; }
  void Publish(Memory /*to*/, Memory /*from*/, size_t count) override { bytes += count; }
  uint64_t FetchAdd(Memory /*word*/, uint64_t /*operand*/) override { return 11; }
  uint64_t CompareSwap(Memory /*word*/, uint64_t /*expected*/, uint64_t /*operand*/) override {
    return 22;
  }

  size_t bytes = 0;
};

TEST(CopierTest, IsTheProcessorsOnlyWayIntoARegionOrAReceive) {
  IdleCopier copier;
  HostConfig config;
  config.endpoint.copier = &copier;
  config.endpoint.placement = Placement::kCopy;
  Pair pair({}, config);
  const Region& region = pair.server.Expose(kLarge, Exposure::kWrite | Exposure::kAtomic, 0, false);
  const Bytes before = region.memory;
  size_t total = 0;
  for (const size_t size : {size_t{8}, size_t{100}, size_t{5000}, kLarge}) {
    ASSERT_TRUE(pair.Ends(pair.a.Write(region.key, 0, size), Code::kOk));
    const Transfer& receive = pair.b.Receive(size);
    ASSERT_TRUE(pair.Ends(pair.a.Send(size), Code::kOk));
    EXPECT_EQ(std::set(receive.content.begin(), receive.content.end()).size(), 1) << size;
    total += 2 * size;
  }
  ASSERT_TRUE(pair.Ends(pair.a.FetchAdd(region.key, 0, 1), Code::kOk));
  ASSERT_TRUE(pair.Ends(pair.a.CompareSwap(region.key, 0, 0, 1), Code::kOk));
  EXPECT_TRUE(region.memory == before);
  EXPECT_GE(copier.bytes, total);
}

HostConfig WithMargin(uint32_t bytes, Placement placement = Placement::kAuto) {
  HostConfig config;
  config.endpoint.chunk_margin = bytes;
  config.endpoint.placement = placement;
  config.endpoint.idle_after = std::chrono::milliseconds(1);
  return config;
}

TEST(ChunkMarginTest, TheLargerOfTheTwoHoldsThroughLossIdleTimeAndANarrowRoute) {
  for (const Placement placement : {Placement::kScatter, Placement::kReverse, Placement::kCopy}) {
    for (const auto& [own, peers] : {std::pair{16U, 0U}, {0U, 16U}, {4U, 16U}}) {
      Pair pair(WithMargin(own, placement), WithMargin(peers, placement));
      std::set<size_t> sizes;
      pair.Edit(Is(Kind::kChunk), [&](Packet& chunk) { sizes.insert(chunk.payload.size()); });
      pair.Disturb(0.02);
      for (const size_t size : {kLarge, size_t{20} * kMtu, size_t{20} * (kMtu - 16), kSmall}) {
        ASSERT_TRUE(pair.Delivers(pair.a, pair.b, size) && pair.Delivers(pair.b, pair.a, size));
        pair.RunFor(std::chrono::milliseconds(5));
      }
      EXPECT_EQ(sizes, std::set<size_t>{kMtu - 16});

      pair.On(LongerThan(600), Fate::kDrop);
      const Region& region = pair.server.Expose(kLarge);
      const Transfer& read = pair.a.Read(region.key, 0, kLarge);
      ASSERT_TRUE(pair.Ends(read, Code::kOk));
      EXPECT_TRUE(read.content == region.memory);
    }
  }
}

// The margin's extension is the last three bytes of a handshake with no private data.
void Rename(Packet& packet, uint8_t kind) { packet.payload.end()[-3] = std::byte{kind}; }

TEST(ExtensionTest, AnUnknownOneIsPassedOverUnlessItIsRequired) {
  for (const Kind carrier : {Kind::kConnect, Kind::kAccept}) {
    for (const bool is_required : {false, true}) {
      Network net;
      Host& client = net.AddHost(WithMargin(16));
      Host& server = net.AddHost(WithMargin(16));
      net.Edit(Is(carrier), [&](Packet& packet) { Rename(packet, is_required ? 0xff : 0x7f); });
      End& end = client.Connect(server);
      if (is_required) {
        EXPECT_TRUE(net.Closes(end, Code::kVersionMismatch));
        EXPECT_EQ(server.requests().empty(), carrier == Kind::kConnect);
        EXPECT_TRUE(net.Drains());
      } else {
        EXPECT_TRUE(net.Delivers(end, net.Establish(end, server), kLarge));
      }
    }
  }
}

TEST(ExtensionTest, LeavesRoomForAllThePrivateData) {
  Network net;
  HostConfig config = WithMargin(64);
  config.mtu = wire::kMinMtu;
  Host& client = net.AddHost(config);
  Host& server = net.AddHost(config);
  server.AnswerByHand();
  const Bytes data = Pattern(Endpoint::kMaxPrivateData, 1);
  End& end = client.Connect(server, data);
  End& other = net.AwaitRequest(server);
  EXPECT_EQ(other.info().private_data, data);
  ASSERT_TRUE(server.endpoint().Accept(other.id(), data).ok());
  ASSERT_TRUE(net.RunUntil([&] { return end.connected(); }));
  EXPECT_EQ(end.info().private_data, data);
  EXPECT_TRUE(net.Delivers(end, other, kLarge));
}

TEST(ExtensionTest, AListThatIsCutShortOrOutOfRangeMakesNoSense) {
  const auto take = [](std::vector<uint8_t> list, size_t announced) {
    wire::Bytes bytes = std::as_bytes(std::span(list));
    return wire::TakeExtensions({.extension_bytes = static_cast<uint16_t>(announced)}, bytes);
  };
  EXPECT_TRUE(take({0x05, 0, 0x81, 1, 64}, 5) == wire::Extensions{.chunk_margin = 64});
  EXPECT_FALSE(take({0x81, 1, 65}, 3));
  EXPECT_FALSE(take({0x81, 0}, 2));
  EXPECT_FALSE(take({0x81, 1, 16}, 2));
  EXPECT_FALSE(take({0x81, 1, 16}, 4));
  EXPECT_FALSE(take(std::vector<uint8_t>(30), 30));
}

}  // namespace
}  // namespace mprud::test
