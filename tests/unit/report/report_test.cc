#include "sim/report/report.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "sim/report/comparison.h"
#include "sim/report/json.h"
#include "sim/report/links.h"
#include "sim/report/summary.h"
#include "sim/scenario/metric_names.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

FlowOutcome DeliveredFlow(uint64_t bytes, Duration start, Duration end) {
  FlowOutcome flow{.to = 1,
                   .count = 1,
                   .messages_posted = 1,
                   .messages_delivered = 1,
                   .bytes_delivered = bytes,
                   .bytes_in_place = bytes / 2,
                   .first_post = start,
                   .last_delivery = end,
                   .finished = true};
  flow.latencies.Add(end - start);
  return flow;
}

// Two flows of 10 and 30 Gb/s, which together move 500,000 bytes in 200 us.
class ReportTest : public ::testing::Test {
 protected:
  ReportTest() {
    outcome_.end = milliseconds(20);
    outcome_.flows = {DeliveredFlow(125'000, microseconds(110), microseconds(210)),
                      DeliveredFlow(375'000, microseconds(10), microseconds(110))};
    outcome_.fabric.links.resize(topology_.links.size());
    outcome_.fabric.payload_bytes_sent = 550'000;
  }

  std::optional<double> Value(std::string_view name) {
    return ValueOf(ComputeMetrics(outcome_), name);
  }

  std::vector<std::string> Failures() {
    std::vector<std::string> lines;
    for (const Failure& failure : Judge(scenario_, outcome_).failures) {
      lines.push_back(failure.text);
    }
    return lines;
  }

  LinkFigures& LinkCalled(const std::string& name) {
    uint32_t link = 0;
    while (LinkName(topology_, link) != name) ++link;
    return outcome_.fabric.links[link];
  }

  Scenario scenario_{.name = "test"};
  Topology topology_ = BuildTopology(scenario_.fabric);
  Outcome outcome_;
};

TEST_F(ReportTest, TheMetricsAreThoseThatExpectMayName) {
  EXPECT_TRUE(std::ranges::equal(ComputeMetrics(outcome_), kMetricNames, {}, &Metric::name));
}

TEST_F(ReportTest, MetricsSpanAllFlows) {
  outcome_.hosts = {{.nic = {.queue_pairs = {.peak = 9}}}, {.nic = {.queue_pairs = {.peak = 5}}}};
  EXPECT_EQ(Value("duration_us"), 200);
  EXPECT_EQ(Value("goodput_gbps"), 20);
  EXPECT_EQ(Value("in_place_percent"), 50);
  EXPECT_EQ(Value("sent_per_needed"), 1.1);
  EXPECT_EQ(Value("flow_max_us"), 100);
  EXPECT_EQ(Value("fairness"), 0.8);
  EXPECT_EQ(Value("queue_pairs_max"), 9);
}

TEST_F(ReportTest, TheTransportsOwnCountersMoveNoMetric) {
  const std::vector<Metric> before = ComputeMetrics(outcome_);
  outcome_.flows[0].receiver.counters = {.bytes_received = 1, .chunks_in_place = 1000};
  outcome_.flows[0].sender.paths = {{.bytes_sent = 77}};
  EXPECT_TRUE(
      std::ranges::equal(before, ComputeMetrics(outcome_), {}, &Metric::value, &Metric::value));
}

TEST_F(ReportTest, AStarvedFlowLowersFairnessAndAnEmptyOneDoesNot) {
  outcome_.flows[1] = DeliveredFlow(0, {}, microseconds(4));
  EXPECT_EQ(Value("fairness"), 1);
  outcome_.flows[1] = {.count = 1, .messages_posted = 1, .first_post = Duration{}};
  EXPECT_EQ(Value("fairness"), 0.5);
}

TEST_F(ReportTest, WithNoDeliveryTimesAndSharesAreNull) {
  outcome_.flows = {{.count = 1, .messages_posted = 1, .first_post = Duration{}}};
  EXPECT_EQ(Value("goodput_gbps"), 0);
  EXPECT_THAT(ToJson(Judge(scenario_, outcome_)),
              AllOf(HasSubstr(R"("duration_us": null)"), HasSubstr(R"("in_place_percent": null)"),
                    HasSubstr(R"("message_p99_us": null)"), HasSubstr(R"("fairness": null)")));
  EXPECT_THAT(Summarize(Judge(scenario_, outcome_)), HasSubstr("1 posted, 0 delivered"));
}

TEST_F(ReportTest, BoundsIncludeTheirEnds) {
  scenario_.expect = {{"goodput_gbps", 20, 20}, {"duration_us", {}, 200}, {"failover_us", {}, {}}};
  EXPECT_THAT(Failures(), IsEmpty());
}

TEST_F(ReportTest, EachMissedExpectationSaysValueAndBounds) {
  scenario_.expect = {{"goodput_gbps", 38.7, {}},
                      {"duration_us", 1, 2},
                      {"reuse_us", {}, 100},
                      {"fairness", {}, {}}};
  EXPECT_THAT(Failures(), ElementsAre("goodput_gbps is 20, expected at least 38.7",
                                      "duration_us is 200, expected from 1 to 2",
                                      "reuse_us is null, expected at most 100",
                                      "fairness is 0.8, expected null"));
}

TEST_F(ReportTest, ANearMissIsNotRoundedIntoAHit) {
  outcome_.fabric.payload_bytes_sent = 500'001;
  scenario_.expect = {{"sent_per_needed", {}, 1}};
  EXPECT_THAT(Failures(), ElementsAre(HasSubstr("is 1.000002,")));
}

TEST_F(ReportTest, AFailedMessageFailsTheRunUnlessExpectNamesIt) {
  outcome_.flows[1].messages_failed = 1;
  outcome_.flows[1].first_error = Code::kPeerTimeout;
  EXPECT_THAT(Failures(), ElementsAre(AllOf(HasSubstr("flow 1"), HasSubstr("peer_timeout"))));
  scenario_.expect = {{"messages_failed", 1, {}}};
  EXPECT_THAT(Failures(), IsEmpty());
}

TEST_F(ReportTest, ObjectionsUnfinishedFlowsAndFileErrorsAllFailTheRun) {
  outcome_.objections = {{Rule::kBounds, microseconds(3), "a stray write"}};
  outcome_.reached_limit = true;
  outcome_.flows[1].finished = false;
  outcome_.file_errors = {"the disk is full"};
  EXPECT_THAT(Failures(),
              ElementsAre("the bounds checker objects at 3 us: a stray write",
                          HasSubstr("flow 1 (h0 to h1) is unfinished at the limit of 10 s"),
                          "the disk is full"));
}

TEST_F(ReportTest, ABaselineIsHeldToTheCheckersButNotToExpectations) {
  scenario_.transport.kind = TransportKind::kRc;
  scenario_.expect = {{"goodput_gbps", 38.7, {}}};
  outcome_.flows[1].messages_failed = 1;
  EXPECT_THAT(Failures(), IsEmpty());
  EXPECT_THAT(Summarize(Judge(scenario_, outcome_)), HasSubstr("(simulated, seed 1, rc, "));
  outcome_.objections = {{Rule::kContent, microseconds(3), "a wrong byte"}};
  EXPECT_THAT(Failures(), ElementsAre(HasSubstr("a wrong byte")));
}

TEST_F(ReportTest, TheCacheIsLabelledAsAModelOnlyWhenItIsOn) {
  EXPECT_THAT(ToJson(Judge(scenario_, outcome_)), Not(HasSubstr("cache")));
  scenario_.fabric.queue_pair_cache = {.entries = 8, .miss = microseconds(1)};
  const Report report = Judge(scenario_, outcome_);
  EXPECT_THAT(ToJson(report), HasSubstr(R"("model": true)"));
  EXPECT_THAT(Summarize(report), HasSubstr("8 queue pairs (a model)"));
  EXPECT_THAT(Summarize(Comparison{{report}}), HasSubstr("cache misses (a model)"));
}

TEST_F(ReportTest, ParallelCablesAreAddedUpUnderOneName) {
  topology_.links.push_back(topology_.links.front());
  outcome_.fabric.links.front() = {.payload_bytes = 3, .peak_queue_bytes = 9};
  outcome_.fabric.links.push_back({.payload_bytes = 4, .peak_queue_bytes = 5});
  const std::vector<NamedLink> links = NameLinks(outcome_.fabric, topology_);
  EXPECT_EQ(links.size(), topology_.links.size() - 1);
  EXPECT_EQ(links.front().figures.payload_bytes, 7);
  EXPECT_EQ(links.front().figures.peak_queue_bytes, 9);
}

TEST_F(ReportTest, TheSummaryOfThousandsOfFlowsIsShortAndNamesTheWorst) {
  outcome_.flows.resize(3000, outcome_.flows[0]);
  outcome_.flows[1234].last_delivery = milliseconds(9);
  for (FlowOutcome& flow : outcome_.flows) flow.sender.path_changes = {{microseconds(1), 0, false}};
  LinkCalled("leaf0-spine0").down = {{milliseconds(5), std::nullopt}};
  LinkCalled("spine1-leaf1").ecn_marks = 77;
  const std::string summary = Summarize(Judge(scenario_, outcome_));
  EXPECT_LT(std::ranges::count(summary, '\n'), 40);
  EXPECT_THAT(summary, AllOf(HasSubstr("The slowest flows\n  flow 1234 "), HasSubstr("link down"),
                             ContainsRegex("spine1-leaf1 .* 77 marks")));
}

TEST_F(ReportTest, OddNamesStayText) {
  scenario_.name = "a\"b\\\n\x1b[2J\xff\xc2\xb5";
  const Report report = Judge(scenario_, outcome_);
  EXPECT_THAT(ToJson(report), HasSubstr(R"("name": "a\"b\\\n\u001b[2J\ufffd\u00b5")"));
  EXPECT_THAT(Summarize(report), Not(HasSubstr("\x1b")));
}

TEST_F(ReportTest, TheSummaryTellsTheStoryOfAnOutageInOrder) {
  LinkCalled("leaf0-spine0").down = {{milliseconds(5), milliseconds(15)}};
  LinkCalled("spine0-leaf0").down = {{milliseconds(5), milliseconds(15)}};
  LinkCalled("spine1-leaf1").down = {{milliseconds(16), std::nullopt}};
  outcome_.flows[0].sender.path_changes = {{microseconds(5040), 0, false},
                                           {microseconds(15'300), 0, true}};
  EXPECT_THAT(Summarize(Judge(scenario_, outcome_)),
              AllOf(HasSubstr("test: PASSED (simulated"),
                    ContainsRegex(" 5 ms  link down: leaf0-spine0\n"
                                  " +5.04 ms  transport: flow 0 leaves path 0\n"
                                  " +15 ms  link repaired: leaf0-spine0\n"
                                  " +15.3 ms  transport: flow 0 returns to path 0\n"
                                  " +16 ms  link down: spine1-leaf1 .one way.\n")));
}

TEST_F(ReportTest, TheSummaryChartsEachSpinesShareOverTime) {
  outcome_.fabric.series_steps = 4;
  LinkCalled("spine0-leaf1").payload_series = {100, 0, 0, 100};
  LinkCalled("spine1-leaf1").payload_series = {100, 200, 200, 100};
  EXPECT_THAT(Summarize(Judge(scenario_, outcome_)),
              AllOf(HasSubstr("spine0   25.0% |=  =|"), HasSubstr("spine1   75.0% |=##=|")));
}

}  // namespace
}  // namespace mprud::sim
