// The UDP device as a sender on loopback: bundles, refusals, and its share of the descriptors.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/resource.h>

#include <filesystem>
#include <list>
#include <optional>

#include "backends/os/descriptor.h"
#include "tests/unit/udp/station.h"
#include "tests/unit/udp/witness.h"

namespace mprud::udp {
namespace {

TEST(UdpSending, LargeBundlesWithinTheHostArriveWholeAndInOrder) {
  Station from;
  Station to;
  const auto way = from.WayTo(to.address());
  std::vector<uint32_t> all;
  for (uint32_t round = 0; round < 12; ++round) {
    std::vector<uint32_t> sizes(1 + round, 3000 + 400 * round);
    sizes.insert(sizes.end(), round % 3, 1 + round);
    from.Send(*way, sizes);
    all.insert(all.end(), sizes.begin(), sizes.end());
    ASSERT_TRUE(Cross(from, to, all.size()));
  }
  EXPECT_EQ(to.received, all);
}

TEST(UdpSending, AClosedPortWakesASleeperAndIsQuoted) {
  Station station;
  const Station keeps_its_port;
  const verbs::Address closed{verbs::GidFromIpv4(INADDR_LOOPBACK + 1),
                              keeps_its_port.address().lid};
  station.Send(*station.WayTo(closed, 1), {20});
  station.Send(*station.WayTo(closed, 2), {500});  // Its handle goes at once, as a ping's does.
  while (station.events.size() < 2) {
    pollfd watched{station.device->descriptor(), POLLIN, 0};
    ASSERT_TRUE(!station.device->Arm() || poll(&watched, 1, 20'000) == 1);
    station.Poll();
  }
  std::ranges::sort(station.events, {}, &verbs::DeviceEvent::immediate);
  for (const verbs::DeviceEvent& event : station.events) {
    EXPECT_EQ(event.kind, verbs::DeviceEvent::Kind::kRefused);
    EXPECT_EQ(event.destination, closed);
    EXPECT_EQ(event.remote_queue_pair, station.queue_pair->number());
    EXPECT_EQ(event.quote_length, &event == station.events.data() ? 20 : 32);
    EXPECT_TRUE(std::equal(event.quote.begin(), event.quote.begin() + event.quote_length,
                           station.source.begin()));
  }
  station.Poll();
  pollfd watched{station.device->descriptor(), POLLIN, 0};
  EXPECT_TRUE(station.device->Arm());
  EXPECT_EQ(poll(&watched, 1, 0), 0);
}

TEST(UdpSending, ARefusalCostsNoOtherDatagramOfItsSocket) {
  Station from;
  Station to;
  const auto open = from.WayTo(to.address());
  const auto closed = from.WayTo({verbs::GidFromIpv4(INADDR_LOOPBACK + 1), to.address().lid});
  for (uint32_t i = 0; i < 40; ++i) {
    from.Send(*closed, {10, 20});
    from.Send(*open, {30, 30, 40});
  }
  EXPECT_TRUE(Cross(from, to, 120));
  EXPECT_TRUE(Eventually([&] { return from.Poll(), from.events.size() == 80; }));
  EXPECT_THAT(from.events, testing::Each(testing::Field(&verbs::DeviceEvent::kind,
                                                        verbs::DeviceEvent::Kind::kRefused)));
}

TEST(UdpSending, ARefusalOfTheLastOfManyIsToldAndWakesASleeper) {
  for (const bool sleeps : {false, true}) {
    Station from;
    const Station to;
    const auto open = from.WayTo(to.address());
    const auto closed = from.WayTo({verbs::GidFromIpv4(INADDR_LOOPBACK + 1), to.address().lid});
    for (int i = 0; i < 200; ++i) from.Send(*open, {10});
    while (from.sent < 200) from.Poll();
    from.Send(*closed, {10});
    if (sleeps) {
      std::array<verbs::Completion, 1> last{};
      ASSERT_EQ(from.sends->Poll(last), 1U);
      ASSERT_TRUE(from.device->Arm());
      pollfd watched{from.device->descriptor(), POLLIN, 0};
      EXPECT_EQ(poll(&watched, 1, 20'000), 1);
    }
    EXPECT_TRUE(Eventually([&] { return from.Poll(), from.events.size() == 1; }));
  }
}

TEST(UdpSending, ABusyRouteAndTheOthersOfItsSocketEachHearOfTheirRefusals) {
  Station from;
  const Station keeps_its_port;
  const verbs::Address closed{verbs::GidFromIpv4(INADDR_LOOPBACK + 1),
                              keeps_its_port.address().lid};
  std::optional<Station> to(std::in_place);
  const verbs::Address open = to->address();
  const auto busy = from.WayTo(open);
  for (uint32_t i = 1; i <= 200; ++i) from.Send(*busy, {i});
  ASSERT_TRUE(Cross(from, *to, 200));
  EXPECT_TRUE(std::ranges::is_sorted(to->received));

  from.Send(*from.WayTo(closed), {10});
  ASSERT_TRUE(Eventually([&] { return from.Poll(), from.events.size() == 1; }));
  to.reset();
  from.Send(*busy, {20});
  ASSERT_TRUE(Eventually([&] { return from.Poll(), from.events.size() == 2; }));
  EXPECT_EQ(from.events[0].destination, closed);
  EXPECT_EQ(from.events[1].destination, open);
  EXPECT_EQ(from.events[1].immediate, 20);
  EXPECT_EQ(from.events[1].kind, verbs::DeviceEvent::Kind::kRefused);
}

TEST(UdpRegions, AMillionFit) {
  const Station station;
  std::vector<std::unique_ptr<verbs::MemoryRegion>> regions;
  while (true) {
    auto region = station.device->Register(station.source, verbs::Access::kReadOnly);
    if (!region.ok()) break;
    regions.push_back(*std::move(region));
  }
  EXPECT_EQ(regions.size(), (1 << 20) - 2);
}

class UdpDescriptors : public testing::Test {
 protected:
  static constexpr rlim_t kLimit = 512;

  UdpDescriptors() {
    EXPECT_EQ(getrlimit(RLIMIT_NOFILE, &before_), 0);
    const rlimit low{kLimit, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
  }
  ~UdpDescriptors() override { setrlimit(RLIMIT_NOFILE, &before_); }

  static ptrdiff_t CountOpen() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  }

  static std::vector<os::Descriptor> TakeAllBut(size_t spare) {
    std::vector<os::Descriptor> taken;
    while (taken.emplace_back(dup(STDERR_FILENO)).valid()) continue;
    taken.resize(taken.size() - 1 - spare);
    return taken;
  }

  Ways MakeWays(const Station& station, uint32_t count, uint8_t priority = 0) const {
    Ways ways;
    for (uint32_t label = 1; label <= count; ++label) {
      ways.push_back(station.WayTo(witness_.address(), label, priority));
    }
    return ways;
  }

  Witness witness_;

 private:
  rlimit before_{};
};

TEST_F(UdpDescriptors, AllDevicesTogetherKeepToAnEighthAndEachStillSpreads) {
  std::list<Station> stations(6);
  const ptrdiff_t at_first = CountOpen();
  std::list<Ways> kept;
  for (Station& station : stations) {
    const Ways& ways = kept.emplace_back(MakeWays(station, 300));
    EXPECT_EQ(witness_.CountSourcePorts(station, std::span(ways).first(4)), 4);
  }
  EXPECT_GT(witness_.CountSourcePorts(stations.front(), kept.front()), kLimit / 16);
  for (uint8_t priority = 1; priority < verbs::kPriorities; ++priority) {
    const Ways& ways = kept.emplace_back(MakeWays(stations.back(), 300, priority));
    EXPECT_GE(witness_.CountSourcePorts(stations.back(), ways), 4);
  }
  EXPECT_EQ(CountOpen() - at_first, kLimit / 8);
  kept.clear();
  EXPECT_LE(CountOpen() - at_first, 4 * std::ssize(stations));
}

TEST_F(UdpDescriptors, BusyRoutesKeepTheirPortsAndGetTwinsFromAQuarterOfTheShare) {
  Station station;
  const ptrdiff_t at_first = CountOpen();
  Ways ways = MakeWays(station, 12);
  const ptrdiff_t unused = CountOpen();
  std::vector<uint16_t> first_ports;
  for (int round = 0; round < 100; ++round) {
    for (const auto& way : ways) station.Send(*way, {1});
    station.Poll();
    std::vector<uint16_t> ports(ways.size());
    std::ranges::generate(ports, [&] { return witness_.Next().source_port; });
    if (round == 0) first_ports = ports;
    ASSERT_EQ(ports, first_ports) << round;
  }
  EXPECT_GT(CountOpen(), unused);
  EXPECT_EQ(CountOpen() - at_first, kLimit / 32);

  // Nobody else can join the port.
  const os::Descriptor other(socket(AF_INET, SOCK_DGRAM, 0));
  const int on = 1;
  ASSERT_EQ(setsockopt(other.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), 0);
  const auto taken = os::SocketAddress::Of({station.address().gid, first_ports.front()});
  EXPECT_EQ(bind(other.get(), &taken.any, taken.size()), -1);
  ways.clear();
  EXPECT_LE(CountOpen() - at_first, 5);
}

TEST_F(UdpDescriptors, TheLastAreLeftToTheProgram) {
  Station station;
  for (const size_t spare : {0, 10}) {
    const auto taken = TakeAllBut(spare);
    const Ways ways = MakeWays(station, 20, 5);
    EXPECT_EQ(witness_.CountSourcePorts(station, ways), 1);
    EXPECT_EQ(TakeAllBut(0).size(), spare);
  }
}

TEST_F(UdpDescriptors, OpeningWithTooFewSaysSo) {
  for (const size_t spare : {0, 1, 2}) {
    for (const os::DeviceOptions& options :
         {os::DeviceOptions{}, {.addresses = {verbs::GidFromIpv4(INADDR_LOOPBACK)}}}) {
      auto taken = TakeAllBut(spare);
      const auto device = Open(options);
      taken.clear();
      ASSERT_EQ(device.code(), Code::kDeviceFailure);
      EXPECT_THAT(device.error().message, testing::HasSubstr("open files; raise `ulimit -n`"));
    }
  }
}

}  // namespace
}  // namespace mprud::udp
