// Runs of many flows: triggers, progress, memory, what is kept of each flow, and the NIC's cache.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sim/run/run.h"
#include "sim/scenario/reader.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using ::testing::AllOf;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Lt;

Scenario With(std::vector<FlowSpec> workload) {
  return {.fabric = {.hosts_per_leaf = 2, .routing = Routing::kPinned},
          .workload = std::move(workload)};
}

Outcome RunWell(const Scenario& scenario, const RunOptions& options = {}) {
  Outcome outcome = *RunScenario(scenario, options);
  for (const Objection& objection : outcome.objections) ADD_FAILURE() << objection.text;
  EXPECT_FALSE(outcome.reached_limit);
  return outcome;
}

TEST(TriggerTest, AFlowStartsWhenItsCountIsReached) {
  const std::vector<FlowOutcome> flows =
      RunWell(With({{.from = 0,
                     .to = 2,
                     .sizes = {50'000},
                     .send_done_trigger = 0,
                     .recv_done_trigger = 1},
                    {.from = 1, .to = 3, .sizes = {50'000}, .count = 9, .recv_done_trigger = 1},
                    {.from = 0, .to = 1, .sizes = {10}, .after = TriggerWait{0, 1}},
                    {.from = 2, .to = 1, .sizes = {10}, .after = TriggerWait{1, 1}},
                    {.from = 2, .to = 0, .sizes = {10}, .after = TriggerWait{1, 2}}}))
          .flows;
  // The acknowledgement crosses four links.
  EXPECT_THAT(*flows[2].first_post - *flows[0].last_delivery, AllOf(Gt(4us), Lt(50us)));
  EXPECT_EQ(flows[3].first_post, flows[0].last_delivery);
  EXPECT_EQ(flows[4].first_post, flows[1].last_delivery);
}

TEST(TriggerTest, AFlowThatFailsLetsTheOthersRun) {
  for (const FaultKind kind : {FaultKind::kDown, FaultKind::kRestart}) {
    Scenario scenario = With(
        {{.from = 0, .to = 2, .sizes = {50'000}, .send_done_trigger = 0, .recv_done_trigger = 0},
         {.from = 1, .to = 3, .sizes = {10}, .after = TriggerWait{0, 2}}});
    scenario.transport.peer_timeout = 2ms;
    scenario.faults = {{.kind = kind, .node = "h0"}};
    const Outcome outcome = RunWell(scenario);
    EXPECT_EQ(outcome.flows[0].messages_failed, 1);
    EXPECT_EQ(outcome.flows[1].messages_delivered, 1);
  }
}

TEST(ProgressTest, MovesThroughEveryStageAndWithinOneMessage) {
  std::vector<FlowSpec> workload(100, {.from = 1, .to = 3, .sizes = {1}});
  workload[0].sizes = {8 << 20};
  std::map<RunProgress::Stage, std::vector<double>> shares;
  RunWell(With(workload), {.on_progress = [&](const RunProgress& progress) {
            shares[progress.stage].push_back(progress.share);
          }});
  EXPECT_EQ(shares.size(), 4);
  for (const auto& [stage, of_stage] : shares) {
    EXPECT_TRUE(std::ranges::is_sorted(of_stage));
    EXPECT_LT(of_stage.front(), 0.6);
    EXPECT_THAT(of_stage.back(), AllOf(Gt(0.6), Lt(1.001)));
  }
}

uint64_t ResidentBytes() {
  uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<uint64_t>(getpagesize());
}

TEST(MemoryTest, OnlyFlowsUnderWayHoldTheirBuffers) {
  constexpr uint32_t kFlows = 40;
  constexpr uint64_t kSize = 2 << 20;
  std::vector<FlowSpec> workload;
  for (uint32_t i = 0; i < kFlows; ++i) {
    workload.push_back({.to = 2, .sizes = {kSize}, .start = i * 1ms});
  }
  const uint64_t before = ResidentBytes();
  uint64_t peak = 0;
  RunWell(With(workload),
          {.on_progress = [&](const RunProgress&) { peak = std::max(peak, ResidentBytes()); }});
  EXPECT_LT(peak, before + kFlows * kSize);  // Half of all the buffers.
}

TEST(OutcomeTest, KeepsPathsOnlyForTheFirstFlows) {
  const Outcome outcome = RunWell(With({kDetailedFlows + 1, {.to = 2, .sizes = {100}}}));
  EXPECT_EQ(outcome.flows[kDetailedFlows - 1].sender.paths.size(), 4);
  EXPECT_THAT(outcome.flows.back().sender.paths, IsEmpty());
  EXPECT_EQ(outcome.flows.back().sender.counters.messages_sent, 1);
  EXPECT_EQ(outcome.fabric.paths.back().flow, kTracedFlows - 1);
}

TEST(OutcomeTest, APathsSeriesStopsWhenItsLinkDoes) {
  Scenario scenario = With({{.to = 2, .sizes = {1 << 20}, .count = 8, .depth = 4}});
  scenario.faults = {{.kind = FaultKind::kDown, .link = "leaf0-spine2", .at = 400us}};
  scenario.fabric.spines = scenario.transport.paths = 8;  // More than the sending queue pairs.
  const FabricFigures fabric = RunWell(scenario).fabric;
  const Topology topology = BuildTopology(scenario.fabric);
  ASSERT_EQ(fabric.paths.size(), 8);
  for (const PathSeries& path : fabric.paths) {
    const auto half = path.payload_series.begin() + std::ssize(path.payload_series) / 2;
    EXPECT_GT(std::accumulate(path.payload_series.begin(), half, 0.0), 0);
    EXPECT_EQ(std::accumulate(half, path.payload_series.end(), 0.0) == 0,
              LinkName(topology, path.forks.value().at(0)) == "leaf0-spine2");
  }
}

TEST(CacheTest, SlowsARunOnlyIfItsQueuePairsDoNotFit) {
  const auto end = [](std::optional<QueuePairCache> cache) {
    Scenario scenario = With({{.to = 2, .sizes = {1 << 20}, .count = 4, .depth = 4}});
    scenario.fabric.queue_pair_cache = cache;
    return RunWell(scenario).end;
  };
  const Duration without = end(std::nullopt);
  EXPECT_LT(end(QueuePairCache{.entries = 256, .miss = 5us}), without * 5 / 4);
  EXPECT_GT(end(QueuePairCache{.entries = 1, .miss = 5us}), without * 3 / 2);
}

// Each RC flow goes two hops clockwise round a ring of five switches, with no marks to slow it.
TEST(DeadlockTest, EndsTheRunWithTheRingsLinks) {
  std::string text =
      "fabric:\n  kind: file\n  pfc: true\n  buffer: 60KB\n  file: |\n    10 5 10\n    5 6 7 8 9\n";
  for (int i = 0; i < 5; ++i) {
    for (const int from : {i, 5 + (i + 1) % 5}) {
      text += "    " + std::to_string(from) + " " + std::to_string(5 + i) + " 40Gbps 1us 0\n";
    }
  }
  Result<Scenario> scenario =
      ReadScenarioText(text + "transport: {kind: rc}\nworkload: [{size: 1}]\n", "ring.yaml");
  ASSERT_TRUE(scenario.ok()) << scenario.error().message;
  scenario->fabric.ecn_min_bytes = scenario->fabric.ecn_max_bytes = 1 << 30;
  scenario->workload.clear();
  for (uint32_t i = 0; i < 5; ++i) {
    scenario->workload.push_back({.from = i, .to = (i + 2) % 5, .sizes = {8 << 20}});
  }

  const Outcome outcome = *RunScenario(*scenario);
  ASSERT_EQ(outcome.objections.size(), 1);
  EXPECT_EQ(outcome.objections[0].rule, Rule::kDeadlock);
  EXPECT_THAT(outcome.objections[0].text, HasSubstr("s5-s6, s6-s7, s7-s8, s8-s9, s9-s5"));
  EXPECT_LT(outcome.end, 5ms);
}

}  // namespace
}  // namespace mprud::sim
