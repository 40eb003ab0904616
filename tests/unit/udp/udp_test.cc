// What the UDP device does beyond the contract. The test writes datagrams by hand, on loopback, so
// it also holds the header to its layout.

#include "backends/udp/udp.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

#include "backends/os/clock.h"
#include "backends/os/descriptor.h"
#include "backends/os/interfaces.h"
#include "core/base/random.h"
#include "tests/unit/udp/station.h"

namespace mprud::udp {
namespace {

using testing::HasSubstr;
using verbs::kGrhBytes;
using Bytes = std::vector<std::byte>;

constexpr uint32_t kQKey = 0x1234;
constexpr uint32_t kDepth = 64;
constexpr uint32_t kPayload = 200;
constexpr uint32_t kLoopback = 0x7f000001;

os::DeviceOptions OnLoopback() { return {.addresses = {verbs::GidFromIpv4(kLoopback)}}; }

// Its payload is its immediate's low byte, over and over.
Bytes DatagramFor(uint32_t queue_pair, uint32_t q_key, uint32_t immediate,
                  uint32_t payload = kPayload) {
  const std::array<uint32_t, 4> header = {0x0007'01d5, 9U << 16 | queue_pair, q_key, immediate};
  Bytes bytes(sizeof(header) + payload, static_cast<std::byte>(immediate));
  std::memcpy(bytes.data(), header.data(), sizeof(header));
  return bytes;
}

class Udp : public testing::Test {
 public:
  // A queue pair whose receives overlap from the top down, as in reverse placement.
  struct Lane {
    std::unique_ptr<verbs::QueuePair> queue_pair;
    std::byte* top;
    std::span<const std::byte> Home(uint32_t slot, uint32_t length = kPayload) const {
      return {top - size_t{slot + 1} * kPayload, length};
    }
  };

  Lane MakeLane(uint32_t index, uint32_t slots) {
    Lane lane{*device->CreateQueuePair({0, kQKey, 0, kDepth, completions.get(), completions.get()}),
              &memory[size_t{index + 1} * (kDepth + 1) * kPayload]};
    for (uint32_t slot = 0; slot < slots; ++slot) {
      const verbs::ReceiveRequest receive{index,
                                          1,
                                          {{{lane.top - size_t{slot + 1} * kPayload - kGrhBytes,
                                             kPayload + kGrhBytes, region->key()}}}};
      EXPECT_EQ(lane.queue_pair->PostReceives({&receive, 1}), 1U);
    }
    return lane;
  }

  // They reach the device as one, as from a NIC that merges a route's datagrams.
  void SendBundle(const std::vector<Bytes>& datagrams) const {
    SendBundleTo(device->info().ports[0].addresses[0], datagrams);
  }

  void SendBundleTo(const verbs::Address& address, const std::vector<Bytes>& datagrams) const {
    Bytes all;
    for (const Bytes& datagram : datagrams) all.insert(all.end(), datagram.begin(), datagram.end());
    const int each = datagrams.size() > 1 ? static_cast<int>(datagrams.front().size()) : 0;
    ASSERT_EQ(setsockopt(socket.get(), SOL_UDP, UDP_SEGMENT, &each, sizeof(each)), 0);
    const sockaddr_in to{AF_INET, htons(address.lid), {htonl(kLoopback)}};
    ASSERT_EQ(sendto(socket.get(), all.data(), all.size(), 0,
                     reinterpret_cast<const sockaddr*>(&to), sizeof(to)),
              std::ssize(all));
  }

  std::vector<verbs::Completion> Await(size_t count) const {
    std::vector<verbs::Completion> got(count);
    size_t done = 0;
    for (const Time end = os::Now() + std::chrono::seconds(20); done < count && os::Now() < end;) {
      done += completions->Poll(std::span(got).subspan(done));
    }
    got.resize(done);
    return got;
  }

  static bool Holds(std::span<const std::byte> bytes, uint32_t immediate) {
    return std::ranges::count(bytes, static_cast<std::byte>(immediate)) == std::ssize(bytes);
  }

  std::unique_ptr<os::Device> device = *Open(OnLoopback());
  Bytes memory = Bytes(size_t{4} * (kDepth + 1) * kPayload);
  std::unique_ptr<verbs::MemoryRegion> region = *device->Register(memory, verbs::Access::kWritable);
  std::unique_ptr<verbs::CompletionQueue> completions = *device->CreateCompletionQueue(4 * kDepth);
  os::Descriptor socket{::socket(AF_INET, SOCK_DGRAM, 0)};
};

TEST_F(Udp, EachDatagramOfAMixedBundleReachesItsOwnQueuePairInOrder) {
  struct Expected {
    uint32_t lane, slot, immediate, payload;
  };
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    const std::array<Lane, 3> lanes = {MakeLane(0, kDepth), MakeLane(1, kDepth),
                                       MakeLane(2, kDepth)};
    std::array<uint32_t, 3> used{};
    std::vector<Expected> expected;
    uint32_t immediate = 0;
    for (int bundle = 0; bundle < 8; ++bundle) {
      std::vector<Bytes> datagrams;
      auto lane = static_cast<uint32_t>(random.Below(3));
      for (uint64_t left = 1 + random.Below(8); left > 0; --left) {
        if (random.Below(8) == 0) lane = static_cast<uint32_t>(random.Below(3));
        const bool is_stale = random.Below(10) == 0;
        const auto payload = static_cast<uint32_t>(left == 1 ? random.Below(kPayload) : kPayload);
        datagrams.push_back(DatagramFor(lanes[lane].queue_pair->number(), is_stale ? 1 : kQKey,
                                        ++immediate, payload));
        if (!is_stale) expected.push_back({lane, used[lane]++, immediate, payload});
      }
      SendBundle(datagrams);
    }
    const std::vector<verbs::Completion> got = Await(expected.size());
    ASSERT_EQ(got.size(), expected.size());
    for (size_t i = 0; i < got.size(); ++i) {
      const Expected& want = expected[i];
      ASSERT_EQ(std::tuple(got[i].id, got[i].immediate, got[i].length),
                std::tuple(want.lane, want.immediate, want.payload + kGrhBytes));
      ASSERT_TRUE(Holds(lanes[want.lane].Home(want.slot, want.payload), want.immediate));
    }
  }
}

// Large datagrams from within the host are read in place, which a merged bundle must not be.
TEST_F(Udp, NoReceiveIsEverWrittenWithADatagramForAnother) {
  for (const uint32_t payload : {200U, 3000U}) {
    Station own;
    const auto way = own.WayTo(own.address());
    const uint32_t number = own.queue_pair->number();
    own.Send(*way, {4000, 4000});
    ASSERT_TRUE(Cross(own, own, 2));
    SendBundleTo(own.address(), {DatagramFor(number, Station::kKey, 0, payload),
                                 DatagramFor(number + 1, Station::kKey, 0xee, payload),
                                 DatagramFor(number, Station::kKey + 1, 0xee, payload),
                                 DatagramFor(number, Station::kKey, 0, 1)});
    std::array<verbs::Completion, 1> one{};
    for (int i = 0; i < 2; ++i) {
      ASSERT_TRUE(Eventually([&] { return own.receives->Poll(one) == 1; }));
    }
    EXPECT_EQ(one[0].length, kGrhBytes + 1);
    for (uint32_t slot = 2; slot < 8; ++slot) {
      EXPECT_TRUE(Holds({own.Slot(slot) + kGrhBytes, payload}, 0)) << slot;
    }
  }
}

TEST_F(Udp, WhatFindsNoReceiveBehindOthersWaitsForTheNextPoll) {
  Station own;
  const auto way = own.WayTo(own.address());
  own.Send(*way, std::vector<uint32_t>(Station::kSlots - 1, 1));
  ASSERT_TRUE(Cross(own, own, Station::kSlots - 1));
  ASSERT_TRUE(Eventually([&] { return own.Poll(), own.sent == Station::kSlots - 1; }));
  own.Send(*way, {3, 2});
  ASSERT_TRUE(Eventually([&] { return own.Poll(), own.received.size() == Station::kSlots; }));
  EXPECT_FALSE(own.device->Arm());
  const verbs::ReceiveRequest more{0, 1, {{{own.Slot(0), 100, own.slots_key->key()}}}};
  ASSERT_EQ(own.queue_pair->PostReceives({&more, 1}), 1U);
  own.Poll();
  EXPECT_EQ(own.received.back(), 2);
}

TEST_F(Udp, ABundleLongerThanTheQueueFillsItAndLosesTheRest) {
  const Lane lane = MakeLane(0, 2);
  const Lane other = MakeLane(1, 1);
  const uint32_t number = lane.queue_pair->number();
  SendBundle({DatagramFor(number, kQKey, 1), DatagramFor(number, kQKey, 2),
              DatagramFor(number, kQKey, 3), DatagramFor(other.queue_pair->number(), kQKey, 4)});
  EXPECT_THAT(Await(3), testing::ElementsAre(testing::Field(&verbs::Completion::immediate, 1),
                                             testing::Field(&verbs::Completion::immediate, 2),
                                             testing::Field(&verbs::Completion::immediate, 4)));
  EXPECT_TRUE(Holds(lane.Home(1), 2));
  EXPECT_TRUE(Holds(lane.Home(2, kPayload - kGrhBytes), 0));
}

TEST_F(Udp, RubbishConsumesAndWritesNothing) {
  const Lane lane = MakeLane(0, 2);
  Bytes other_version = DatagramFor(lane.queue_pair->number(), kQKey, 5);
  other_version[1] = std::byte{2};
  for (const Bytes& rubbish : {Bytes(), Bytes(15, std::byte{0xd5}), Bytes(), Bytes(65000),
                               other_version, DatagramFor(0xffff, kQKey, 6)}) {
    SendBundle({rubbish});
  }
  SendBundle(std::vector<Bytes>(40, Bytes(3)));
  SendBundle({DatagramFor(lane.queue_pair->number(), kQKey, 7, 0)});
  const std::vector<verbs::Completion> got = Await(1);
  ASSERT_EQ(got.size(), 1U);
  EXPECT_EQ(std::tuple(got[0].immediate, got[0].source_lid, got[0].source_queue_pair),
            std::tuple(7, 7, 9));
  EXPECT_TRUE(Holds(lane.Home(0), 0));
}

TEST_F(Udp, APackHasShortPayloadsInItsFrontAndLongOnesAtItsEnd) {
  const Lane lane = MakeLane(0, 3);
  const uint32_t number = lane.queue_pair->number();
  const auto followed = [](Bytes datagram, uint32_t payload) {
    const auto mark = static_cast<uint16_t>(0xc000 + payload);
    std::memcpy(datagram.data(), &mark, sizeof(mark));
    return datagram;
  };
  Bytes pack;
  for (const Bytes& part : {followed(DatagramFor(number, kQKey + 1, 9, 0), 2049),
                            followed(DatagramFor(number, kQKey, 1, 7), 7),
                            DatagramFor(number, kQKey, 2), Bytes(2049, std::byte{9})}) {
    pack.insert(pack.end(), part.begin(), part.end());
  }
  SendBundle({pack});
  SendBundle({followed(DatagramFor(number, kQKey, 8, 7), 8)});  // Cut short.
  SendBundle({DatagramFor(number, kQKey, 3, 1)});
  const std::vector<verbs::Completion> got = Await(3);
  ASSERT_EQ(got.size(), 3U);
  for (uint32_t slot = 0; const uint32_t payload : {7U, kPayload, 1U}) {
    EXPECT_EQ(std::tuple(got[slot].immediate, got[slot].length),
              std::tuple(slot + 1, kGrhBytes + payload));
    EXPECT_TRUE(Holds(lane.Home(slot, payload), slot + 1));
    ++slot;
  }
}

TEST_F(Udp, WhateverFollowsLoneSmallDatagramsArrivesRight) {
  const Lane lane = MakeLane(0, kDepth);
  const Lane other = MakeLane(1, kDepth);
  const uint32_t number = lane.queue_pair->number();
  uint32_t slot = 0;
  const auto expect_next = [&](uint32_t payload) {
    const std::vector<verbs::Completion> got = Await(1);
    ASSERT_EQ(got.size(), 1U);
    EXPECT_EQ(std::tuple(got[0].id, got[0].immediate, got[0].length),
              std::tuple(0, slot + 1, payload + kGrhBytes));
    EXPECT_TRUE(Holds(lane.Home(slot, payload), slot + 1));
    ++slot;
  };
  const auto trickle = [&] {
    for (int i = 0; i < 10; ++i) {
      SendBundle({DatagramFor(number, kQKey, slot + 1)});
      expect_next(kPayload);
      std::array<verbs::Completion, 1> none{};
      EXPECT_EQ(completions->Poll(none), 0U);
    }
  };
  for (const Bytes& rubbish : {Bytes(), Bytes(15, std::byte{0xd5}), Bytes(65000)}) {
    trickle();
    SendBundle({rubbish});
  }
  trickle();
  std::vector<Bytes> mixed(40, DatagramFor(other.queue_pair->number(), kQKey, 99));
  mixed.push_back(DatagramFor(number, 1, 98));
  mixed.push_back(DatagramFor(number, kQKey, slot + 1, 7));
  SendBundle(mixed);
  EXPECT_EQ(Await(40).size(), 40U);
  for (uint32_t i = 0; i < 40; ++i) EXPECT_TRUE(Holds(other.Home(i), 99));
  expect_next(7);
}

TEST_F(Udp, ABacklogFillsAPollOfSixtyFour) {
  const Lane lane = MakeLane(0, kDepth);
  for (uint32_t i = 0; i < kDepth; ++i) {
    SendBundle({DatagramFor(lane.queue_pair->number(), kQKey, i)});
  }
  // Under load the kernel may hand loopback's work to a thread.
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  std::array<verbs::Completion, kDepth> got{};
  EXPECT_EQ(completions->Poll(got), kDepth);
}

TEST_F(Udp, TheGrhCarriesTheEcnMark) {
  const Lane lane = MakeLane(0, 1);
  const int marked = 0x6b;
  ASSERT_EQ(setsockopt(socket.get(), SOL_IP, IP_TOS, &marked, sizeof(marked)), 0);
  SendBundle({DatagramFor(lane.queue_pair->number(), kQKey, 1)});
  ASSERT_EQ(Await(1).size(), 1U);
  const std::span<const std::byte, kGrhBytes> area(lane.Home(0).data() - kGrhBytes, kGrhBytes);
  EXPECT_EQ(verbs::ParseGrh(area).value_or(verbs::Grh{}).traffic_class, marked);
}

// Sends an empty datagram from the device to itself, and returns the class that it came in.
int ClassOnTheWire(Udp& test, const verbs::AddressHandle& handle) {
  const Udp::Lane lane = test.MakeLane(0, 1);
  const auto sender = *test.device->CreateQueuePair(
      {0, kQKey, kDepth, 0, test.completions.get(), test.completions.get()});
  const verbs::SendRequest send{
      .handle = &handle, .remote_queue_pair = lane.queue_pair->number(), .remote_q_key = kQKey};
  if (sender->PostSends({&send, 1}) != 1 || test.Await(1).size() != 1) return -1;
  const std::span<const std::byte, kGrhBytes> area(lane.Home(0).data() - kGrhBytes, kGrhBytes);
  return verbs::ParseGrh(area).value_or(verbs::Grh{}).traffic_class;
}

TEST_F(Udp, EachPriorityHasItsOwnClassEvenWithOneLabel) {
  const verbs::Address own = device->info().ports[0].addresses[0];
  std::vector<std::unique_ptr<verbs::AddressHandle>> handles;
  for (const uint8_t priority : std::array<uint8_t, 3>{0, 1, 7}) {
    handles.push_back(*device->CreateAddressHandle({0, own, own, 5, priority}));
  }
  EXPECT_EQ(ClassOnTheWire(*this, *handles[2]), 0xe2);
  EXPECT_EQ(ClassOnTheWire(*this, *handles[1]), 0x22);
  EXPECT_EQ(ClassOnTheWire(*this, *handles[0]), 0x02);
  EXPECT_EQ(device->CreateAddressHandle({0, own, own, 5, verbs::kPriorities}).code(),
            Code::kInvalidArgument);
}

TEST_F(Udp, RoutesOfOneSocketKeepTheirOwnClasses) {
  const verbs::Address own = device->info().ports[0].addresses[0];
  const auto before = *device->CreateAddressHandle({0, own, own, 5, 1});
  device->traffic_classes().Set(1, 0x42);
  const auto after = *device->CreateAddressHandle({0, own, own, 5, 1});
  EXPECT_EQ(ClassOnTheWire(*this, *after), 0x42);
  EXPECT_EQ(ClassOnTheWire(*this, *before), 0x22);
}

TEST_F(Udp, APortInUseGivesWayToAnother) {
  os::DeviceOptions options = OnLoopback();
  options.udp_port = device->info().ports[0].addresses[0].lid;
  const Result<std::unique_ptr<os::Device>> second = Open(options);
  ASSERT_TRUE(second.ok());
  EXPECT_NE((*second)->info().ports[0].addresses[0].lid, options.udp_port);
}

TEST(UdpOpening, AnAddressOfAnotherHostIsRefusedByName) {
  const os::DeviceOptions options{.addresses = {*os::ParseGid("203.0.113.77")}};
  const Result<std::unique_ptr<os::Device>> device = Open(options);
  ASSERT_EQ(device.code(), Code::kInvalidArgument);
  EXPECT_THAT(device.error().message, HasSubstr("203.0.113.77 is not an address of this host"));
  EXPECT_TRUE(Survey(options).candidates.empty());
}

}  // namespace
}  // namespace mprud::udp
