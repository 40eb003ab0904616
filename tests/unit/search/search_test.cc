// The search itself, with made-up trials in place of the transport.

#include "sim/search/search.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "sim/report/json.h"
#include "sim/report/summary.h"
#include "sim/scenario/names.h"
#include "sim/scenario/reader.h"
#include "sim/scenario/topology.h"
#include "sim/scenario/writer.h"
#include "sim/search/demands.h"
#include "sim/search/draw.h"
#include "sim/search/shrink.h"

namespace mprud::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::SizeIs;

Scenario Read(const std::string& text) {
  const Result<Scenario> scenario = ReadScenarioText(text, "test.yaml");
  EXPECT_TRUE(scenario.ok()) << scenario.error().message << "\n" << text;
  return scenario.ok() ? *scenario : Scenario();
}

bool HasLoss(const Scenario& scenario) {
  return std::ranges::count(scenario.faults, FaultKind::kLoss, &FaultSpec::kind) > 0;
}

Verdict FailOnLoss(const Scenario& scenario) {
  Verdict verdict;
  if (HasLoss(scenario)) verdict.failure = {"content", "loss is fatal"};
  for (uint64_t i = 0; i < scenario.seed % 3; ++i) verdict.rare.Note("lane_broke");
  return verdict;
}

TEST(DrawTest, EveryScenarioIsFairAndSurvivesBeingWrittenToAFile) {
  for (uint64_t seed = UINT64_MAX - 100; seed != 200; ++seed) {
    const Scenario scenario = DrawScenario(seed);
    Scenario read = Read(WriteScenario(scenario));
    std::erase_if(read.warnings, [](const std::string& warning) {
      return warning.find("size 0 is an empty message") != std::string::npos;
    });
    ASSERT_TRUE(read == scenario) << WriteScenario(scenario);
    ASSERT_TRUE(CanFinish(scenario)) << WriteScenario(scenario);
  }
}

TEST(DrawTest, SeedsThatDifferOnlyInTheirHighBitsDrawOtherScenarios) {
  EXPECT_NE(DrawScenario(5).workload, DrawScenario(5 + (uint64_t{1} << 32)).workload);
}

TEST(DrawTest, TwoThousandSeedsReachEveryChoice) {
  std::set<FaultKind> kinds;
  std::set<Routing> routings;
  std::set<Placement> placements;
  std::set<uint32_t> mtus;
  std::set<uint32_t> paths;
  std::set<uint64_t> sizes;
  int strict = 0;
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    const Scenario scenario = DrawScenario(seed);
    for (const FaultSpec& fault : scenario.faults) kinds.insert(fault.kind);
    routings.insert(scenario.fabric.routing);
    placements.insert(scenario.transport.placement);
    mtus.insert(scenario.fabric.mtu);
    paths.insert(scenario.transport.paths);
    for (const FlowSpec& flow : scenario.workload) {
      sizes.insert(flow.sizes.begin(), flow.sizes.end());
    }
    strict += scenario.expect.empty() || scenario.expect[0].min == scenario.expect[0].max ? 1 : 0;
  }
  EXPECT_THAT(kinds, SizeIs(kFaultKindNames.size()));
  EXPECT_THAT(routings, SizeIs(kRoutingNames.size()));
  EXPECT_THAT(placements, SizeIs(kPlacementNames.size()));
  EXPECT_THAT(mtus, ElementsAre(256, 512, 1024, 2048, 4096));
  EXPECT_THAT(paths, IsSupersetOf({1, 64}));
  EXPECT_THAT(sizes, IsSupersetOf({0, 1, 40, 4095, 4096, 4097}));
  EXPECT_GT(strict, 1200) << "most scenarios must allow no failure that they do not ask for";
}

TEST(DrawTest, TwoThousandSeedsReachEveryKindOfFabricAndWorkload) {
  std::set<std::string> seen;
  std::set<std::string_view> smallest_pools;
  const auto note = [&seen](bool holds, const char* what) {
    if (holds) seen.insert(what);
  };
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    const Scenario scenario = DrawScenario(seed);
    const FabricSpec& fabric = scenario.fabric;
    note(fabric.kind == FabricKind::kFatTree, "fat-tree");
    note(std::holds_alternative<Tree>(fabric.file), "tiers");
    note(fabric.pfc, "pfc");
    note(fabric.ecn_min_bytes != FabricSpec().ecn_min_bytes, "ecn");
    if (const auto* graph = std::get_if<Topology>(&fabric.file)) {
      // A ring that packets can go round: a host with two NICs closes none.
      const Topology built = BuildTopology(fabric);
      const auto links = std::ranges::count_if(built.links, [graph](const Link& link) {
        return std::min(link.from, link.to) >= graph->hosts;
      });
      const bool has_ring = links / 2 >= std::ssize(built.nodes) - graph->hosts;
      note(has_ring, "ring");
      EXPECT_FALSE(has_ring && fabric.pfc) << seed;
    }
    const std::vector<FlowSpec>& flows = scenario.workload;
    note(flows.size() > 7 && flows.front().count > 1, "pattern");
    note(flows.size() > 7 && flows.front().start < flows.back().start, "arrivals");
    note(flows.back().after && flows.back().after->count > 1, "triggers");
    for (const Op op : flows.front().ops.turns) note(op != Op::kSend, NameOf(op).data());
    note(flows.size() > 1 && flows[0].overlap && flows[1].overlap, "overlap");
    note(flows.front().priority < flows.back().priority, "priority");
    note(scenario.transport.idle_after.has_value(), "idle");
    for (const PoolKey& pool : kPoolKeys) {
      if (scenario.transport.*pool.size == pool.least) smallest_pools.insert(pool.name);
    }
  }
  EXPECT_THAT(smallest_pools, SizeIs(kPoolKeys.size()));
  EXPECT_THAT(seen, ElementsAre("arrivals", "compare-swap", "ecn", "fat-tree", "fetch-add", "idle",
                                "overlap", "pattern", "pfc", "priority", "read", "ring", "tiers",
                                "triggers", "write", "write-imm"));
}

TEST(DrawTest, TwoThousandSeedsReachTheEdgesOfWhatAScenarioCanSay) {
  std::set<std::string> seen;
  std::set<uint8_t> priorities;
  const auto note = [&seen](bool holds, std::string_view what) {
    if (holds) seen.emplace(what);
  };
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    const Scenario scenario = DrawScenario(seed);
    const FabricSpec& fabric = scenario.fabric;
    note(fabric.spines == 0, "no spine");
    note(fabric.k > 4, "large k");
    note(fabric.link_delay == Duration::zero(), "no delay");
    note(fabric.link_rate < Rate::Gbps(1), "slow link");
    note(fabric.buffer_bytes < uint64_t{2} * fabric.mtu, "tiny buffer");
    if (const auto* tree = std::get_if<Tree>(&fabric.file)) {
      note(tree->tiers[0].up_buffer_bytes && tree->tiers[1].down_buffer_bytes, "queues");
    }
    for (const FaultSpec& fault : scenario.faults) {
      note(!fault.until, NameOf(fault.kind));
      note(!fault.until && fault.kind == FaultKind::kDown, NameOf(fabric.routing));
    }
    for (const FlowSpec& flow : scenario.workload) {
      priorities.insert(flow.priority);
      note(flow.send_done_trigger && flow.recv_done_trigger, "both triggers");
      note(flow.after && flow.sizes[0] == 0, "empty triggered");
      note(flow.sizes[0] / fabric.mtu >= 16'384, "long message");
    }
  }
  EXPECT_THAT(priorities, SizeIs(8));
  EXPECT_THAT(seen, IsSupersetOf({"no spine", "large k", "no delay", "slow link", "tiny buffer",
                                  "queues", "both triggers", "empty triggered", "long message",
                                  "pinned", "ecmp", "spray"}));
  for (const std::string_view kind : kFaultKindNames) {
    EXPECT_TRUE(seen.contains(std::string(kind))) << "no " << kind << " is without an end";
  }
}

TEST(DrawTest, TwoThousandSeedsReachEveryPromiseAndRefusal) {
  std::set<std::string> seen;
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    const Scenario scenario = DrawScenario(seed);
    const FlowSpec& first = scenario.workload.front();
    for (const FlowSpec& flow : scenario.workload) {
      const bool shares = &flow != &first && flow.to == first.to && flow.overlap && first.overlap;
      if (flow.ops.has_writes()) {
        seen.insert(std::string(flow.terms.zero_copy_writes ? "promised" : "copied") +
                    (shares && first.ops.has_writes() ? ", shared" : ""));
      }
      const Fates fates(flow.ops, flow.terms, flow.sizes);
      for (uint64_t message = 0; message < flow.count; ++message) {
        seen.insert(std::to_string(static_cast<int>(fates.of(message))));
      }
    }
    for (const FaultSpec& fault : scenario.faults) {
      const bool outlasts = fault.until && *fault.until - fault.at > SafePeerTimeout(scenario);
      if (outlasts && scenario.expect.empty()) seen.insert("suspension");
    }
  }
  EXPECT_THAT(seen, IsSupersetOf({"promised", "copied", "promised, shared", "copied, shared",
                                  "suspension"}));
  for (const Code code : {Code::kWrongKey, Code::kOutOfRange, Code::kNotAllowed, Code::kTruncated,
                          Code::kCancelled}) {
    EXPECT_TRUE(seen.contains(std::to_string(static_cast<int>(code)))) << static_cast<int>(code);
  }
}

TEST(DrawTest, TwoThousandSeedsReachAllThatAClusterHas) {
  std::set<std::string_view> seen;
  const auto note = [&seen](bool holds, std::string_view what) {
    if (holds) seen.insert(what);
  };
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    const Scenario scenario = DrawScenario(seed);
    seen.insert({NameOf(scenario.fabric.kind), NameOf(scenario.hosts.entropy)});
    note(scenario.fabric.planes > 1, "planes");
    note(scenario.fabric.reroute.has_value(), "reroute");
    note(!scenario.hosts.is_free(), "costs");
    note(!scenario.has_payload, "no payload");
    note(scenario.workload.front().shared_receives > 0, "shared receives");
    for (const FaultSpec& fault : scenario.faults) note(fault.duty != FaultSpec().duty, "duty");
    for (const JobSpec& job : scenario.jobs) {
      const auto* collective = std::get_if<Collective>(&job.work);
      note(collective == nullptr, "training");
      if (collective != nullptr) {
        seen.insert({NameOf(collective->kind), NameOf(collective->algorithm)});
      }
    }
  }
  EXPECT_THAT(seen, IsSupersetOf(kFabricKindNames));
  EXPECT_THAT(seen, IsSupersetOf(kEntropyNames));
  EXPECT_THAT(seen, IsSupersetOf(kCollectiveNames));
  EXPECT_THAT(seen, IsSupersetOf(kAlgorithmNames));
  EXPECT_THAT(seen, IsSupersetOf({"planes", "reroute", "costs", "no payload", "shared receives",
                                  "duty", "training"}));
}

TEST(DemandsTest, FaultsWithoutAnEndMustLetEveryFlowFinish) {
  const auto can_finish = [](const std::string& fault) {
    return CanFinish(Read("fabric: {spines: 2}\nworkload: [{}]\nfaults: [{" + fault + "}]"));
  };
  EXPECT_TRUE(can_finish("kind: down, node: spine0"));
  EXPECT_FALSE(can_finish("kind: down, node: spine*"));
  EXPECT_TRUE(can_finish("kind: drop, node: h0, packets: 1"));
  EXPECT_TRUE(can_finish("kind: pause, node: h1"));
  EXPECT_FALSE(can_finish("kind: pause, node: h0"));
}

TEST(DemandsTest, MessagesMayFailOnlyAfterARestartOrALongOutage) {
  const auto demands = [](const std::string& rest) {
    Scenario scenario = Read("fabric: {}\nworkload: [{size: 1, count: 9, depth: 3}]\n" + rest);
    SetDemands(scenario);
    return scenario.expect;
  };
  const std::string outage = "faults: [{kind: down, node: leaf1, until: 5ms}]\n";
  EXPECT_THAT(demands(outage), IsEmpty());
  EXPECT_THAT(demands(outage + "transport: {peer_timeout: 4ms}"),
              ElementsAre(Expectation{"messages_failed", 0, {}}));
  EXPECT_THAT(demands("faults: [{kind: restart, node: h0, until: 1ms}]"), IsEmpty());
  EXPECT_THAT(demands("faults: [{kind: restart, node: h1, until: 1ms}]"),
              ElementsAre(Expectation{"messages_failed", 0, 3}));
  EXPECT_THAT(demands("faults: [{kind: pause, node: h1}]"),
              ElementsAre(Expectation{"messages_failed", 0, 9}));
  EXPECT_THAT(demands("faults: [{kind: break, node: h1, probability: 1%}]"), IsEmpty());
  EXPECT_THAT(demands("faults: [{kind: pause, node: h*, until: 60s}]"), IsEmpty());
  EXPECT_THAT(demands("faults: [{kind: pause, node: h1, until: 60s}]"),
              ElementsAre(Expectation{"messages_failed", 0, {}}));
}

TEST(DemandsTest, ExactlyTheRefusedMessagesFailAndNoneThatStarves) {
  Scenario scenario = Read(R"(
fabric: {host_rate: 10Mbps}
workload:
  - {op: [write, read, send], count: 9, deny: read, invalid: [0, 1]}
  - {size: [0, 5], count: 9, invalid: [2, 5], stop_at_failure: true}
  - {size: 1GiB, priority: 1})");
  SetDemands(scenario);
  EXPECT_THAT(scenario.expect, ElementsAre(Expectation{"messages_failed", 8, 8}));
}

TEST(ShrinkTest, KeepsOnlyWhatTheFailureNeeds) {
  const Scenario large = Read(R"(
fabric: {leaves: 3, hosts_per_leaf: 2, mtu: 512, routing: spray}
transport: {paths: 9, placement: reverse, lanes: 2}
workload:
  - {from: h0, to: h5, size: 64, count: 50}
  - {from: h3, to: h1, size: [7, 90000], count: 200, depth: 16, start: 3us}
faults:
  - {kind: duplicate, link: leaf2-spine3, probability: 5%, until: 1ms}
  - {kind: loss, link: leaf0-spine0, probability: 5%, at: 9us, until: 1ms}
)");
  const auto fails = [](const Scenario& scenario) {
    return HasLoss(scenario) && scenario.transport.placement == Placement::kReverse &&
           std::ranges::any_of(scenario.workload, [](const FlowSpec& flow) {
             return flow.count >= 3 && std::ranges::max(flow.sizes) >= 100;
           });
  };
  const Scenario small = Shrink(large, fails, 1000);
  EXPECT_TRUE(fails(small));
  ASSERT_THAT(small.workload, SizeIs(1));
  EXPECT_THAT(small.workload[0].sizes, ElementsAre(::testing::Le(115)));
  EXPECT_EQ(small.workload[0].count, 3);
  EXPECT_EQ(small.workload[0].depth, 1);
  EXPECT_THAT(small.faults, SizeIs(1));
  EXPECT_EQ(small.transport, (TransportSpec{.paths = 1, .placement = Placement::kReverse}));
  EXPECT_EQ(small.fabric, FabricSpec{.spines = 1});
}

constexpr const char* kTriangle = R"(
fabric:
  pfc: true
  file: |
    5 3 5
    0 1 2
    3 0 10Gbps 1us 0
    4 1 10Gbps 1us 0
    0 1 10Gbps 1us 0.01
    1 2 10Gbps 1us 0
    2 0 10Gbps 1us 0
workload:
  - file: |
      Connections 3
      Triggers 2
      3->4 start 0 size 9000 send_done_trigger 1
      4->3 trigger 1 size 9000 recv_done_trigger 2
      3->4 trigger 2 size 9000
      trigger id 1 oneshot
      trigger id 2 oneshot
faults: [{kind: loss, link: s0-s1, probability: 5%, until: 1ms}]
)";

TEST(ShrinkTest, LeavesAGraphAndItsTriggersBehindIfTheFailureNeedsNeither) {
  const Scenario small = Shrink(Read(kTriangle), HasLoss, 1000);
  EXPECT_EQ(small.fabric, FabricSpec{.spines = 1});
  EXPECT_THAT(small.workload, ElementsAre(FlowSpec{.to = 1, .sizes = {0}}));
}

TEST(ShrinkTest, KeepsOfAGraphAndItsTriggersWhatTheFailureNeeds) {
  const auto fails = [](const Scenario& s) {
    return s.fabric.kind == FabricKind::kFile && s.workload.back().after.has_value();
  };
  const Scenario small = Shrink(Read(kTriangle), fails, 1000);
  EXPECT_TRUE(fails(Read(WriteScenario(small))));
  EXPECT_THAT(small.workload, SizeIs(2));
  EXPECT_THAT(std::get<Topology>(small.fabric.file).links, SizeIs(2 * 3));
  EXPECT_FALSE(small.fabric.pfc);
}

TEST(ShrinkTest, NeverTakesAwayTheLastLivePath) {
  const Scenario scenario = Read(R"(
fabric: {spines: 4, routing: pinned}
workload: [{size: 1}]
faults: [{kind: down, node: spine0}]
)");
  const Scenario small = Shrink(
      scenario, [](const Scenario& s) { return !s.faults.empty(); }, 1000);
  EXPECT_EQ(small.fabric.spines, 2);
  EXPECT_TRUE(small.fabric.routing != Routing::kPinned || small.transport.paths == 2);
}

TEST(SearchTest, WritesEachFailureAsAMinimalFileThatStillFails) {
  const std::string folder = ::testing::TempDir() + "/new/failures";
  const Result<SearchReport> report = Search(
      {.first_seed = 1, .last_seed = 6, .workers = 2, .folder = folder, .trial = FailOnLoss});
  ASSERT_TRUE(report.ok());
  EXPECT_EQ(report->runs, 6);
  ASSERT_THAT(report->failures, ::testing::Not(IsEmpty()));
  for (const SeedFailure& failed : report->failures) {
    const Result<Scenario> saved = ReadScenarioFile(failed.file);
    ASSERT_TRUE(saved.ok()) << saved.error().message;
    EXPECT_EQ(saved->seed, failed.seed);
    EXPECT_TRUE(HasLoss(*saved));
    EXPECT_THAT(saved->faults, SizeIs(1));
    EXPECT_THAT(Summarize(*report), HasSubstr(failed.file));
  }
}

TEST(SearchTest, OnlyAShrunkScenarioIsCalledMinimal) {
  const auto summary = [](bool shrink) {
    return Summarize(
        *Search({.first_seed = 1, .last_seed = 6, .shrink = shrink, .trial = FailOnLoss}));
  };
  EXPECT_THAT(summary(true), HasSubstr("minimal"));
  EXPECT_THAT(summary(false), ::testing::Not(HasSubstr("minimal")));
}

TEST(SearchTest, TheResultDoesNotDependOnTheNumberOfWorkers) {
  const auto search = [](uint32_t workers) {
    return ToJson(*Search({.first_seed = UINT64_MAX - 19,
                           .last_seed = UINT64_MAX,
                           .workers = workers,
                           .shrink = false,
                           .trial = FailOnLoss}));
  };
  const std::string alone = search(1);
  EXPECT_THAT(alone, HasSubstr(R"("runs": 20)"));
  EXPECT_THAT(alone, HasSubstr("loss is fatal"));
  EXPECT_EQ(search(5), alone);
}

TEST(SearchTest, CountsTheRunsThatReachEachRarePathThroughManyLivesOfAWorker) {
  const auto trial = [](const Scenario& scenario) {
    return Verdict{.rare = FailOnLoss(scenario).rare};
  };
  const SearchReport report = *Search({.first_seed = 1, .last_seed = 2100, .trial = trial});
  const size_t path = RarePathCounts::Name("lane_broke").index;
  EXPECT_EQ(report.runs, 2100);
  EXPECT_EQ(report.rare_runs[path], 1400);
  EXPECT_EQ(report.rare[path], 2100);
  EXPECT_THAT(Summarize(report), ::testing::ContainsRegex("lane_broke +1400"));
  EXPECT_THAT(Summarize(report), ::testing::ContainsRegex("peer_reset +NEVER"));
}

TEST(SearchTest, ACrashOrAHangFailsItsSeedAndNoOther) {
  const auto trial = [](const Scenario& scenario) -> Verdict {
    if (scenario.seed == 2) std::raise(SIGKILL);
    for (volatile bool hang = scenario.seed == 3; hang;) {
    }
    return {};
  };
  const Result<SearchReport> report = Search({.first_seed = 1,
                                              .last_seed = 5,
                                              .workers = 2,
                                              .shrink = false,
                                              .time_limit = std::chrono::seconds(1),
                                              .trial = trial});
  EXPECT_EQ(report->runs, 5);
  ASSERT_THAT(report->failures, SizeIs(2));
  EXPECT_EQ(report->failures[0].seed, 2);
  EXPECT_EQ(report->failures[0].failure.kind, "crash");
  EXPECT_EQ(report->failures[1].seed, 3);
  EXPECT_EQ(report->failures[1].failure.kind, "hang");
}

}  // namespace
}  // namespace mprud::sim
