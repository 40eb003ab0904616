// The RC baselines on a fabric, under the same checkers as MPRUD.

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/report/links.h"
#include "sim/report/report.h"
#include "sim/report/summary.h"
#include "sim/run/run.h"
#include "sim/scenario/names.h"
#include "sim/scenario/reader.h"
#include "sim/scenario/topology.h"
#include "sim/search/draw.h"

namespace mprud::sim {
namespace {

using std::chrono::milliseconds;

constexpr const char* kPinned = "fabric: {routing: pinned}\n";
constexpr const char* kStream = "workload: [{size: 64KiB, count: 80, depth: 4}]\n";  // For 1 ms.

Report RunAs(TransportKind kind, Result<Scenario> scenario) {
  EXPECT_TRUE(scenario.ok()) << scenario.error().message;
  scenario->transport.kind = kind;
  const Result<Outcome> outcome = RunScenario(*scenario);
  EXPECT_TRUE(outcome.ok()) << outcome.error().message;
  Report report = Judge(*scenario, *outcome);
  EXPECT_TRUE(report.outcome.objections.empty()) << Summarize(report);
  return report;
}

Report RunAs(TransportKind kind, const std::string& text) {
  return RunAs(kind, ReadScenarioText(text, "test.yaml"));
}

Report Rc(const std::string& text) { return RunAs(TransportKind::kRc, text); }
Report RcMulti(const std::string& text) { return RunAs(TransportKind::kRcMulti, text); }

std::string Stream(const std::string& fault) {
  return std::string(kPinned) + kStream + "faults: [" + fault + "]\n";
}

double Value(const Report& report, std::string_view metric) {
  return ValueOf(report.metrics, metric).value_or(-1);
}

LinkFigures LinkOf(const Report& report, std::string_view name) {
  const auto links = NameLinks(report.outcome.fabric, BuildTopology(report.scenario.fabric));
  return std::ranges::find(links, name, &NamedLink::name)->figures;
}

TEST(BaselineTest, OnACleanFabricRcFillsTheWireAndMprudKeepsUp) {
  const Result<Scenario> clean = ReadScenarioFile("sim/scenarios/clean.yaml");
  const Report rc = RunAs(TransportKind::kRc, clean);
  EXPECT_GE(Value(rc, "goodput_gbps"), 39);
  EXPECT_LE(Value(rc, "goodput_gbps"), 40.0 * 4096 / (4096 + 82));
  EXPECT_EQ(Value(rc, "in_place_percent"), 100);
  EXPECT_EQ(Value(rc, "sent_per_needed"), 1);
  EXPECT_EQ(Value(rc, "queue_pairs_max"), 1);
  EXPECT_GE(Value(RunAs(TransportKind::kMprud, clean), "goodput_gbps"),
            0.985 * Value(rc, "goodput_gbps"));
}

TEST(BaselineTest, RcKeepsToOnePathAndRcMultiSharesThemEvenly) {
  const Report one = Rc(Stream(""));
  EXPECT_EQ(LinkOf(one, "leaf0-spine0").payload_bytes, 80 * 65536);
  EXPECT_EQ(LinkOf(one, "spine0-leaf0").packets, 80);  // The ACKs.
  const Report striped = RcMulti(Stream(""));
  EXPECT_EQ(Value(striped, "queue_pairs_max"), 4);
  EXPECT_GE(Value(striped, "goodput_gbps"), 38.9);
  for (const char* link : {"leaf0-spine0", "leaf0-spine1", "leaf0-spine2", "leaf0-spine3"}) {
    EXPECT_EQ(LinkOf(striped, link).payload_bytes, 20 * 65536);
  }
}

TEST(BaselineTest, HashedStripesAreAtMostSixteen) {
  const std::string rest = std::string(kStream) + "transport: {paths: 32}\n";
  EXPECT_EQ(Value(RcMulti("fabric: {routing: ecmp}\n" + rest), "queue_pairs_max"), 16);
  EXPECT_EQ(Value(RcMulti(kPinned + rest), "queue_pairs_max"), 32);
}

TEST(BaselineTest, QueuePairsOfOneNicTakeTurns) {
  const Report report = Rc(std::string(kPinned) + "workload: [{size: 4MiB}, {size: 4MiB}]");
  EXPECT_GE(Value(report, "fairness"), 0.9999);
  EXPECT_GE(Value(report, "goodput_gbps"), 39);
}

TEST(BaselineTest, AMessageWaitsForItsSlowestStripeAndShortOnesWaitTheirTurn) {
  const Report report = RcMulti(std::string(kPinned) + R"(
workload: [{size: [16KiB, 0, 1, 4097], count: 4, depth: 4}]
faults: [{kind: delay, link: leaf0-spine3, delay: 100us}])");
  EXPECT_EQ(Value(report, "messages_delivered"), 4);
  EXPECT_GT(Value(report, "message_p50_us"), 100);
}

TEST(BaselineTest, OneLostPacketCostsARoundTripOfPackets) {
  const Report report = Rc(Stream("{kind: drop, link: leaf0-spine0, one_way: true, packets: [9]}"));
  EXPECT_EQ(Value(report, "messages_delivered"), 80);
  EXPECT_NEAR(static_cast<double>(report.outcome.flows[0].sender.counters.retransmissions), 15, 3);
  EXPECT_LT(Value(report, "duration_us"), 1100);
}

TEST(BaselineTest, AnOutageCostsATimeoutAndADeadPathFailsTheConnection) {
  for (const TransportKind kind : {TransportKind::kRc, TransportKind::kRcMulti}) {
    const std::string down = "{kind: down, link: leaf0-spine0, at: 200us";
    const Report healed = RunAs(kind, Stream(down + ", until: 2ms}"));
    EXPECT_EQ(Value(healed, "messages_delivered"), 80);
    EXPECT_NEAR(Value(healed, "message_max_us"), 67'109, 100);

    const Report dead = RunAs(kind, Stream(down + "}"));
    EXPECT_TRUE(dead.passed());
    EXPECT_GE(Value(dead, "messages_failed"), 65);
    EXPECT_EQ(std::chrono::round<milliseconds>(dead.outcome.end), milliseconds(8 * 67 + 1));
  }
}

TEST(BaselineTest, ALateReceiveCostsTheRnrDelay) {
  const Report report =
      Rc(std::string(kPinned) + "workload: [{size: 8KiB, count: 3, receive_delay: 100us}]");
  EXPECT_EQ(Value(report, "messages_delivered"), 3);
  EXPECT_NEAR(Value(report, "message_p50_us"), 660, 10);
}

TEST(BaselineTest, TheNicOfAPausedSenderGoesOn) {
  const Report report = Rc(std::string(kPinned) + R"(
workload: [{size: 1MiB, count: 4, depth: 4}]
faults: [{kind: pause, node: h0, at: 10us, until: 5ms}])");
  EXPECT_LT(Value(report, "duration_us"), 900);
}

TEST(BaselineTest, APausedReceiverFailsNothingHoweverLong) {
  const Report report = Rc(Stream("{kind: pause, node: h1, at: 200us, until: 9s}"));
  EXPECT_EQ(Value(report, "messages_delivered"), 80);
  EXPECT_EQ(Value(report, "messages_failed"), 0);
}

TEST(BaselineTest, AStallReachesTheLimitInSilence) {
  const Report report = Rc(Stream("{kind: pause, node: h1, at: 200us}"));
  EXPECT_TRUE(report.outcome.reached_limit);
  EXPECT_LT(Value(report, "packets"), 400);
}

TEST(BaselineTest, AfterARestartTheRestGoesOnANewConnection) {
  const Report sender = RcMulti(Stream("{kind: restart, node: h0, at: 200us, until: 1ms}"));
  EXPECT_EQ(Value(sender, "messages_delivered"), 80);
  const Report receiver = RcMulti(Stream("{kind: restart, node: h1, at: 200us, until: 1ms}"));
  EXPECT_EQ(Value(receiver, "messages_failed"), 4);
  EXPECT_GE(Value(receiver, "messages_delivered"), 76);
  EXPECT_EQ(receiver.outcome.flows[0].connections, 2);
}

// The last flow's short messages measure the queue, once the rates have settled.
TEST(BaselineTest, DcqcnSharesAnIncastFairlyWithAShortQueue) {
  const Report report = Rc(R"(
fabric: {leaves: 1, hosts_per_leaf: 5, pfc: true}
workload:
  - {pattern: incast, to: h0, size: 1MiB, count: 32, depth: 4}
  - {from: h1, to: h0, size: 64, count: 500, start: 15ms})");
  EXPECT_EQ(Value(report, "switch_drops"), 0);
  EXPECT_EQ(Value(report, "sent_per_needed"), 1);
  EXPECT_GE(Value(report, "goodput_gbps"), 36);
  const std::vector<FlowOutcome>& flows = report.outcome.flows;
  for (size_t flow = 0; flow < 4; ++flow) EXPECT_NEAR(GoodputGbps(flows[flow]), 9.8, 1);
  const Duration longest = flows[4].latencies.Percentile(100).value_or(Duration::max());
  EXPECT_LT(Rate::Gbps(40).BytesIn(longest), report.scenario.fabric.ecn_max_bytes);
}

TEST(BaselineTest, NoCheckerObjectsInRandomScenarios) {
  for (uint64_t seed = 1; seed <= 18; ++seed) {
    SCOPED_TRACE(seed);
    Scenario scenario = DrawScenario(seed);
    for (FlowSpec& flow : scenario.workload) {
      std::ranges::replace_if(flow.ops.turns, IsAtomic, Op::kRead);
      flow.shared_receives = 0;
      flow.overlap = false;
      flow.terms = {};
    }
    std::erase_if(scenario.faults, [](const FaultSpec& fault) { return HitsNics(fault.kind); });
    RunAs(static_cast<TransportKind>(1 + seed % 3), scenario);
  }
}

TEST(BaselineTest, AHigherPriorityHasTheWireFirst) {
  const Report report =
      Rc(std::string(kPinned) + "workload: [{size: 1MiB}, {size: 1MiB, priority: 1}]");
  EXPECT_LT(*report.outcome.flows[1].last_delivery * 1.8, *report.outcome.flows[0].last_delivery);
}

TEST(BaselineTest, WhatTheModelLacksIsRefusedByName) {
  for (const auto& [keys, name] : {std::pair("op: [send, fetch-add]", "`op: fetch-add`"),
                                   std::pair("op: write, overlap: true", "`overlap`"),
                                   std::pair("op: read, deny: read", "`deny`"),
                                   std::pair("shared_receives: 2", "`shared_receives`")}) {
    const Result<Outcome> outcome = RunScenario(*ReadScenarioText(
        std::string("fabric: {}\ntransport: {kind: rc}\nworkload: [{") + keys + "}]", "test.yaml"));
    ASSERT_FALSE(outcome.ok()) << keys;
    EXPECT_NE(outcome.error().message.find(name), std::string::npos) << outcome.error().message;
  }
}

TEST(BaselineTest, EachTakesWritesAndReadsUnderLoss) {
  for (const TransportKind kind :
       {TransportKind::kRc, TransportKind::kRcMulti, TransportKind::kRcModern}) {
    const Report report = RunAs(kind, std::string(kPinned) + R"(
workload: [{op: [write, read, write-imm, send], size: [50000, 0, 1], count: 24, depth: 8}]
faults: [{kind: loss, node: "spine*", probability: 2%}])");
    EXPECT_EQ(Value(report, "messages_delivered"), 24);
    EXPECT_EQ(Value(report, "in_place_percent"), 100);
  }
}

TEST(BaselineTest, AWriteDoesNotShowAheadOfAMessageThatADeadProcessNeverPolled) {
  const Report report = Rc(std::string(kPinned) + R"(
workload: [{op: [write-imm, write], size: 100, count: 2, depth: 2}]
faults: [{kind: pause, node: h1, at: 1us, until: 1ms}, {kind: restart, node: h1, at: 500us}])");
  EXPECT_EQ(Value(report, "messages_delivered"), 0);
}

TEST(BaselineTest, RcModernResendsOnlyWhatIsLostAndDoesNotMindSpraying) {
  const Report report = RunAs(TransportKind::kRcModern, std::string(kStream) + R"(
fabric: {routing: spray}
faults:
  - {kind: loss, link: "leaf0-spine*", one_way: true, probability: 2%}
  - {kind: delay, node: spine0, delay: 1us})");
  EXPECT_LT(Value(report, "sent_per_needed"), 1.04);
  EXPECT_GT(Value(report, "goodput_gbps"), 34);
}

TEST(BaselineTest, RcModernIsBackSoonAfterAnOutageButCannotLeaveItsPath) {
  const std::string down = "{kind: down, link: leaf0-spine0, at: 200us";
  EXPECT_LT(
      Value(RunAs(TransportKind::kRcModern, Stream(down + ", until: 1ms}")), "message_max_us"),
      2000);
  EXPECT_GE(Value(RunAs(TransportKind::kRcModern, Stream(down + "}")), "messages_failed"), 65);
}

}  // namespace
}  // namespace mprud::sim
