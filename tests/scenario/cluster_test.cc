// Collectives, hosts that cost time, and runs without payload, from a file's text to its metrics.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sim/report/json.h"
#include "sim/report/report.h"
#include "sim/report/summary.h"
#include "sim/run/run.h"
#include "sim/scenario/names.h"
#include "sim/scenario/reader.h"

namespace mprud::sim {
namespace {

using ::testing::HasSubstr;
using Overrides = std::vector<std::string>;

Report RunText(const std::string& text, const Overrides& overrides = {}) {
  const Result<Scenario> scenario = ReadScenarioText(text, "test.yaml", overrides);
  EXPECT_TRUE(scenario.ok()) << scenario.error().message;
  const Result<Outcome> outcome = RunScenario(*scenario);
  EXPECT_TRUE(outcome.ok()) << outcome.error().message;
  return Judge(*scenario, *outcome);
}

double Measure(std::string_view metric, const std::string& text, const Overrides& overrides = {}) {
  const Report report = RunText(text, overrides);
  EXPECT_TRUE(report.passed()) << Summarize(report);
  return ValueOf(report.metrics, metric).value_or(-1);
}

std::string FirstFailure(const std::string& text, const Overrides& overrides) {
  const Report report = RunText(text, overrides);
  EXPECT_FALSE(report.outcome.reached_limit) << Summarize(report);
  EXPECT_FALSE(ValueOf(report.metrics, "bus_gbps"));
  return report.passed() ? "none" : report.failures.front().text;
}

// The formulas of docs/simulator.md, in bytes and microseconds, for ranks on one leaf.
std::map<std::string, double> TextbookTimes(int ranks, double gbps, double size, double slice) {
  const double n = ranks;
  const double rate = gbps * 125 * 4096 / 4178;  // Of payload.
  const double step = 2 + 4096 / rate;
  const double route = 2 * gbps * 125 + 4096;
  const double depth = std::floor(std::log2(n));
  const double players = std::exp2(depth);
  const auto ring = [&](double steps) {
    const double s = std::min(slice, size / n);
    return std::max(steps * (step + s / rate) + (size / n - s) / rate,
                    step + steps * size / n / rate);
  };
  const double chain = std::min(slice, std::max({route / 2, size / n / 64, 4096.0}));
  const double tree = std::min(slice, std::max(route / 7, 4096.0));
  return {{"all-reduce", ring(2 * (n - 1))},
          {"all-gather", ring(n - 1)},
          {"reduce-scatter", ring(n - 1)},
          {"all-to-all", step + size * (n - 1) / n / rate},
          {"broadcast", (n - 1) * (step + chain / rate) + (size - chain) / rate},
          {"all-reduce, algorithm: tree",
           2 * depth * (step + tree / rate) + (2 * size - 4 * tree) / rate},
          {"all-reduce, algorithm: switch", step + size / rate},
          {"all-reduce, algorithm: halving-doubling",
           2 * depth * step + 2 * size * (players - 1) / players / rate +
               (players == n ? 0 : 2 * (step + size / rate))}};
}

TEST(CollectiveTest, OnACleanFabricRcAgreesWithTheTextbook) {
  for (const auto& [ranks, gbps, size, slice] : {std::array{4, 100, 2 << 20, 512 << 10},
                                                 {6, 25, 1 << 20, 512 << 10},
                                                 {16, 400, 1 << 20, 512 << 10},
                                                 {4, 400, 4 << 20, 512 << 10},
                                                 {8, 200, 1 << 20, 64 << 10}}) {
    for (const auto& [collective, time] : TextbookTimes(ranks, gbps, size, slice)) {
      const double simulated = Measure(
          "collective_us",
          "payload: none\ntransport: {kind: rc}\nfabric: {leaves: 1}\n"
          "workload: [{collective: " +
              collective + "}]",
          {"fabric.hosts_per_leaf=" + std::to_string(ranks),
           "fabric.host_rate=" + std::to_string(gbps) + "G",
           "workload.0.size=" + std::to_string(size), "workload.0.slice=" + std::to_string(slice)});
      EXPECT_NEAR(simulated / time, 1, 0.05) << collective << " of " << ranks << " at " << gbps;
    }
  }
}

TEST(CollectiveTest, RingsOnRailsUseEveryNicOfAServer) {
  const std::string text = R"(
payload: none
transport: {kind: rc}
fabric: {servers: 2, rails: 4, host_rate: 100Gbps}
workload: [{collective: all-reduce, size: 4MiB}])";
  EXPECT_GT(Measure("bus_gbps", text), 300);
  EXPECT_LT(Measure("bus_gbps", text, {"workload.0.order=listed"}), 100);
}

TEST(CollectiveTest, APauseHoldsItUpAndALostProcessOrPeerFailsIt) {
  const std::string text = R"(
transport: {peer_timeout: 5ms}
fabric: {servers: 2, rails: 2}
workload: [{collective: all-reduce, size: 256KiB}]
faults: [{kind: pause, node: h1, at: 10us}])";
  EXPECT_GT(Measure("collective_us", text, {"faults.0.until=1ms"}), 1000);
  EXPECT_THAT(FirstFailure(text, {}), HasSubstr("the all-reduce of 4 ranks lost its connection"));
  EXPECT_THAT(FirstFailure(text, {"faults.1={kind: restart, node: h2, at: 9us, until: 1ms}"}),
              HasSubstr("lost the process of h2"));
}

TEST(CollectiveTest, AStepOfTrainingHidesOnlyTheWeightGradientsBehindItsComputing) {
  const auto step = [](const std::string& layer) {
    return Measure("step_us",
                   "transport: {kind: rc}\nfabric: {leaves: 4}\nworkload: [{count: 2, file: \""
                   "HYBRID_TRANSFORMER model_parallel_NPU_group: 2\\n2\\n"
                   "first -1 0 NONE 0 500000 NONE 0 0 NONE 0 0\\nlast -1 " +
                       layer + " 0\"}]");
  };
  EXPECT_EQ(step("100000 NONE 0 0 NONE 0 0 NONE 0"), 600);
  EXPECT_EQ(step("100000 NONE 0 0 NONE 0 0 ALLREDUCE 490000"), 600);
  EXPECT_NEAR(step("100000 ALLREDUCE 490000 0 NONE 0 0 NONE 0"), 713, 5);
}

constexpr const char* kInTheSwitches = R"(
fabric: {hosts_per_leaf: 2, spines: 1, pfc: true}
workload: [{collective: all-reduce, algorithm: switch, size: 1200KiB}]
)";

TEST(ReductionTest, TheSwitchesSumRightlyThoughPacketsAreDoubledOrLate) {
  EXPECT_EQ(Measure("bytes_delivered", kInTheSwitches,
                    {"faults=[{kind: duplicate, node: '*', probability: 10%},"
                     "{kind: reorder, node: '*', probability: 10%, delay: 300us}]"}),
            4 * 1200 * 1024);
}

TEST(ReductionTest, AnyLossEndsItAndNamesTheLink) {
  for (const std::string fault :
       {"down", "flap, period: 10us", "loss, probability: 5%", "corrupt, probability: 5%",
        "drop, packets: 9", "mtu, mtu: 256"}) {
    EXPECT_THAT(FirstFailure(kInTheSwitches, {"faults=[{link: leaf1-spine0, one_way: true, at: "
                                              "9us, kind: " +
                                              fault + "}]"}),
                ::testing::ContainsRegex("failed in the switches: .* leaf1-spine0"));
  }
}

TEST(ReductionTest, EachTakesATreeWithoutTheLinksThatSwitchesRouteRound) {
  const auto with = [](const std::string& fault) -> Overrides {
    return {"fabric.spines=2", "workload.0.count=3", "faults=[{kind: down, " + fault + "}]"};
  };
  const double clean = Measure("collective_us", kInTheSwitches);
  for (const std::string target : {"node: spine0", "link: spine0-leaf1, one_way: true"}) {
    EXPECT_NEAR(Measure("collective_us", kInTheSwitches, with(target + ", reroute: 0")), clean, 1);
  }
  for (const std::string fault :
       {"node: spine0", "node: spine0, reroute: 1ms", "node: 'spine*', reroute: 0"}) {
    EXPECT_THAT(FirstFailure(kInTheSwitches, with(fault)), HasSubstr("spine0"));
  }

  // The tree changes while a pause parts two of them.
  Overrides moving = with("node: spine0, at: 500us, reroute: 100us");
  moving.emplace_back("faults.1={kind: pause, node: h1, at: 10us, until: 1ms}");
  EXPECT_EQ(Measure("bytes_delivered", kInTheSwitches, moving), 3 * 4 * 1200 * 1024);
}

TEST(ReductionTest, RerouteNeverIsTheDefaultAndOverridesTheFabrics) {
  const std::string text = std::string(kInTheSwitches) + "faults: [{kind: down, node: spine0}]\n";
  EXPECT_GT(Measure("bus_gbps", text, {"fabric.spines=2", "fabric.reroute=0"}), 0);
  EXPECT_THAT(FirstFailure(text, {"fabric.spines=2", "fabric.reroute=never"}), HasSubstr("spine0"));
  EXPECT_THAT(FirstFailure(text, {"fabric.spines=2", "fabric.reroute=0", "faults.0.reroute=Never"}),
              HasSubstr("spine0"));
}

TEST(ReductionTest, APausedRankNeitherBeginsNorEndsAndARestartFailsIt) {
  const auto time = [](const std::string& span) {
    return Measure("collective_us", kInTheSwitches,
                   {"faults=[{kind: pause, node: h1, " + span + "}]"});
  };
  const double clean = Measure("collective_us", kInTheSwitches);
  EXPECT_NEAR(time("until: 1ms"), 1000 + clean, 1);
  EXPECT_EQ(time("at: 10us, until: 1ms"), 1000);
  EXPECT_EQ(time("at: 10us, until: 100us"), clean);  // Its NIC works on.
  for (const std::string at : {"0", "10us"}) {
    const std::string fault = "node: h1, at: " + at + "}]";
    EXPECT_TRUE(RunText(kInTheSwitches, {"faults=[{kind: pause, " + fault}).outcome.reached_limit);
    EXPECT_THAT(FirstFailure(kInTheSwitches, {"faults=[{kind: restart, until: 1ms, " + fault}),
                HasSubstr("lost the process of h1"));
  }
}

constexpr const char* kFastStream = R"(
payload: none
fabric: {host_rate: 400Gbps, link_rate: 400Gbps}
workload: [{size: 1MiB, count: 8, depth: 8}]
)";

TEST(HostsTest, ACoreThatIsAlwaysBusySetsTheRate) {
  const Overrides slow = {"hosts.per_datagram=1us"};
  EXPECT_THAT(Measure("goodput_gbps", kFastStream, slow),
              ::testing::AllOf(::testing::Gt(16), ::testing::Lt(8 * 4.096)));
  EXPECT_GT(Measure("cpu_percent", kFastStream, slow), 70);
  EXPECT_THAT(
      Measure("goodput_gbps", kFastStream, {"hosts.copy_rate=10Gbps", "transport.placement=copy"}),
      ::testing::AllOf(::testing::Gt(7), ::testing::Le(10)));
}

TEST(HostsTest, MoreCoresTakeCopiesAndPostsButNoPolling) {
  const auto rate = [](const std::string& hosts) {
    return Measure("goodput_gbps", kFastStream, {"hosts=" + hosts, "transport.placement=copy"});
  };
  EXPECT_THAT(rate("{copy_rate: 10Gbps, cores: 2}"),
              ::testing::AllOf(::testing::Gt(16), ::testing::Le(20)));
  EXPECT_THAT(rate("{copy_rate: 10Gbps, cores: 4}"),
              ::testing::AllOf(::testing::Gt(30), ::testing::Le(40)));
  // Slots that are granted in advance would be posted before the clock starts.
  EXPECT_LT(Measure("goodput_gbps", kFastStream,
                    {"hosts={per_datagram: 1us, cores: 8}", "workload.0.receives=guarded"}),
            2 * 8 * 4.096);
}

TEST(HostsTest, AGpuDelaysOnlyWhatIsCopied) {
  const auto rate = [](const std::string& memory) {
    return Measure("goodput_gbps", kFastStream, {"hosts.memory=" + memory});
  };
  EXPECT_GT(rate("gpu"), 0.7 * rate("host"));
  EXPECT_LT(rate("staged"), 0.7 * rate("gpu"));
  const auto latency = [](const std::string& hosts) {
    return Measure("message_max_us", "fabric: {}\nworkload: [{size: 64}]", {"hosts=" + hosts});
  };
  // One wait at each end.
  EXPECT_THAT(latency("{memory: gpu, gpu_delay: 100us}") - latency("{memory: host}"),
              ::testing::AllOf(::testing::Ge(200), ::testing::Lt(400)));
}

TEST(HostsTest, ABaselinePaysForEachRequestAndNotForEachPacket) {
  Overrides slow = {"hosts.per_datagram=1us", "transport.kind=rc"};
  EXPECT_GT(Measure("goodput_gbps", kFastStream, slow), 350);
  slow.emplace_back("workload.0={size: 1000, count: 500, depth: 64}");
  EXPECT_NEAR(Measure("goodput_gbps", kFastStream, slow), 8, 0.2);
}

TEST(PayloadTest, WithoutItEveryTransportGivesTheSameReport) {
  const std::string text = R"(
hosts: {cost: typical}
fabric: {leaves: 3}
workload:
  - {op: [send, write, read, write-imm], size: [0, 100, 70000], count: 12, depth: 6}
  - {collective: all-reduce, algorithm: tree, size: 50000, count: 2}
  - {collective: all-to-all, size: 50000}
faults: [{kind: loss, node: "spine*", probability: 2%}])";
  for (const std::string_view transport : kTransportKindNames) {
    const std::string kind = "transport.kind=" + std::string(transport);
    const Report checked = RunText(text, {kind});
    EXPECT_TRUE(checked.passed()) << Summarize(checked);
    EXPECT_EQ(ValueOf(checked.metrics, "messages_failed"), 0) << kind;
    Report hollow = RunText(text, {kind, "payload=none"});
    hollow.scenario.has_payload = true;
    EXPECT_EQ(ToJson(hollow), ToJson(checked));
  }
}

}  // namespace
}  // namespace mprud::sim
