// mprud-sim as a user meets it: flags, exit codes, the two output streams, and files.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "core/base/random.h"

namespace mprud::sim {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kScenario = R"(
fabric: {routing: pinned}
workload:
  - {from: h0, to: h1, size: [64KiB, 0, 1001], count: 60, depth: 4}
faults:
  - {kind: loss, link: "leaf0-spine*", probability: 2%}
  - {kind: down, link: leaf0-spine0, at: 50us}
)";

std::string RandomBytes(size_t length) {
  Random random(length);
  std::string bytes(length, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random.Next());
  return bytes;
}

class ProgramTest : public ::testing::Test {
 protected:
  struct Ending {
    int code;
    std::string out;
    std::string err;
  };

  ProgramTest() {
    fs::create_directories(folder_);
    Write("s.yaml", kScenario);
  }
  ~ProgramTest() override { fs::remove_all(folder_); }

  void Write(const std::string& name, const std::string& bytes) {
    std::ofstream(folder_ / name, std::ios::binary) << bytes;
  }

  std::string Read(const std::string& name) {
    std::ifstream file(folder_ / name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  // As `bazel run` starts it: somewhere else, with the caller's folder in the environment.
  Ending Sim(const std::string& arguments) {
    const std::string folder = "'" + folder_.string() + "'";
    const int status = std::system(("BUILD_WORKING_DIRECTORY=" + folder + " tools/mprud-sim " +
                                    arguments + " >" + folder + "/out 2>" + folder + "/err")
                                       .c_str());
    return {WEXITSTATUS(status), Read("out"), Read("err")};
  }

  void ExpectRefused(const std::string& arguments, const std::string& cause) {
    const Ending ending = Sim(arguments);
    EXPECT_EQ(ending.code, 2) << arguments;
    EXPECT_EQ(ending.out, "") << arguments;
    EXPECT_THAT(ending.err, HasSubstr(cause)) << arguments;
  }

  std::set<std::string> Files() {
    std::set<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder_)) names.insert(entry.path().filename());
    return names;
  }

  fs::path folder_ = fs::path(::testing::TempDir()) / "caller";
};

TEST_F(ProgramTest, HelpHasExamplesAndVersionHasTheNumber) {
  for (const std::string command : {"", "run", "compare", "sweep", "search", "draw"}) {
    const Ending help = Sim(command + " --help");
    EXPECT_EQ(help.code, 0);
    EXPECT_THAT(help.out, HasSubstr("Examples:\n  mprud-sim " + command));
  }
  EXPECT_EQ(Sim("--version").out, "mprud-sim 0.1.0\n");
}

TEST_F(ProgramTest, BadUsageExitsTwoAndSaysWhy) {
  ExpectRefused("", "name a command");
  ExpectRefused("walk", "walk");
  ExpectRefused("run", "SCENARIO");
  ExpectRefused("run s.yaml --sed 1", "--sed");
  ExpectRefused("run s.yaml --seed -1", "--seed");
  ExpectRefused("run s.yaml --seed 18446744073709551616", "--seed");
  ExpectRefused("compare", "SCENARIO");
  ExpectRefused("compare none.yaml", "none.yaml");
  ExpectRefused("compare s.yaml --seed x", "--seed");
  ExpectRefused("search --seeds 9..1", "write 1..9");
  ExpectRefused("search --seeds 1-9", "write it like 1..5000");
  ExpectRefused("search --seeds 1..2 --out s.yaml", "cannot write to the folder 's.yaml'");
}

TEST_F(ProgramTest, ABadScenarioExitsTwoWithFileAndLine) {
  Write("bad.yaml", "workload: [{size: 1}]\nfabric: {spynes: 4}\n");
  ExpectRefused("run bad.yaml", "bad.yaml:2");
  ExpectRefused("run none.yaml", "none.yaml");
  ExpectRefused("run s.yaml --set transport.paths=65", "transport.paths=65");
  EXPECT_THAT(json::parse(Sim("run bad.yaml --json").out).at("error"), HasSubstr("spines"));
}

TEST_F(ProgramTest, TheSummaryIsLabelledSimulatedAndStandardErrorStaysQuiet) {
  const Ending ending = Sim("run s.yaml");
  EXPECT_EQ(ending.code, 0);
  EXPECT_THAT(ending.out,
              AllOf(HasSubstr("s: PASSED (simulated"), HasSubstr("Gb/s"), HasSubstr("in place"),
                    HasSubstr("link down: leaf0-spine0"), HasSubstr("leaves path 0")));
  EXPECT_EQ(ending.err, "");
}

TEST_F(ProgramTest, TheJsonIsOneObjectWithTheAgreedKeys) {
  const json report = json::parse(Sim("run --set transport.placement=copy s.yaml --json").out);
  EXPECT_EQ(report.at("version"), 1);
  EXPECT_EQ(report.at("simulated"), true);
  EXPECT_EQ(report.at("passed"), true);
  EXPECT_EQ(report.at("failures"), json::array());
  EXPECT_EQ(report.at("metrics").at("messages_delivered"), 60);
  EXPECT_EQ(report.at("metrics").at("in_place_percent"), 0);
  EXPECT_EQ(report.at("metrics").at("reuse_us"), nullptr);
  EXPECT_GT(report.at("links").at("leaf0-spine0").at("drops"), 0);
  EXPECT_GE(report.at("links").at("leaf1-h1").at("payload_bytes"), 20 * (65536 + 1001));
  EXPECT_EQ(report.at("links").at("h1-leaf1").at("payload_bytes"), 0);
}

TEST_F(ProgramTest, TheSameSeedGivesTheSameBytesAndAnotherSeedAnotherDigest) {
  const std::string first = Sim("run s.yaml --json --seed 4294967297").out;
  EXPECT_EQ(Sim("run s.yaml --json --seed 4294967297").out, first);
  EXPECT_NE(json::parse(Sim("run s.yaml --json --seed 1").out).at("digest"),
            json::parse(first).at("digest"));
}

TEST_F(ProgramTest, CompareHoldsTheReportThatRunGivesForEachTransport) {
  const std::string flags = " s.yaml --json --seed 7 --set fabric.pfc=true";
  const json all = json::parse(Sim("compare" + flags).out);
  EXPECT_EQ(all.at("version"), 1);
  EXPECT_EQ(all.at("simulated"), true);
  const std::string run = "run" + flags + " --set transport.kind=";
  for (const std::string kind : {"mprud", "rc", "rc-multi", "rc-modern"}) {
    EXPECT_EQ(all.at(kind).at("transport"), kind);
    EXPECT_EQ(all.at(kind), json::parse(Sim(run + kind).out));
  }
}

TEST_F(ProgramTest, CompareExitsWithTheVerdictOnMprudAlone) {
  const Ending ending = Sim("compare s.yaml");
  EXPECT_EQ(ending.code, 0);
  EXPECT_THAT(ending.out, AllOf(HasSubstr("s: PASSED (simulated"),
                                ContainsRegex("mprud +rc +rc-multi +rc-modern\n"),
                                ContainsRegex("messages failed +0( +[1-9][0-9]*){3}\n")));
  EXPECT_EQ(Sim("compare s.yaml --set expect.messages_delivered=61").code, 1);
}

TEST_F(ProgramTest, AMissedExpectationExitsOne) {
  const Ending ending = Sim("run s.yaml --set expect.messages_delivered=61");
  EXPECT_EQ(ending.code, 1);
  EXPECT_THAT(ending.out, HasSubstr("messages_delivered is 60, expected 61"));
}

TEST_F(ProgramTest, ALinkThatLosesEverythingForEverEndsTheRunAndListsTheFlows) {
  Write("lost.yaml", R"(
fabric: {hosts_per_leaf: 2}
workload: [{from: h0, to: h1, size: 1000}, {from: h0, to: h2, size: 1MiB, count: 3}]
faults: [{kind: loss, link: leaf1-h2, probability: 100%}]
)");
  for (const std::string limit : {"10ms", "10s"}) {  // Before and after peer_timeout.
    const Ending ending = Sim("run lost.yaml --json --set limit=" + limit);
    EXPECT_EQ(ending.code, 1);
    EXPECT_THAT(json::parse(ending.out).at("failures").get<std::vector<std::string>>(),
                ElementsAre(AllOf(HasSubstr("flow 1 (h0 to h2)"), HasSubstr("unfinished"))));
  }
}

TEST_F(ProgramTest, AFileOfAnyLengthArrivesIdentical) {
  for (const size_t length : {0, 1, 65'536, 65'537, 66'537, 1'000'003}) {
    Write("in", RandomBytes(length));
    const Ending ending = Sim("run s.yaml --input in --output copy --json");
    EXPECT_EQ(ending.code, 0) << length;
    EXPECT_EQ(json::parse(ending.out).at("metrics").at("bytes_delivered"), length);
    EXPECT_TRUE(Files().contains("copy") && Read("copy") == Read("in")) << length;
  }
}

TEST_F(ProgramTest, AnIncompleteCopyLeavesTheOutputAsItWas) {
  Write("in", RandomBytes(1'000'000));
  Write("copy", "precious");
  const Ending ending = Sim("run s.yaml --input in --output copy --set limit=100us");
  EXPECT_EQ(ending.code, 1);
  EXPECT_THAT(ending.out, HasSubstr("'copy' was left as it was"));
  EXPECT_EQ(Read("copy"), "precious");
  EXPECT_THAT(Files(), ElementsAre("copy", "err", "in", "out", "s.yaml"));
}

TEST_F(ProgramTest, AFullDiskFailsTheRun) {
  Write("in", "bytes");
  const Ending ending = Sim("run s.yaml --input in --output /dev/full");
  EXPECT_EQ(ending.code, 1);
  EXPECT_THAT(ending.out, HasSubstr("No space left"));
}

TEST_F(ProgramTest, BadFilesAreRefusedBeforeAnyIsTouched) {
  Write("in", "precious");
  fs::create_symlink("in", folder_ / "link");
  ExpectRefused("run s.yaml --output copy", "--output needs --input");
  ExpectRefused("run s.yaml --input none --output copy", "cannot read the input 'none'");
  ExpectRefused("run s.yaml --input . --output copy", "is a folder");
  ExpectRefused("run s.yaml --input in --output link", "are one file");
  ExpectRefused("run s.yaml --input in --output none/copy", "cannot write the output 'none/copy'");
  ExpectRefused("run s.yaml --input in --output .", "cannot write the output '.'");
  ExpectRefused("run s.yaml --input in --pcap ./in", "would overwrite 'in'");
  ExpectRefused("run s.yaml --input in --output copy --pcap none/x.pcap", "none/x.pcap");
  ExpectRefused("run s.yaml --input in --set workload.0.size=0", "size 0 cannot carry");
  EXPECT_EQ(Read("in"), "precious");
  EXPECT_THAT(Files(), ElementsAre("err", "in", "link", "out", "s.yaml"));
}

TEST_F(ProgramTest, ACaptureHoldsThePayloadAndChangesNothing) {
  Write("in", RandomBytes(500));
  EXPECT_EQ(Sim("run s.yaml --input in --json --pcap h1.pcap").out,
            Sim("run s.yaml --input in --json").out);
  const std::string capture = Read("h1.pcap");
  EXPECT_EQ(capture.substr(0, 4), "\x4d\x3c\xb2\xa1");  // The magic number for nanoseconds.
  EXPECT_NE(capture.find(Read("in")), std::string::npos);
}

TEST_F(ProgramTest, SearchCountsItsRunsAndADrawnScenarioCanBeRun) {
  const Ending ending = Sim("search --seeds 18446744073709551613..18446744073709551615 --json");
  EXPECT_EQ(ending.code, 0);
  EXPECT_EQ(json::parse(ending.out).at("runs"), 3);
  EXPECT_EQ(json::parse(ending.out).at("failures"), json::array());

  Write("drawn.yaml", Sim("draw 18446744073709551615").out);
  EXPECT_THAT(Sim("run drawn.yaml").out, HasSubstr("PASSED (simulated, seed 18446744073709551615"));
}

TEST_F(ProgramTest, ASweepGivesWhatEachRunWouldInEveryForm) {
  const std::string sweep =
      "sweep s.yaml --vary 'workload.0.size=1KB,[1, 2]' --vary transport.kind=mprud,rc-modern";
  const Ending ending = Sim(sweep + " --json --csv t.csv --html t.html --jobs 3");
  EXPECT_EQ(ending.code, 0);
  const json runs = json::parse(ending.out).at("runs");
  ASSERT_EQ(runs.size(), 4);
  EXPECT_EQ(runs[2].at("values"),
            json({{"workload.0.size", "[1, 2]"}, {"transport.kind", "mprud"}}));
  EXPECT_EQ(runs[2].at("metrics"),
            json::parse(Sim("run s.yaml --set 'workload.0.size=[1, 2]' --json").out).at("metrics"));
  EXPECT_THAT(Read("t.csv"),
              AllOf(HasSubstr("workload.0.size,transport.kind,passed,messages_posted,"),
                    HasSubstr("\n\"[1, 2]\",mprud,true,60,60,0,90,")));
  EXPECT_THAT(Read("t.html"), HasSubstr("rc-modern"));
  EXPECT_THAT(Sim(sweep + " --metric bytes_delivered --jobs 1").out,
              ContainsRegex("bytes_delivered\n  1KB +mprud +60000\n"));
}

TEST_F(ProgramTest, ASweepIsRefusedWholeAndFailsWithAnyOfItsRuns) {
  ExpectRefused("sweep s.yaml --vary seed", "lacks its key or a value");
  ExpectRefused("sweep s.yaml --vary workload.0.size=1,000,64,000", "'000' looks like part of");
  ExpectRefused("sweep s.yaml --vary seed=1 --vary seed=2", "twice");
  ExpectRefused("sweep s.yaml --vary seed=1,2 --seed 7", "would replace 'seed=7'");
  ExpectRefused("sweep s.yaml --vary workload.0.size=1 --set 'workload[0].Size=2'",
                "would replace");
  ExpectRefused("sweep s.yaml --vary 'fabric={}' --set fabric.mtu=256", "would replace");
  ExpectRefused("sweep s.yaml --vary fabric.mtu=256 --vary 'fabric={}'", "twice");
  EXPECT_EQ(Sim("sweep s.yaml --set 'workload.0={}' --vary workload.0.size=1").code, 0);
  ExpectRefused("sweep s.yaml --vary fabric.mtu=256,300 --csv t.csv", "fabric.mtu=300");
  ExpectRefused("sweep s.yaml --vary seed=1 --metric goodput", "goodput_gbps");
  ExpectRefused("sweep s.yaml --vary seed=1 --csv s.yaml", "would overwrite");
  EXPECT_FALSE(Files().contains("t.csv"));
  const Ending ending = Sim("sweep s.yaml --vary expect.messages_delivered=60,61");
  EXPECT_EQ(ending.code, 1);
  EXPECT_THAT(ending.out, HasSubstr("61: messages_delivered is 60"));
}

TEST_F(ProgramTest, OwnGroundGivesBaselinesPfcAndGoBackNItsOrder) {
  EXPECT_THAT(Sim("compare s.yaml --own-ground --set fabric.routing=spray --set faults=[]").out,
              AllOf(ContainsRegex("routing +spray +ecmp +ecmp +spray\n"),
                    ContainsRegex("PFC +off +on +on +on\n")));
}

TEST_F(ProgramTest, OwnGroundGivesAReductionInTheSwitchesPfc) {
  Write("r.yaml", R"(
fabric: {leaves: 2, hosts_per_leaf: 4, spines: 2, link_rate: 10G, buffer: 100KB}
workload: [{collective: all-reduce, algorithm: switch, size: 512KiB}])");
  EXPECT_THAT(Sim("run r.yaml").out, HasSubstr("met a full buffer"));
  for (const std::string command : {"run", "compare", "sweep --vary seed=1"}) {
    EXPECT_EQ(Sim(command + " r.yaml --own-ground").code, 0) << command;
  }
}

}  // namespace
}  // namespace mprud::sim
