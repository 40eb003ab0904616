// What a run does with the workload and with faults of hosts, on the real transport.

#include "sim/run/run.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <string>

#include "sim/report/json.h"
#include "sim/report/report.h"
#include "sim/report/summary.h"
#include "sim/run/spin_guard.h"
#include "sim/scenario/reader.h"

namespace mprud::sim {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using ::testing::HasSubstr;

// It takes about 1 ms.
constexpr const char* kStream = "workload: [{size: 64KiB, count: 80, depth: 4}]\n";

Result<Outcome> TryRun(const std::string& text, Scenario& scenario, Content* content = nullptr) {
  const Result<Scenario> read = ReadScenarioText("fabric: {routing: pinned}\n" + text, "test.yaml");
  if (!read.ok()) return read.error();
  scenario = *read;
  return RunScenario(scenario, {.first_flow = content});
}

Report RunText(const std::string& text, Content* content = nullptr) {
  Scenario scenario;
  const Result<Outcome> outcome = TryRun(text, scenario, content);
  EXPECT_TRUE(outcome.ok()) << outcome.error().message;
  return Judge(scenario, *outcome);
}

// The scenario's own `expect` holds the test's assertions.
Report ExpectPasses(const std::string& text) {
  Report report = RunText(text);
  EXPECT_TRUE(report.passed()) << Summarize(report);
  return report;
}

Report ExpectStreamPasses(const std::string& rest) { return ExpectPasses(kStream + rest); }

TEST(RunTest, SizesAreUsedInTurn) {
  ExpectPasses(R"(
workload: [{size: [0, 10, 50000], count: 5, depth: 2}]
expect: {messages_posted: 5, messages_delivered: 5, bytes_delivered: 50020, sent_per_needed: 1})");
}

TEST(RunTest, DepthLimitsTheMessagesPosted) {
  ExpectPasses("workload: [{size: 64, count: 10}]\nexpect: {duration_us: {min: 76}}");
  ExpectPasses("workload: [{size: 64, count: 10, depth: 10}]\nexpect: {duration_us: {max: 8}}");
}

TEST(RunTest, ADelayedReceiveHoldsEachMessageBack) {
  ExpectPasses(R"(
workload: [{size: 64, count: 6, depth: 2, receive_delay: 300us}]
expect: {message_p50_us: {min: 300}, message_max_us: {max: 330}, duration_us: {min: 900}})");
}

TEST(RunTest, AFlowThatStartsAtFiveSecondsRunsAndTheWaitIsAlmostSilent) {
  const Report report = ExpectPasses(R"(
workload: [{size: 1MiB, start: 5s}]
expect: {messages_delivered: 1, duration_us: {max: 400}, packets: {max: 2000}})");
  EXPECT_EQ(report.outcome.flows[0].first_post, std::chrono::seconds(5));
}

TEST(RunTest, APausedReceiverDeliversNothingUntilItResumes) {
  ExpectStreamPasses(R"(
faults: [{kind: pause, node: h1, at: 200us, until: 5200us}]
expect: {messages_delivered: 80, message_max_us: {min: 5000, max: 7000}})");
}

TEST(RunTest, ASenderPausedFromTheStartPostsWhenTheLastPauseEnds) {
  const Report report = ExpectStreamPasses(R"(
faults: [{kind: pause, node: h0, until: 2ms}, {kind: pause, node: h0, at: 1ms, until: 3ms}])");
  EXPECT_EQ(report.outcome.flows[0].first_post, milliseconds(3));
}

TEST(RunTest, AReceiverPausedForEverFailsTheFlowAndIsNotWaitedFor) {
  ExpectStreamPasses(R"(
transport: {peer_timeout: 10ms}
faults: [{kind: pause, node: h1, at: 200us}]
expect: {messages_failed: {min: 60}})");
}

TEST(RunTest, AfterTheReceiverRestartsOnlyTheOpenMessagesFail) {
  const Report report = ExpectStreamPasses(R"(
faults: [{kind: restart, node: h1, at: 300us, until: 2ms}]
expect: {messages_posted: 80, messages_failed: 4, messages_delivered: {min: 76}})");
  EXPECT_EQ(report.outcome.flows[0].connections, 2);
}

TEST(RunTest, ASenderWaitsForAReceiverThatIsAwayLongerThanPeerTimeout) {
  ExpectStreamPasses(R"(
transport: {peer_timeout: 2ms}
faults: [{kind: restart, node: h1, at: 300us, until: 30ms}]
expect: {messages_failed: 4, messages_delivered: {min: 76}, duration_us: {min: 30000}})");
}

TEST(RunTest, ARestartedSenderGoesOnFromTheFirstUndeliveredMessage) {
  for (int at_us = 100; at_us < 116; at_us += 2) {  // Across the whole of one message.
    ExpectStreamPasses("faults: [{kind: restart, node: h0, at: " + std::to_string(at_us) +
                       "us, until: 1ms}]\nexpect: {messages_posted: 80, messages_delivered: 80}");
  }
}

TEST(RunTest, BothHostsMayRestartAgainAndAgain) {
  ExpectStreamPasses(R"(
transport: {peer_timeout: 5ms}
faults:
  - {kind: restart, node: "h*", at: 100us, until: 200us}
  - {kind: restart, node: h0, at: 400us, until: 500us}
  - {kind: restart, node: h1, at: 450us, until: 600us}
  - {kind: restart, node: h1, at: 601us, until: 700us}
  - {kind: restart, node: "h*", at: 1ms, until: 1100us}
expect: {messages_posted: 80, messages_failed: {max: 8}, messages_delivered: {min: 72}})");
}

TEST(RunTest, AHostThatNeverReturnsFailsTheRestOfTheFlow) {
  for (const std::string host : {"h0", "h1"}) {
    const Report report =
        ExpectStreamPasses("faults: [{kind: restart, at: 300us, node: " + host + R"(}]
transport: {peer_timeout: 5ms}
expect: {messages_posted: 80, messages_failed: {min: 50}})");
    const FlowOutcome& flow = report.outcome.flows[0];
    EXPECT_GE(flow.messages_delivered + flow.messages_failed, 80);
  }
}

TEST(RunTest, WithoutARestartAFailedConnectionIsNotTriedAgain) {
  const Report report = ExpectStreamPasses(R"(
transport: {peer_timeout: 2ms}
faults: [{kind: down, node: "spine*", at: 300us, until: 10ms}]
expect: {messages_failed: {min: 50}})");
  EXPECT_EQ(report.outcome.flows[0].connections, 1);
  EXPECT_EQ(report.outcome.flows[0].first_error, Code::kPeerTimeout);
  EXPECT_EQ(report.outcome.flows[0].receives_open, 0);
}

TEST(RunTest, EveryByteOfEveryOperationCountsOnceAsPayload) {
  for (const std::string op : {"send", "write", "write-imm", "read", "[write, read, send]"}) {
    const std::string flow = R"(
expect: {messages_delivered: 24, bytes_delivered: 226161, sent_per_needed: 1}
workload:
  - size: [0, 1, 64, 65, 128, 129, 5000, 70000]
    count: 24
    depth: 6
    op: )" + op;
    ExpectPasses(flow);
    ExpectPasses(flow + "\n    overlap: true");
  }
}

TEST(RunTest, AWriteIsDeliveredAsItLandsAndAReadAfterARoundTrip) {
  ExpectPasses("workload: [{op: write, size: 8}]\nexpect: {duration_us: {min: 4, max: 4.5}}");
  ExpectPasses("workload: [{op: read, size: 8}]\nexpect: {duration_us: {min: 8, max: 9}}");
}

TEST(RunTest, OneSidedFlowsGoOnAfterEitherEndRestarts) {
  for (const std::string op :
       {"write", "write-imm", "read", "read, overlap: true", "write, overlap: true"}) {
    const std::string workload = "workload: [{size: 64KiB, count: 40, depth: 4, op: " + op + "}]";
    ExpectPasses(workload + R"(
faults: [{kind: restart, node: h0, at: 200us, until: 1ms}]
expect: {messages_delivered: 40})");
    ExpectPasses(workload + R"(
faults: [{kind: restart, node: h1, at: 200us, until: 1ms}]
expect: {messages_failed: 4, messages_delivered: {min: 36}})");
  }
}

TEST(RunTest, WritesAreCopiedInUnlessTheOwnerPromisesNotToLook) {
  for (const std::string overlap : {"false", "true"}) {
    const std::string flow = R"(
faults: [{kind: loss, link: "leaf0-spine*", probability: 2%}]
workload: [{op: write, size: 256KiB, count: 8, depth: 2, overlap: )" +
                             overlap;
    ExpectPasses(flow + "}]\nexpect: {in_place_percent: {min: 30}}");
    ExpectPasses(flow + ", zero_copy_writes: false}]\nexpect: {in_place_percent: 0}");
  }
}

TEST(RunTest, ARefusedMessageFailsAloneOrWithAllBehindIt) {
  for (const std::string op : {"send", "write", "write-imm", "read"}) {
    // The count decides which end asks for the stop.
    for (const int count : {9, 10, 11}) {
      const std::string flow =
          "workload: [{size: [40000, 8], depth: 4, invalid: 4, count: " + std::to_string(count) +
          ", op: [" + op + ", send, write, read]";
      ExpectPasses(flow + "}]\nexpect: {messages_failed: 1, messages_delivered: " +
                   std::to_string(count - 1) + "}");
      ExpectPasses(flow + ", stop_at_failure: true}]\nexpect: {messages_delivered: 4, " +
                   "messages_failed: " + std::to_string(count - 4) + "}");
    }
  }
}

TEST(RunTest, AConnectionDeniesWritesAndReadsEachByItself) {
  const std::string flow = "workload: [{op: [write, write-imm, read, send], count: 8, deny: ";
  ExpectPasses(flow + "write}]\nexpect: {messages_failed: 4, messages_delivered: 4}");
  ExpectPasses(flow + "read}]\nexpect: {messages_failed: 2, messages_delivered: 6}");
  ExpectPasses(flow + "[read, write]}]\nexpect: {messages_failed: 6, messages_delivered: 2}");
}

TEST(RunTest, AFlowThatHasStoppedStaysSoAfterARestart) {
  ExpectPasses(R"(
workload: [{op: write, size: 64, count: 400, invalid: 2, stop_at_failure: true}]
faults: [{kind: restart, node: h0, at: 40us, until: 1ms}]
expect: {messages_delivered: 2, messages_failed: 398})");
}

TEST(RunTest, ASilentPeerHoldsUpOtherUsersOfItsRangeForMilliseconds) {
  for (const std::string fault : {"kind: restart", "kind: pause, until: 2s"}) {
    for (const std::string ops : {"write", "write, zero_copy_writes: false", "read"}) {
      std::string text = R"(
fabric: {leaves: 3}
expect: {messages_failed: {max: 1}}
workload:
  - {from: h1, to: h2, op: [write, read], size: 1MiB, count: 4, start: 200us, overlap: true}
  - {from: h0, to: h2, size: 4MiB, overlap: true, op: )";
      text.append(ops).append("}\nfaults: [{node: h0, at: 100us, ").append(fault).append("}]");
      const Result<Scenario> scenario = ReadScenarioText(text, "test.yaml");
      const Report report = Judge(*scenario, *RunScenario(*scenario));
      ASSERT_TRUE(report.passed()) << Summarize(report);
      EXPECT_EQ(report.outcome.flows[0].messages_delivered, 4);
      EXPECT_LT(report.outcome.flows[0].last_delivery, milliseconds(50)) << fault << ", " << ops;
    }
  }
}

TEST(RunTest, AnUrgentMessagePassesBulkInTheNicAndInASwitch) {
  // Only the slow link into h1 queues in the second, and only the NIC in the first.
  for (const std::string faults : {"[]", "[{kind: rate, link: leaf1-h1, rate: 20Gbps}]"}) {
    const std::string bulk = "faults: " + faults + "\nworkload:\n- {size: 4MiB}\n";
    const auto slowest = [&](const char* priority) {
      const Report report =
          ExpectPasses(bulk + "- {size: 64, count: 40, start: 100us, priority: " + priority + "}");
      return *report.outcome.flows[1].latencies.Percentile(90);
    };
    const Duration urgent = slowest("1");
    EXPECT_LT(urgent, microseconds(8)) << faults;
    EXPECT_GT(slowest("0"), urgent + microseconds(2)) << faults;
  }
}

TEST(RunTest, AFullBufferDropsTheLowerPriority) {
  const auto repairs = [](const std::string& priority) {
    const Result<Scenario> scenario = ReadScenarioText(R"(
fabric: {leaves: 1, spines: 0, hosts_per_leaf: 9, buffer: 8400}
workload:
  - {from: h1, to: h0, size: 2000, count: 50, priority: )" +
                                                           priority + R"(}
  - {pattern: incast, to: h0, size: 16KiB, count: 20, depth: 20})",
                                                       "test.yaml");
    const Result<Outcome> outcome = RunScenario(*scenario);
    EXPECT_GT(outcome->fabric.switch_drops, 0);
    return outcome->flows[0].sender.counters.retransmissions;
  };
  EXPECT_GT(repairs("0"), 0);
  EXPECT_EQ(repairs("7"), 0);
}

TEST(RunTest, AConnectionIsPackedAfterIdleAfter) {
  const auto slow_calls = [](const std::string& transport) {
    const Report report = ExpectPasses("workload: [{size: 64, start: 1ms}]\n" + transport);
    return report.outcome.hosts[0].nic.slow_calls;
  };
  // It makes the address handles of its four paths again.
  EXPECT_EQ(slow_calls("transport: {idle_after: 100us}"), slow_calls("") + 4);
}

TEST(RunTest, TheDefaultOfIdleAfterCountsFromTheFirstStart) {
  const auto slow_calls = [](const std::string& start) {
    return ExpectPasses("workload: [{size: 64, start: " + start).outcome.hosts[0].nic.slow_calls;
  };
  EXPECT_EQ(slow_calls("2s}]"), slow_calls("0}]"));
  EXPECT_EQ(slow_calls("2s}]\ntransport: {idle_after: 1s}"), slow_calls("0}]") + 4);
}

TEST(RunTest, AFlowIsRefusedAtItsStartIfThoseUnderWayLeaveItNoMemory) {
  const auto run = [](const std::string& start) {
    return RunScenario(
        *ReadScenarioText("fabric: {}\nworkload: [{}, {start: " + start + "}]", "test.yaml"),
        {.memory_bytes = 3 << 20});
  };
  EXPECT_TRUE(run("5ms").ok());
  const Result<Outcome> overlapping = run("1ns");
  ASSERT_FALSE(overlapping.ok());
  EXPECT_THAT(overlapping.error().message, HasSubstr("when flow 1 starts"));
}

TEST(RunTest, DropsAtAStalledNicAreCountedForItsHost) {
  const Result<Outcome> outcome = RunScenario(*ReadScenarioText(R"(
fabric: {hosts_per_leaf: 3, buffer: 9000, queue_pair_cache: {entries: 1, miss: 20us}}
workload: [{pattern: incast, to: h2, size: 200KB}])",
                                                                "test.yaml"));
  EXPECT_GT(outcome->hosts[2].buffer_drops, 0);
}

TEST(RunTest, TheTimelineSaysWhereItStopsListingOutages) {
  const Report report =
      ExpectStreamPasses("faults: [{kind: flap, link: leaf0-spine0, period: 4us}]");
  EXPECT_THAT(ToJson(report), HasSubstr("more outages follow, which are not listed: leaf0-spine0"));
}

TEST(RunTest, AFileCannotTravelInOverlappingWrites) {
  Scenario scenario;
  Pattern file(0, {100}, 1);
  const Result<Outcome> outcome = TryRun("workload: [{op: write, overlap: true}]", scenario, &file);
  ASSERT_FALSE(outcome.ok());
  EXPECT_THAT(outcome.error().message, HasSubstr("overlap"));
}

TEST(RunTest, NorInMessagesThatAreRefused) {
  Scenario scenario;
  Pattern file(0, {100}, 1);
  const Result<Outcome> outcome = TryRun("workload: [{invalid: 0}]", scenario, &file);
  ASSERT_FALSE(outcome.ok());
  EXPECT_THAT(outcome.error().message, HasSubstr("`invalid`"));
}

TEST(RunTest, BuffersThatCannotFitInMemoryAreRefused) {
  Scenario scenario;
  const Result<Outcome> outcome =
      TryRun("workload: [{size: 1TiB, count: 900, depth: 900}]", scenario);
  ASSERT_FALSE(outcome.ok());
  EXPECT_THAT(outcome.error().message, HasSubstr("lower size or depth"));
}

// Content that misbehaves stands in for a transport that does.
class Scribbler final : public Pattern {
 public:
  Scribbler() : Pattern(0, {20'000}, 10) {}

  void OnDelivered(uint64_t message, std::span<const std::byte> bytes) override {
    if (message == 3) *const_cast<std::byte*>(bytes.data() - 1) = std::byte{0};
  }
};

TEST(RunTest, ACheckersObjectionEndsTheRunAndFailsIt) {
  Scribbler scribbler;
  const Report report = RunText("workload: [{size: 1}]", &scribbler);
  ASSERT_EQ(report.failures.size(), 1);
  EXPECT_EQ(report.failures[0].kind, "bounds");
  EXPECT_THAT(report.failures[0].text, HasSubstr("flow 0, message 3"));
  EXPECT_EQ(report.outcome.flows[0].messages_delivered, 4);
}

bool Spins(Duration step, bool nic_had_news) {
  SpinGuard guard;
  Time now;
  bool spins = false;
  for (uint32_t turn = 0; turn < 2 * SpinGuard::kTurns; ++turn) {
    spins |= guard.Spins(now += step, nic_had_news);
  }
  return spins;
}

TEST(SpinGuardTest, TellsSpinningFromHardWork) {
  EXPECT_TRUE(Spins(Duration(0), /*nic_had_news=*/true));
  EXPECT_TRUE(Spins(Duration(1), /*nic_had_news=*/false));
  EXPECT_FALSE(Spins(Duration(1), /*nic_had_news=*/true));
  EXPECT_FALSE(Spins(microseconds(10), /*nic_had_news=*/false));
}

}  // namespace
}  // namespace mprud::sim
