// `mprud perf` as a user meets it, and what all of mprud's commands share.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <chrono>
#include <csignal>
#include <string>

#include "tests/system/program.h"

namespace mprud::tool {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class PerfTest : public ProgramTest {
 protected:
  PerfTest() { unsetenv("MPRUD_KEY"); }

  // The client's report, which must agree with the server's.
  json Report(const std::string& test, const std::string& flags,
              const std::string& server_flags = "") {
    StartServer("perf " + test + " -e --json " + server_flags);
    StartClient("perf " + test + " -e --json " + flags);
    return AwaitReport();
  }

  json AwaitReport() {
    const Endings endings = Wait();
    EXPECT_EQ(endings.server.code, 0) << endings.server.err;
    EXPECT_EQ(endings.client.code, 0) << endings.client.err;
    json report = endings.client.report();
    EXPECT_EQ(report["metrics"], endings.server.report()["metrics"]);
    return report;
  }

  void StartLongRun(const std::string& flags) {
    StartServer("perf bw -e --json --prometheus counters");
    StartClient("perf bw -e --json " + flags);
    Await([] { return ReadFile("counters").find("mprud_path_up") != std::string::npos; });
  }
};

TEST_F(PerfTest, BandwidthHasPerftestsDefaultsAndColumnsOnBothSides) {
  const Endings endings = RunPair("perf bw", "perf bw -F --report_gbits");
  for (const Ending& ending : {endings.server, endings.client}) {
    EXPECT_EQ(ending.code, 0) << ending.err;
    EXPECT_THAT(ending.out,
                ContainsRegex("#bytes +#iterations +BW peak.Gb/sec. +BW average.Gb/sec. "
                              "+MsgRate.Mpps.\n 65536 +1000( +[0-9.]+){3}\n"));
  }
}

TEST_F(PerfTest, TheReportAccountsForEveryMessageAndPath) {
  json report = Report("bw", "-s 256K -n 50 --paths 3 -m 4096", "--verify -s 7 -n 9");
  EXPECT_EQ(report["version"], 1);
  EXPECT_EQ(report["device"], "udp");
  EXPECT_EQ(report["verified"], true);
  json& metrics = report["metrics"];
  EXPECT_EQ(metrics["messages_delivered"], 50);
  EXPECT_EQ(metrics["messages_failed"], 0);
  EXPECT_EQ(metrics["bytes_delivered"], 50 << 18);
  EXPECT_EQ(metrics["bytes_wrong"], 0);
  EXPECT_GE(metrics["sent_per_needed"], 1);
  EXPECT_GT(metrics["in_place_percent"], 0);
  EXPECT_NEAR(metrics["goodput_gbps"].get<double>() * metrics["duration_us"].get<double>(),
              (50 << 18) * 8 / 1e3, 1e-3);
  EXPECT_EQ(report["connection"]["mtu_bytes"], 4096);
  ASSERT_EQ(report["paths"].size(), 3);
  EXPECT_EQ(report["paths"][2]["remote"], "127.0.0.1");
}

TEST_F(PerfTest, WhatWasNotCheckedIsNotCalledRight) {
  json metrics = Report("bw", "-n 5 --placement copy")["metrics"];
  EXPECT_TRUE(metrics["bytes_wrong"].is_null());
  EXPECT_EQ(metrics["in_place_percent"], 0);
}

TEST_F(PerfTest, OddSizesAndDepthsAreVerifiedBothWays) {
  for (const char* flags : {"-s 0", "-s 1 -t 1 -r 1", "-s 1016", "-s 100003 -t 65536 -r 1"}) {
    json metrics = Report("bw", std::string("-b -n 40 --verify ") + flags)["metrics"];
    EXPECT_EQ(metrics["messages_delivered"], 80) << flags;
    EXPECT_EQ(metrics["bytes_wrong"], 0) << flags;
  }
}

TEST_F(PerfTest, AllSizesRunInTurnByCountOrByTime) {
  for (const char* flags : {"-n 3 -b", "-D 2ms -t 4"}) {
    json sizes = Report("bw", std::string("-a --verify ") + flags)["sizes"];
    ASSERT_EQ(sizes.size(), 23);
    for (size_t i = 0; i < sizes.size(); ++i) {
      json& metrics = sizes[i]["metrics"];
      EXPECT_EQ(sizes[i]["size"], 2 << i);
      EXPECT_EQ(metrics["bytes_delivered"], metrics["messages_posted"].get<uint64_t>() << (i + 1));
      EXPECT_GT(metrics["bytes_delivered"], 0);
    }
  }
}

TEST_F(PerfTest, LatencyIsHalfTheRoundTrip) {
  json report = Report("lat", "-n 200 --verify");
  json& metrics = report["metrics"];
  EXPECT_EQ(report["size"], 2);
  EXPECT_EQ(metrics["messages_delivered"], 400);
  EXPECT_GT(metrics["latency_min_us"], 0);
  EXPECT_LE(metrics["latency_min_us"], metrics["latency_p50_us"]);
  EXPECT_LE(metrics["latency_p50_us"], metrics["latency_p99_us"]);
  EXPECT_LE(metrics["latency_p99_us"], metrics["latency_max_us"]);
  EXPECT_GE(metrics["longest_gap_us"], 2 * metrics["latency_min_us"].get<double>());
  EXPECT_LE(metrics["latency_mean_us"].get<double>() * 400, metrics["duration_us"]);
}

TEST_F(PerfTest, LatencyHasPerftestsColumnsForEverySize) {
  const Endings endings = RunPair("perf lat -e", "perf lat -e -a -n 2");
  EXPECT_EQ(endings.client.code, 0) << endings.client.err;
  EXPECT_THAT(endings.server.out,
              AllOf(HasSubstr("t_typical[usec]"), ContainsRegex("\n 8388608 +2( +[0-9.]+){7}\n")));
}

TEST_F(PerfTest, WritesAndReadsAreVerifiedAndLandInPlace) {
  for (const std::string op : {"write", "write-imm", "read"}) {
    for (const bool verify : {false, true}) {
      SCOPED_TRACE(op + (verify ? " verified" : ""));
      json report = Report("bw", "-s 256K -n 50 -t 4 -m 4096 --op " + op, verify ? "--verify" : "");
      json& metrics = report["metrics"];
      EXPECT_EQ(report["op"], op);
      EXPECT_EQ(metrics["messages_delivered"], 50);
      EXPECT_EQ(metrics["bytes_delivered"], 50 << 18);
      EXPECT_EQ(metrics["bytes_wrong"], verify ? json(0) : json());
      EXPECT_GE(metrics["sent_per_needed"], 1);
      EXPECT_GT(metrics["in_place_percent"], 0);
    }
  }
}

TEST_F(PerfTest, WritesAndReadsOfOddAndAllSizesAreVerifiedBothWays) {
  for (const std::string op : {"write", "write-imm", "read"}) {
    const std::string both_ways = "-b --verify --op " + op;
    for (const char* flags : {" -s 0", " -s 1 -t 1 -r 1", " -s 100003 -t 65536"}) {
      json metrics = Report("bw", both_ways + " -n 40" + flags)["metrics"];
      EXPECT_EQ(metrics["messages_delivered"], 80) << op << flags;
      EXPECT_EQ(metrics["bytes_wrong"], 0) << op << flags;
    }
    json metrics = Report("bw", both_ways + " -a -n 3 -t 1")["metrics"];
    EXPECT_EQ(metrics["bytes_delivered"], 6 * ((1 << 24) - 2)) << op;
    EXPECT_EQ(metrics["bytes_wrong"], 0) << op;
  }
}

TEST_F(PerfTest, AtomicsFindEveryCountOnce) {
  for (const std::string op : {"fetch-add", "compare-swap"}) {
    json report = Report("bw", "-b -n 3000 --verify --op " + op);
    EXPECT_EQ(report["size"], 8);
    EXPECT_EQ(report["metrics"]["messages_delivered"], 6000);
    EXPECT_EQ(report["metrics"]["bytes_wrong"], 0);
    EXPECT_TRUE(report["metrics"]["sent_per_needed"].is_null());
  }
}

TEST_F(PerfTest, WritesArePingPongsAndReadsAndAtomicsAreRoundTripsOfTheirOwn) {
  for (const auto& [flags, messages] : {std::pair{"write", 100},
                                        {"write -s 70001 --verify", 100},
                                        {"write-imm -s 0", 100},
                                        {"write-imm -s 70001 --verify", 100},
                                        {"read -s 70001 --verify", 50},
                                        {"fetch-add --verify", 50},
                                        {"compare-swap --verify", 50}}) {
    json metrics = Report("lat", std::string("-n 50 --op ") + flags)["metrics"];
    EXPECT_EQ(metrics["messages_delivered"], messages) << flags;
    EXPECT_GT(metrics["latency_min_us"], 0) << flags;
    EXPECT_LE(metrics["latency_mean_us"].get<double>() * messages, metrics["duration_us"]) << flags;
  }
}

TEST_F(PerfTest, MemoryThatIsWatchedGetsNoZeroCopyWrites) {
  EXPECT_EQ(Report("lat", "-n 20 -s 256K -m 4096 --op write")["metrics"]["in_place_percent"], 0);
}

TEST_F(PerfTest, CtrlCOnEitherSideEndsAnEndlessRunWithItsResult) {
  for (const bool on_server : {false, true}) {
    std::filesystem::remove("counters");
    StartLongRun("--run_infinitely -D 600 -t 2");
    (on_server ? server_ : client_)->Signal(SIGINT);
    EXPECT_EQ(AwaitReport()["metrics"]["messages_failed"], 0);
  }
}

TEST_F(PerfTest, CtrlCFailsATimedRunOnBothSides) {
  StartLongRun("-D 600 -b -t 2");
  server_->Signal(SIGINT);
  const Endings endings = Wait();
  for (const Ending& ending : {endings.server, endings.client}) {
    EXPECT_EQ(ending.code, 1);
    EXPECT_THAT(ending.report()["error"], HasSubstr("interrupted"));
  }
}

TEST_F(PerfTest, BothEndsGoOnAfterAPauseLongerThanThePeerTimeout) {
  StartLongRun("--run_infinitely -D 600 -t 2 --peer-timeout 2s");
  SuspendBoth(std::chrono::seconds(3));
  client_->Signal(SIGINT);
  EXPECT_EQ(AwaitReport()["metrics"]["messages_failed"], 0);
}

TEST_F(PerfTest, AFullDiskUnderStandardOutputIsNamed) {
  const Endings endings = RunPair("perf bw -e", "perf bw -e -n 5 >/dev/full");
  EXPECT_EQ(endings.client.code, 1);
  EXPECT_THAT(endings.client.err, HasSubstr("No space left on device"));
}

TEST_F(PerfTest, ThePollLoopIsPinned) {
  const std::string core = std::to_string(sched_getcpu());
  StartServer("perf bw --cpu " + core);
  EXPECT_THAT(ReadFile("/proc/" + std::to_string(server_->id()) + "/status"),
              HasSubstr("Cpus_allowed_list:\t" + core + "\n"));
}

TEST_F(PerfTest, CountersAreKeptForPrometheusAndTroubleWithThemIsOnlyAWarning) {
  const Endings endings =
      RunPair("perf bw --prometheus missing/counters", "perf bw -n 5 --prometheus counters");
  EXPECT_EQ(endings.server.code, 0);
  EXPECT_THAT(endings.server.err, HasSubstr("warning: --prometheus"));
  EXPECT_THAT(ReadFile("counters"), AllOf(HasSubstr("mprud_running{command=\"perf bw\"} 0\n"),
                                          ContainsRegex("mprud_path_up[{][^\n]*path=\"3\"")));
}

TEST_F(PerfTest, TheEnvironmentGivesDefaultsAndASlipInItIsNoted) {
  StartServer("perf bw");
  StartClient("perf bw -n 5 --json", "MPRUD_PATHS=2 MPRUD_DEVISE=udp");
  const Ending client = Wait().client;
  EXPECT_EQ(client.report()["paths"].size(), 2);
  EXPECT_THAT(client.err, AllOf(HasSubstr("MPRUD_DEVISE"), HasSubstr("MPRUD_DEVICE")));
}

TEST_F(PerfTest, AServerRefusesABadLogTraceOrPortBeforeItListens) {
  for (const std::string name : {"MPRUD_LOG", "MPRUD_TRACE", "MPRUD_METRICS"}) {
    const Ending ending = Start("perf bw -d udp --bind 127.0.0.1 -p 0", name + "=/no/such")->Wait();
    EXPECT_EQ(ending.code, 2);
    EXPECT_THAT(ending.err, AllOf(HasSubstr(name), Not(HasSubstr("listening"))));
  }
}

TEST_F(PerfTest, AVariableThatAFlagOverridesIsNotRead) {
  StartServer("perf bw");
  StartClient("perf bw -n 5 --json --paths 3", "MPRUD_PATHS=0");
  EXPECT_EQ(Wait().client.report()["paths"].size(), 3);
}

TEST_F(PerfTest, BadUsageIsNamedAndGivesOneObject) {
  for (const auto& [arguments, cause] : {
           std::pair{"perf bw --output x", "--output"},
           {"perf bw -s 2GiB", "out of range"},
           {"perf bw -n 0", "--iters"},
           {"perf bw -n 5 -D 1", "excludes"},
           {"perf bw -a -s 8", "excludes"},
           {"perf bw --paths 65", "1 to 64"},
           {"perf bw --mtu 16385", "256 to 16384"},
           {"perf bw --peer-timeout 5", "has no unit"},
           {"perf bw --placement revers", "did you mean 'reverse'"},
           {"perf bw --address nowhere", "nowhere"},
           {"perf bw --cpu 1023", "core 1023"},
           {"perf bw 127.0.0.1 -p 0", "-p 0"},
           {"perf lat -b", "-b"},
           {"perf bw --op writ", "did you mean 'write'"},
           {"perf bw --op fetch-add -s 64", "8 bytes, not on 64"},
           {"perf lat --op compare-swap -a", "8 bytes"},
           {"perf lat --op write -s 0", "write-imm"},
       }) {
    const Ending ending = Mprud(std::string(arguments) + " --json -d udp --bind 127.0.0.1");
    EXPECT_EQ(ending.code, 2) << arguments;
    EXPECT_THAT(ending.report()["error"], HasSubstr(cause));
  }
}

TEST_F(PerfTest, EveryCommandHasHelpWithExamples) {
  for (const std::string command : {"", "perf", "perf bw", "perf lat", "copy", "doctor"}) {
    const Ending ending = Mprud(command + " --help");
    EXPECT_EQ(ending.code, 0);
    EXPECT_THAT(ending.out, HasSubstr("Examples:\n  mprud "));
    EXPECT_THAT(Mprud(command + " --version").out, ContainsRegex("^mprud [0-9.]+\n$"));
  }
}

TEST_F(PerfTest, TheProgramDoesNotLinkNs3) {
  EXPECT_THAT(Start("", "LD_TRACE_LOADED_OBJECTS=1")->Wait().out,
              AllOf(HasSubstr("libibverbs"), Not(HasSubstr("ns3"))));
}

}  // namespace
}  // namespace mprud::tool
