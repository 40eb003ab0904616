// mprud-bench as a user meets it: flags, exit codes and the two output streams.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

namespace mprud::bench {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;

struct Ending {
  int code;
  std::string out;
  std::string err;
};

std::string Read(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

Ending Bench(const std::string& arguments) {
  const std::string out = ::testing::TempDir() + "bench.out";
  const std::string err = ::testing::TempDir() + "bench.err";
  const int status =
      std::system(("tools/mprud-bench " + arguments + " >'" + out + "' 2>'" + err + "'").c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, Read(out), Read(err)};
}

json Report(const std::string& arguments) {
  const Ending ending = Bench(arguments + " --json");
  EXPECT_EQ(ending.code, 0) << arguments;
  EXPECT_EQ(ending.err, "");
  return json::parse(ending.out);
}

TEST(BenchTest, StreamReportsEveryPacketAndTheTimeOfEachEnd) {
  json report = Report("stream --count 10");
  EXPECT_EQ(report["device"], "in-memory");
  EXPECT_EQ(report["size"], 1 << 20);
  json& metrics = report["metrics"];
  EXPECT_EQ(metrics["messages"], 10);
  EXPECT_GE(metrics["data_packets"], 10 * 256);
  EXPECT_GT(metrics["packets"], metrics["data_packets"]);
  EXPECT_EQ(metrics["retransmissions"], 0);
  EXPECT_GT(metrics["sender_ns_per_packet"], 0);
  EXPECT_GT(metrics["receiver_ns_per_packet"], 0);
}

TEST(BenchTest, WithAKeyEveryByteArrivesAndChunksAreOpenedInPlace) {
  const Ending ending = Bench("sealed --verify --size 100003 --count 4 --depth 2 --json");
  ASSERT_EQ(ending.code, 0) << ending.err;
  json metrics = json::parse(ending.out)["metrics"];
  EXPECT_GT(metrics["chunks_in_place"], 2000);
  EXPECT_EQ(metrics["chunks_copied"], 0);
  EXPECT_GT(metrics["ratio"], 0);
}

// The ratio itself is no matter for a test.
TEST(BenchTest, TwoCoresDeliverEveryByteAndTheExitCodeFollowsTheRatio) {
  const Ending ending = Bench("cores --verify --size 256KiB --count 2 --depth 4 --json");
  if (std::system("test $(nproc) -gt 1") != 0) {
    EXPECT_EQ(ending.code, 2);
    return;
  }
  json metrics = json::parse(ending.out)["metrics"];
  EXPECT_GT(metrics["all_cores_gbps"], 0);
  EXPECT_EQ(ending.code, ending.err.find("ratio is under 1.6") != std::string::npos ? 1 : 0);
}

TEST(BenchTest, ASmallMessageCrossesInOneDataPacketOrSharesOne) {
  json alone = Report("messages --count 1000 --depth 1");
  EXPECT_EQ(alone["size"], 64);
  EXPECT_EQ(alone["metrics"]["data_packets"], 1000);
  EXPECT_LT(Report("messages --count 1000")["metrics"]["data_packets"], 25);
}

TEST(BenchTest, ManyPeersShareTheQueuePairsOfFewAndAreSmallWhenIdle) {
  json few = Report("messages --peers 100 --count 3000 --verify")["metrics"];
  json many = Report("messages --peers 2000 --count 3000 --verify")["metrics"];
  EXPECT_EQ(many["messages"], 3000);
  EXPECT_GT(few["queue_pairs_max"], 0);
  EXPECT_EQ(many["queue_pairs_max"], few["queue_pairs_max"]);
  json past_a_power_of_two = Report("messages --peers 130 --count 30000")["metrics"];
  for (const json& metrics : {few, past_a_power_of_two, many}) {
    EXPECT_LE(metrics.at("bytes_per_idle_peer"), 512);
#ifndef __SANITIZE_ADDRESS__  // Its heap is not the one that is weighed.
    EXPECT_GT(metrics.at("bytes_per_idle_peer"), 100);
#endif
  }
}

TEST(BenchTest, LargeMessagesToSeveralPeersArriveRight) {
  json metrics = Report("stream --size 300KB --peers 5 --count 60 --verify")["metrics"];
  EXPECT_EQ(metrics["messages"], 60);
  EXPECT_GT(metrics["chunks_in_place"], metrics["chunks_copied"]);
}

TEST(BenchTest, ACopyIsTimedOnlyWhenAskedFor) {
  EXPECT_GT(Report("stream --count 2 --memcpy")["metrics"].at("memcpy_ns_per_packet"), 0);
  EXPECT_FALSE(Report("stream --count 2")["metrics"].contains("memcpy_ns_per_packet"));
}

TEST(BenchTest, LeadingZerosDoNotMakeANumberOctal) {
  json report = Report("messages --size 0100 --count 010");
  EXPECT_EQ(report["size"], 100);
  EXPECT_EQ(report["metrics"]["messages"], 10);
}

TEST(BenchTest, CountsRepeatAndDoNotDependOnVerify) {
  json plain = Report("stream --size 300KB --count 20")["metrics"];
  json verified = Report("stream --size 300000 --count 20 --verify")["metrics"];
  for (const char* count : {"packets", "data_packets", "turns"}) {
    EXPECT_EQ(plain[count], verified[count]) << count;
  }
}

TEST(BenchTest, EveryPlacementCarriesRightBytesOfAnySize) {
  for (const std::string placement : {"auto", "reverse", "scatter", "copy"}) {
    const std::string flags = "stream --verify --count 9 --paths 3 --placement " + placement;
    for (const char* size : {" --size 0", " --size 1", " --size 4097"}) {
      EXPECT_EQ(Report(flags + size)["metrics"]["messages"], 9);
    }
    json metrics = Report(flags + " --size 500001 --depth 2")["metrics"];
    EXPECT_EQ(metrics["chunks_copied"] > metrics["chunks_in_place"], placement == "copy");
  }
}

TEST(BenchTest, TheSummarySaysThatNoNicWasMeasured) {
  EXPECT_THAT(Bench("messages --count 10").out,
              AllOf(HasSubstr("in-memory"), HasSubstr("no measurement of a NIC")));
}

TEST(BenchTest, HelpHasExamplesAndVersionHasTheName) {
  EXPECT_THAT(Bench("--help").out, HasSubstr("Examples:"));
  EXPECT_THAT(Bench("stream --help").out, AllOf(HasSubstr("--verify"), HasSubstr("Examples:")));
  EXPECT_THAT(Bench("--version").out, HasSubstr("mprud-bench "));
}

TEST(BenchTest, BadUsageExitsWith2AndNamesTheMistake) {
  for (const auto& [arguments, named] : std::initializer_list<std::pair<const char*, const char*>>{
           {"", "stream, messages, cores or sealed"},
           {"streem", "streem"},
           {"stream --count 0", "--count"},
           {"stream --count -1", "--count"},
           {"stream --count ''", "--count"},
           {"stream --size -1", "--size"},
           {"stream --size ''", "--size"},
           {"stream --size big", "--size"},
           {"stream --size 1TiB", "--size"},
           {"stream --paths 65", "--paths"},
           {"stream --depth 0", "--depth"},
           {"stream --placement sideways", "sideways"},
           {"messages --peers", "--peers"},
           {"messages --peers 0 --json", "--peers"}}) {
    const Ending ending = Bench(arguments);
    EXPECT_EQ(ending.code, 2) << arguments;
    EXPECT_EQ(ending.out, "") << arguments;
    EXPECT_THAT(ending.err, HasSubstr(named)) << arguments;
  }
}

}  // namespace
}  // namespace mprud::bench
