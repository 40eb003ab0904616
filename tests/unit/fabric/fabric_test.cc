// A fabric without faults: timing, routing, queues, the clock, the digest and capture.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <fstream>
#include <iterator>
#include <span>
#include <string>

#include "tests/unit/fabric/traffic.h"

namespace mprud::sim {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Gt;
using testing::HasSubstr;
using testing::Lt;

std::vector<uint64_t> PacketsBySpine(const Traffic& traffic) {
  return {traffic.Link("leaf0-spine0").packets, traffic.Link("leaf0-spine1").packets,
          traffic.Link("leaf0-spine2").packets, traffic.Link("leaf0-spine3").packets};
}

TEST(FabricTest, EachLinkAddsItsDelayAndTheWholePacketsTime) {
  Traffic traffic(Pinned());
  traffic.Send({});
  traffic.Send({.bytes = 6, .from = 1, .to = 0});
  traffic.Run();
  EXPECT_THAT(traffic.Times(1), ElementsAre(4 * (1us + 200ns)));
  EXPECT_THAT(traffic.Times(0), ElementsAre(4 * (1us + 20ns)));
}

TEST(FabricTest, CarriesRealBytesInOrderAtLineRate) {
  Traffic traffic(Pinned());
  traffic.Send({.count = 1000, .bytes = 4096});
  const FabricFigures figures = traffic.Run();

  ASSERT_EQ(traffic.received().size(), 1000);
  EXPECT_TRUE(std::ranges::all_of(traffic.received(), &Received::intact));
  EXPECT_TRUE(std::ranges::is_sorted(traffic.Numbers()));
  EXPECT_EQ(traffic.Times().back(), 4us + 1003 * 838ns);  // 4190 bytes take 838 ns.
  EXPECT_EQ(figures.packets, 1000);
  EXPECT_EQ(traffic.Link("leaf1-h1").peak_queue_bytes, 0);
  EXPECT_EQ(figures.failover, std::nullopt);
  EXPECT_EQ(figures.reuse, std::nullopt);
}

TEST(FabricTest, KeepsFractionsOfANanosecond) {
  Scenario scenario = Pinned();
  scenario.fabric.host_rate = scenario.fabric.link_rate = Rate::Gbps(400);
  Traffic traffic(scenario);
  traffic.Send({.count = 997, .bytes = 1});
  traffic.Run();
  EXPECT_EQ(traffic.Times().back(), 4us + 1900ns);  // 95 bytes take 1.9 ns.
}

TEST(FabricTest, HostsOfOneLeafNeedNoSpine) {
  Scenario scenario = Pinned();
  scenario.fabric = {.leaves = 1, .spines = 0, .hosts_per_leaf = 2, .routing = Routing::kPinned};
  Traffic traffic(scenario);
  traffic.Send({});
  traffic.Run();
  EXPECT_THAT(traffic.Times(), ElementsAre(2400ns));
}

TEST(FabricTest, EveryHostReachesEveryOther) {
  Traffic traffic({.fabric = {.leaves = 3, .spines = 2, .hosts_per_leaf = 2}});
  for (uint32_t from = 0; from < 6; ++from) {
    for (uint32_t step = 1; step < 6; ++step) traffic.Send({.from = from, .to = (from + step) % 6});
  }
  traffic.Run();
  for (uint32_t host = 0; host < 6; ++host) EXPECT_EQ(traffic.received(host).size(), 5);
}

TEST(FabricTest, TheNicFollowsTheScenario) {
  Traffic traffic({.fabric = {.host_rate = Rate::Gbps(25),
                              .mtu = 1024,
                              .routing = Routing::kPinned,
                              .scatter_entries = 1},
                   .transport = {.paths = 3}});
  const verbs::DeviceInfo& info = traffic.fabric().nic(1).info();
  EXPECT_EQ(info.max_receive_entries, 1);
  EXPECT_EQ(info.ports[0].mtu, 1024);
  EXPECT_EQ(info.ports[0].rate, Rate::Gbps(25));
  EXPECT_EQ(info.ports[0].addresses.size(), 3);
}

TEST(FabricTest, ASendWaitsForTheSlowCallBeforeIt) {
  Traffic traffic(Pinned());
  traffic.fabric().nic(0).set_costs({.create_address_handle = 10us});
  traffic.Send({});
  traffic.Run();
  EXPECT_THAT(traffic.Times(), ElementsAre(10us + 4800ns));
}

TEST(RoutingTest, PinnedPathICrossesSpineIModSpines) {
  Scenario scenario = Pinned();
  scenario.transport.paths = 6;
  Traffic traffic(scenario);
  for (uint32_t path = 0; path < 6; ++path) traffic.Send({.count = 1U << path, .path = path});
  traffic.Run();
  EXPECT_THAT(PacketsBySpine(traffic), ElementsAre(1 + 16, 2 + 32, 4, 8));
}

TEST(RoutingTest, EcmpKeepsAFlowLabelOnOneSpineThatTheSeedChooses) {
  std::vector<int> chosen(4);
  for (uint64_t seed = 0; seed < 32; ++seed) {
    Traffic traffic({.seed = seed << 40});
    traffic.Send({.count = 10});
    traffic.Run();
    const std::vector<uint64_t> packets = PacketsBySpine(traffic);
    ASSERT_THAT(packets, testing::UnorderedElementsAre(10, 0, 0, 0));
    ++chosen[std::ranges::max_element(packets) - packets.begin()];
  }
  EXPECT_THAT(chosen, Each(Gt(0)));
}

TEST(RoutingTest, EcmpSpreadsFlowLabelsOfOneAddress) {
  Traffic traffic({.fabric = {.routing = Routing::kEcmp}});
  for (uint32_t path = 0; path < 1000; ++path) traffic.Send({.path = path});
  traffic.Run();
  EXPECT_EQ(traffic.fabric().nic(0).info().ports[0].addresses.size(), 1);
  EXPECT_THAT(PacketsBySpine(traffic), Each(AllOf(Gt(200), Lt(300))));
}

TEST(RoutingTest, SpraySpreadsThePacketsOfOneFlowLabel) {
  Traffic traffic({.fabric = {.routing = Routing::kSpray}});
  traffic.Send({.count = 1000});
  traffic.Run();
  EXPECT_THAT(PacketsBySpine(traffic), Each(AllOf(Gt(200), Lt(300))));
}

// The whole of a burst is at the first switch before its first packet has left.
Scenario Bottleneck() {
  Scenario scenario = Pinned();
  scenario.fabric.link_rate = {1'000'000};
  return scenario;
}

TEST(QueueTest, AFullBufferDrops) {
  Scenario scenario = Bottleneck();
  scenario.fabric.buffer_bytes = 3000;
  Traffic traffic(scenario);
  traffic.Send({.count = 10});
  EXPECT_EQ(traffic.Run().switch_drops, 6);
  EXPECT_THAT(traffic.Numbers(), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(traffic.Link("leaf0-spine0").drops, 6);
  EXPECT_EQ(traffic.Link("leaf0-spine0").peak_queue_bytes, 3000);
}

TEST(QueueTest, MarkingRisesFromNoneToAllBetweenTheThresholds) {
  Scenario scenario = Bottleneck();
  scenario.fabric.ecn_min_bytes = 100'000;
  scenario.fabric.ecn_max_bytes = 900'000;
  Traffic traffic(scenario);
  traffic.Send({.count = 1001});
  traffic.Run();

  // Packet i leaves 1000 - i packets of 1000 bytes behind it.
  const auto marked = [&](size_t first, size_t count) {
    return std::ranges::count_if(std::span(traffic.received()).subspan(first, count),
                                 &Received::marked);
  };
  ASSERT_EQ(traffic.received().size(), 1001);
  EXPECT_EQ(marked(1, 100), 100);
  EXPECT_THAT(marked(101, 400), AllOf(Gt(260), Lt(340)));
  EXPECT_THAT(marked(501, 400), AllOf(Gt(60), Lt(140)));
  EXPECT_EQ(marked(900, 101), 0);
  EXPECT_EQ(traffic.Link("leaf0-spine0").ecn_marks, marked(0, 1001));
}

TEST(FiguresTest, OnlyUsersBytesArePayload) {
  Traffic traffic(Pinned());
  traffic.Send({.count = 2, .bytes = 100});
  traffic.Send({.count = 3, .payload = false});
  const FabricFigures figures = traffic.Run();
  EXPECT_EQ(figures.packets, 5);
  EXPECT_EQ(figures.payload_bytes_sent, 200);
  EXPECT_EQ(traffic.Link("spine0-leaf1").payload_bytes, 200);
  EXPECT_EQ(traffic.Link("leaf1-spine0").payload_bytes, 0);
}

TEST(FiguresTest, TheSeriesIsBoundedAndSpansThePayload) {
  Traffic traffic(Pinned());
  traffic.Send({.count = 50, .bytes = 1000, .at = 5s});
  traffic.Send({.count = 1, .bytes = 7, .at = 5s + 10us, .path = 1});
  traffic.Send({.count = 3, .bytes = 1000, .at = 6s});
  const FabricFigures figures = traffic.Run();

  EXPECT_EQ(figures.series_start, 5s);
  ASSERT_LE(figures.series_steps, kMaxSeriesSteps);
  EXPECT_EQ(figures.series_steps, 1s / figures.series_step + 1);
  std::vector<uint64_t> expected(figures.series_steps);
  expected.front() = 7;
  EXPECT_EQ(traffic.Link("leaf0-spine1").payload_series, expected);
  expected.front() = 50'000;
  expected.back() = 3000;
  EXPECT_EQ(traffic.Link("leaf0-spine0").payload_series, expected);
}

FabricFigures RoughRun(uint64_t seed) {
  Traffic traffic({.seed = seed,
                   .fabric = {.link_rate = Rate::Gbps(5), .routing = Routing::kSpray},
                   .faults = {{.kind = FaultKind::kLoss, .node = "spine*", .probability = 0.1}}},
                  Traffic::Phase::kSetUp);
  traffic.Send({});
  traffic.Run();
  traffic.fabric().StartScenario();
  traffic.Send({.count = 500});
  return traffic.Run();
}

TEST(FiguresTest, ARunRepeatsExactlyWhateverRanBefore) {
  const FabricFigures first = RoughRun(1);
  EXPECT_NE(RoughRun(1 + (1ULL << 63)).digest, first.digest);
  EXPECT_EQ(RoughRun(1), first);
}

TEST(FiguresTest, TheDigestFollowsTimePlaceAndLength) {
  const auto digest = [](const Burst& burst) {
    Traffic traffic(Pinned());
    traffic.Send(burst);
    return traffic.Run().digest;
  };
  EXPECT_NE(digest({}), digest({.at = 1ns}));
  EXPECT_NE(digest({}), digest({.path = 1}));
  EXPECT_NE(digest({}), digest({.bytes = 1}));
}

TEST(ClockTest, SetUpHasNoFaultsAndCountsNothing) {
  Traffic traffic(Pinned({{.kind = FaultKind::kDrop, .link = "h0-leaf0", .packets = {1}}}),
                  Traffic::Phase::kSetUp);
  traffic.Send({.bytes = 2});  // Ends between two nanoseconds.
  EXPECT_EQ(traffic.Run().digest, 0);
  const Time before = traffic.fabric().now();

  traffic.fabric().StartScenario();
  EXPECT_GE(traffic.fabric().now(), before);
  EXPECT_EQ(traffic.fabric().elapsed(), 0ns);
  traffic.Send({.count = 2});
  EXPECT_EQ(traffic.Run().packets, 2);
  EXPECT_THAT(traffic.Numbers(), ElementsAre(1, 3));
  EXPECT_EQ(traffic.Times().back(), 5us);
  EXPECT_EQ(traffic.Link("leaf1-h1").packets, 1);
}

TEST(ClockTest, ARunEndsAtAStopAtTheLimitOrWhenIdle) {
  Traffic traffic(Pinned());
  Fabric& fabric = traffic.fabric();
  std::string order;
  fabric.Schedule(Time(1us), [&] { fabric.Stop(); });
  fabric.Schedule(Time(2us), [&] { fabric.Schedule(kAtOnce, [&] { order += 'b'; }); });
  fabric.Schedule(Time(2us), [&] { order += 'a'; });
  fabric.Schedule(Time(5s), [&] { order += 'c'; });
  fabric.Schedule(kNever, [&] { order += 'd'; });

  EXPECT_EQ(fabric.Run(Time(1ms)), RunEnd::kStopped);
  EXPECT_EQ(fabric.elapsed(), 1us);
  EXPECT_EQ(fabric.Run(Time(2us)), RunEnd::kLimit);
  EXPECT_EQ(order, "ab");
  EXPECT_EQ(fabric.Run(Time(1s)), RunEnd::kLimit);
  EXPECT_EQ(fabric.elapsed(), 1s);
  EXPECT_EQ(fabric.Run(Time(10s)), RunEnd::kIdle);
  EXPECT_EQ(fabric.elapsed(), 5s);
  EXPECT_EQ(order, "abc");
}

TEST(ClockTest, AFabricDestroyedInMidRunLeavesNothingToTheNext) {
  for (int round = 0; round < 2; ++round) {
    Traffic traffic(Pinned());
    traffic.Send({.count = 100});
    traffic.fabric().Run(Time(5us));
    EXPECT_THAT(traffic.Times(), ElementsAre(4800ns, 5us));
  }
}

TEST(ClockTest, ASecondFabricIsRefused) {
  const Traffic traffic(Pinned());
  EXPECT_EQ(Fabric::Create({}, BuildTopology({})).code(), Code::kExhausted);
}

struct Frame {
  Duration time;
  std::vector<uint8_t> bytes;
};

std::vector<Frame> ReadCapture(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const auto read = [&](auto& out) {
    return !file.read(reinterpret_cast<char*>(out.data()), std::ssize(out) * sizeof(out[0])).fail();
  };
  std::array<uint32_t, 6> header{};
  EXPECT_TRUE(read(header));
  EXPECT_EQ(header[0], 0xa1b23c4d);  // Nanoseconds.
  std::vector<Frame> frames;
  for (std::array<uint32_t, 4> record{}; read(record);) {
    frames.push_back({1s * record[0] + 1ns * record[1], std::vector<uint8_t>(record[2])});
    EXPECT_TRUE(read(frames.back().bytes));
  }
  return frames;
}

TEST(CaptureTest, HoldsOneHostsFramesInBothDirectionsFromTimeZero) {
  const std::string path = testing::TempDir() + "/host.pcap";
  Traffic traffic(Pinned(), Traffic::Phase::kSetUp);
  ASSERT_TRUE(traffic.fabric().StartCapture(1, path).ok());
  traffic.Send({});
  traffic.Run();
  traffic.fabric().StartScenario();
  traffic.Send({.bytes = 6, .path = 2});
  traffic.Send({.at = 1s + 1ns, .from = 1, .to = 0});
  traffic.Run();
  ASSERT_TRUE(traffic.fabric().FinishCapture().ok());

  const std::vector<Frame> frames = ReadCapture(path);
  ASSERT_EQ(frames.size(), 2);
  EXPECT_EQ(frames[0].time, 4080ns);
  EXPECT_EQ(frames[1].time, 1s + 1ns);
  const std::vector<std::vector<uint8_t>> layers = {
      {2, 0, 10, 0, 1, 3, 2, 0, 10, 0, 0, 3, 8, 0},                                   // Ethernet.
      {0x45, 2, 0, 64, 0, 0, 0x40, 0, 64, 17, 0x25, 0xa6, 10, 0, 0, 3, 10, 0, 1, 3},  // IPv4.
      {0xc0, 3, 0x12, 0xb7, 0, 44, 0, 0},                                             // UDP.
      {0x65, 0x20, 0xff, 0xff, 0, 0, 0, 2, 0, 0, 0, 1},                               // BTH.
      {0, 0, 0, 0, 0, 0, 0, 2},                                                       // DETH.
      {0, 0, 0, 2},                                                                   // Immediate.
      {0, 1, 2, 3, 4, 5, 0, 0},   // Payload and pad.
      {0x44, 0xda, 0x4c, 0x1b}};  // ICRC.
  std::vector<uint8_t> expected;
  for (const auto& layer : layers) std::ranges::copy(layer, std::back_inserter(expected));
  EXPECT_EQ(frames[0].bytes, expected);
}

TEST(CaptureTest, AFileThatCannotBeMadeIsAnErrorThatSaysWhy) {
  Traffic traffic(Pinned());
  const std::string path = testing::TempDir() + "/missing/host.pcap";
  const Status status = traffic.fabric().StartCapture(1, path);
  EXPECT_THAT(status.error().message, AllOf(HasSubstr(path), HasSubstr("No such file")));
}

TEST(CaptureTest, AFileThatRunsOutOfRoomIsAnErrorAtTheEnd) {
  Traffic traffic(Pinned());
  ASSERT_TRUE(traffic.fabric().StartCapture(1, testing::TempDir() + "/cramped.pcap").ok());
  rlimit roomy{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &roomy), 0);
  const rlimit cramped{.rlim_cur = 1000, .rlim_max = roomy.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &cramped), 0);

  traffic.Send({.count = 100});
  traffic.Run();
  const Status status = traffic.fabric().FinishCapture();
  setrlimit(RLIMIT_FSIZE, &roomy);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(status.error().message, HasSubstr("too large"));
}

}  // namespace
}  // namespace mprud::sim
