// Each limit is made in turn, and the transport's account must name it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "sim/report/json.h"
#include "sim/report/limits.h"
#include "sim/report/report.h"
#include "sim/report/summary.h"
#include "sim/run/run.h"
#include "sim/scenario/reader.h"

namespace mprud::sim {
namespace {

Report RunLimited(const std::vector<std::string>& overrides) {
  const Result<Scenario> scenario = ReadScenarioText(
      "payload: none\n"
      "fabric: {spines: 4, routing: pinned}\n"
      "workload: [{size: 1MiB, count: 16, depth: 8}]\n",
      "test.yaml", overrides);
  EXPECT_TRUE(scenario.ok()) << scenario.error().message;
  const Result<Outcome> outcome = RunScenario(*scenario);
  EXPECT_TRUE(outcome.ok()) << outcome.error().message;
  return Judge(*scenario, *outcome);
}

struct Made {
  Limit limit;
  std::string words;
  std::vector<std::string> overrides;
};

std::string Fault(const std::string& keys) { return "faults.0={" + keys + "}"; }

TEST(LimitTest, EachIsNamedWhenItIsMadeAndTheTimesAddUp) {
  const std::string slow_link = Fault("kind: rate, link: leaf0-spine2, rate: 1Gbps");
  const std::string few_posted = "workload.0.depth=1";
  const std::vector<Made> all = {
      {Limit::kLink, "the link", {}},
      {Limit::kLink, "the link", {"workload.0.op=read"}},
      // The other paths make up for these two.
      {Limit::kLink, "the link", {slow_link}},
      {Limit::kLink, "the link", {Fault("kind: loss, link: 'leaf0-spine*', probability: 1%")}},
      {Limit::kSender, "the sender's program", {"workload.0={size: 1KiB, count: 200}"}},
      {Limit::kSender, "the sender's program", {"workload.0={size: 256KiB, count: 100}"}},
      {Limit::kSender, "did not poll", {Fault("kind: pause, node: h0, at: 1ms, until: 40ms")}},
      {Limit::kReceiver, "the receiver's program", {"workload.0.receive_delay=20ms"}},
      {Limit::kReceiver, "did not poll", {Fault("kind: pause, node: h1, at: 1ms, until: 20ms")}},
      {Limit::kWindow, "the congestion window", {"fabric.link_rate=2Gbps"}},
      {Limit::kGrants, "grants", {"transport.slots=4"}},
      {Limit::kLoss,
       "% of the datagrams had to be sent again",
       {Fault("kind: loss, link: 'leaf0-spine*', probability: 20%")}},
      {Limit::kLoss,
       "every path was down",
       {Fault("kind: down, link: 'leaf0-spine*', at: 1ms, until: 20ms")}},
      {Limit::kSlowPath, "path 2 is down or much slower", {"fabric.link_rate=10Gbps", slow_link}},
      {Limit::kSlowPath,
       "(down)",
       {"fabric.link_rate=10Gbps", Fault("kind: down, link: leaf0-spine2")}},
      // This path is slow by its queue, and each message waits for it.
      {Limit::kSlowPath, "path 2 is down or much slower", {slow_link, few_posted}},
      // Its queue overflows, and no other path loses much.
      {Limit::kSlowPath,
       "path 2 is down or much slower",
       {Fault("kind: rate, link: leaf0-spine2, rate: 2Gbps"), few_posted, "fabric.buffer=16KiB"}},
      {Limit::kSenderCpu, "the sender's CPU", {"hosts.per_datagram=2us"}},
      {Limit::kReceiverCpu,
       "the receiver's CPU",
       {"hosts.copy_rate=10Gbps", "transport.placement=copy"}},
  };
  for (const Made& made : all) {
    const Report report = RunLimited(made.overrides);
    const std::string summary = Summarize(report);
    SCOPED_TRACE(summary);
    const LimitTimes times = LimitsOf(report.outcome);
    EXPECT_GT(times[made.limit], times.total() * 6 / 10) << NameOf(made.limit);
    EXPECT_THAT(summary, testing::AllOf(testing::HasSubstr(made.words),
                                        testing::HasSubstr("\n    path 3: ")));
    const double duration_us = *ValueOf(report.metrics, "duration_us");
    EXPECT_NEAR(static_cast<double>(times.total()) / 1e3, duration_us, 300 + duration_us / 100);
  }
}

TEST(LimitTest, AFewBytesNameNoneButAShortRunOfDataDoes) {
  const Report few = RunLimited({"workload.0={size: 21, count: 1}"});
  EXPECT_THAT(Summarize(few), testing::HasSubstr("Too little has been sent"));
  EXPECT_THAT(ToJson(few), testing::HasSubstr(R"("main": null)"));
  EXPECT_THAT(Summarize(RunLimited({"workload.0={size: 64KiB, count: 1}"})),
              testing::HasSubstr("Limited by"));
}

TEST(LimitTest, ManyFlowsGetOneSentenceAndABaselineNone) {
  const Report incast = RunLimited({"fabric.hosts_per_leaf=4", "fabric.routing=ecmp",
                                    "workload.0={pattern: incast, to: h0, size: 2MB}"});
  EXPECT_THAT(Summarize(incast),
              testing::HasSubstr("all 7 flows, added up\n    Limited by the congestion window"));
  EXPECT_THAT(ToJson(incast), testing::HasSubstr(R"("main": "window")"));
  const Report baseline = RunLimited({"transport.kind=rc"});
  EXPECT_THAT(Summarize(baseline), testing::Not(testing::HasSubstr("Limited by")));
  EXPECT_THAT(ToJson(baseline), testing::HasSubstr(R"("limit": null)"));
}

}  // namespace
}  // namespace mprud::sim
