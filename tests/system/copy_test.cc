// `mprud copy` as a user meets it: what arrives, and what is left when it does not.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <string>
#include <thread>

#include "tests/system/copy_fixture.h"

namespace mprud::tool {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class StalledCopyTest : public CopyTest {
 protected:
  // Returns once blocks have arrived. The input is a pipe that then stays open and silent.
  void StartStalledCopy(const std::string& flags = "") {
    WriteFile("out", "old");
    ASSERT_EQ(mkfifo("pipe", 0600), 0);
    StartServer(std::string(kListen) + " --prometheus counters");
    StartClient("copy pipe -e " + flags);
    feeder_ = std::make_unique<Process>(
        "exec 3>pipe; head -c 20000000 /dev/zero >&3; echo fed; exec sleep 600");
    Await([this] { return !feeder_->out().empty(); });
  }

  static void ExpectUntouched() {
    EXPECT_EQ(ReadFile("out"), "old");
    EXPECT_THAT(Listing(), ElementsAre("counters", "out", "pipe"));
  }

  // Returns once the sides have met. Nobody reads the output, so the receiver's writes hang.
  void StartCopyToStalledDisk(const std::string& flags = "") {
    ASSERT_EQ(mkfifo("out", 0600), 0);
    StartServer(std::string(kListen) + " --prometheus counters");
    StartClient("copy in -e " + flags);
    Await([] { return ReadFile("counters").find("mprud_path_up") != std::string::npos; });
  }

  // However slow the machine, the stall is made to outweigh the rest. It returns how long that was.
  std::chrono::microseconds Stall() const {
    Await([] { return ReadFile("counters").find("mprud_path_up") != std::string::npos; });
    const auto time = std::chrono::seconds(1) + 4 * (std::chrono::steady_clock::now() - began_);
    std::this_thread::sleep_for(time);
    return std::chrono::duration_cast<std::chrono::microseconds>(time);
  }

  void ExpectLimit(const std::string& main, const std::string& words,
                   std::chrono::microseconds stall) {
    const Endings endings = Wait();
    ExpectPassed(endings);
    const nlohmann::json report = endings.client.report();
    EXPECT_EQ(report["limit"], endings.server.report()["limit"]);
    EXPECT_EQ(report["limit"]["main"], main) << report["limit"];
    EXPECT_THAT(report["limit"]["why"], HasSubstr(words));
    EXPECT_GT(report["limit"]["times_us"][main], stall.count() / 2);
    EXPECT_GT(report["metrics"]["duration_us"], stall.count() / 2);
  }

  std::unique_ptr<Process> feeder_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

TEST_F(CopyTest, WithStandardErrorClosedNoMessageEndsUpInTheOutput) {
  WriteFile("in", RandomBytes(100'000));
  // A first server finds a free port, which the second cannot tell.
  StartServer(kListen);
  const std::string said = server_->err();
  const std::string port = std::to_string(std::stoi(said.substr(said.find(" port ") + 6)));
  server_->Signal(SIGINT);
  server_->Wait();
  const auto server = Start(std::string(kListen) + " -d udp --bind 127.0.0.1 -p " + port + " 2>&-");
  EXPECT_EQ(Mprud("copy in 127.0.0.1 -d udp -p " + port).code, 0);
  EXPECT_EQ(server->Wait().code, 0);
  EXPECT_TRUE(ReadFile("out") == ReadFile("in"));
}

TEST_F(CopyTest, EverySizeArrivesWholeAndBothSidesReportTheSame) {
  // 1016 is the size of a note, and with this MTU a block is 1 MiB.
  for (const size_t size : {0, 1, 1016, 1 << 20, (1 << 20) + 1016, 20'000'003}) {
    SCOPED_TRACE(size);
    WriteFile("in", RandomBytes(size));
    const Endings endings = RunPair("copy --listen --output out --json", "copy in -m 4128 --json");
    ExpectPassed(endings);
    EXPECT_TRUE(ReadFile("in") == ReadFile("out"));
    EXPECT_THAT(Listing(), ElementsAre("in", "out"));
    nlohmann::json report = endings.client.report();
    EXPECT_EQ(report["metrics"], endings.server.report()["metrics"]);
    EXPECT_EQ(report["xxh128"], endings.server.report()["xxh128"]);
    EXPECT_EQ(report["metrics"]["bytes_delivered"], size);
    EXPECT_EQ(report["metrics"]["messages_delivered"], (size + (1 << 20) - 1) >> 20);
    if (size == 0) {
      EXPECT_EQ(report["xxh128"], "99aa06d3014798d86001c324468d497f");  // xxHash's own figure.
    }
  }
}

TEST_F(CopyTest, APipeOfUnknownLengthArrives) {
  WriteFile("in", RandomBytes(3'000'000));
  StartServer(kListen);
  StartClient("copy - < <(cat in)");
  ExpectPassed(Wait());
  EXPECT_TRUE(ReadFile("in") == ReadFile("out"));
}

TEST_F(CopyTest, AFilePastFourGibibytesGoesInBoundedMemory) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer's own memory would count";
#endif
  constexpr uint64_t kBytes = (uint64_t{1} << 32) + 12345;
  WriteFile("in", "start");
  fs::resize_file("in", kBytes);
  const Endings endings = RunPair("copy --listen --output /dev/null -e", "copy in -e --json");
  ExpectPassed(endings);
  EXPECT_EQ(endings.client.report()["metrics"]["bytes_delivered"], kBytes);
  EXPECT_LT(endings.client.most_memory_bytes, kBytes / 8);
  EXPECT_LT(endings.server.most_memory_bytes, kBytes / 8);
  EXPECT_TRUE(fs::is_character_file("/dev/null"));
}

TEST_F(CopyTest, AFileCopiedOntoItselfKeepsItsBytesAndPermissions) {
  WriteFile("out", RandomBytes(3'000'000));
  fs::permissions("out", fs::perms{0750});
  ExpectPassed(RunPair(kListen, "copy out"));
  EXPECT_TRUE(ReadFile("out") == RandomBytes(3'000'000));
  EXPECT_EQ(fs::status("out").permissions(), fs::perms{0750});
}

TEST_F(StalledCopyTest, ADiskSlowerThanThePeerTimeoutIsNoDeadPeer) {
  WriteFile("in", RandomBytes(40'000'000));
  StartCopyToStalledDisk("--peer-timeout 2s");
  std::this_thread::sleep_for(std::chrono::seconds(3));
  EXPECT_TRUE(ReadFile("out") == ReadFile("in"));
  ExpectPassed(Wait());
  EXPECT_TRUE(fs::is_fifo("out"));
}

TEST_F(StalledCopyTest, ASourceThatBeginsLateIsNamedAndTimed) {
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  StartServer("copy --listen --output /dev/null --json --prometheus counters");
  StartClient("copy pipe --json");
  const std::chrono::microseconds stall = Stall();
  WriteFile("pipe", RandomBytes(500'000));
  ExpectLimit("sender", "waited for the source", stall);
}

TEST_F(StalledCopyTest, AnOutputThatStallsAfterAllHasArrivedIsNamedAndTimed) {
  WriteFile("in", RandomBytes(500'000));
  ASSERT_EQ(mkfifo("out", 0600), 0);
  StartServer(std::string(kListen) + " --json --prometheus counters");
  StartClient("copy in --json");
  const std::chrono::microseconds stall = Stall();
  EXPECT_TRUE(ReadFile("out") == ReadFile("in"));
  ExpectLimit("receiver", "waited for the output", stall);
}

TEST_F(StalledCopyTest, AnInputThatShrinksFailsOnBothSides) {
  WriteFile("in", "");
  fs::resize_file("in", 100'000'000);
  StartCopyToStalledDisk();
  fs::resize_file("in", 50'000'000);
  const Process reader("exec cat out >/dev/null");
  ExpectFailed(Wait(), "'in' changed while it was read");
}

TEST_F(CopyTest, AFullDiskFailsOnBothSides) {
  WriteFile("in", RandomBytes(3'000'000));
  const Endings endings = RunPair("copy --listen --output /dev/full", "copy in --json");
  ExpectFailed(endings, "No space left on device");
  EXPECT_EQ(endings.client.report()["passed"], false);
  EXPECT_THAT(endings.client.report()["error"], HasSubstr("No space left on device"));
}

TEST_F(CopyTest, AWriteThatFailsHalfWayLeavesTheOldFile) {
  WriteFile("in", RandomBytes(3'000'000));
  WriteFile("out", "old");
  StartServer(kListen, "ulimit -f 1500;");
  StartClient("copy in");
  ExpectFailed(Wait(), "File too large");
  EXPECT_EQ(ReadFile("out"), "old");
  EXPECT_THAT(Listing(), ElementsAre("in", "out"));
}

TEST_F(StalledCopyTest, CtrlCOnTheSenderFailsOnBothSides) {
  StartStalledCopy();
  client_->Signal(SIGINT);
  ExpectFailed(Wait(), "interrupted");
  ExpectUntouched();
  EXPECT_THAT(ReadFile("counters"), HasSubstr("mprud_failed{command=\"copy\"} 1\n"));
}

TEST_F(StalledCopyTest, CtrlCOnTheReceiverFailsOnBothSides) {
  StartStalledCopy();
  server_->Signal(SIGINT);
  ExpectFailed(Wait(), "interrupted");
  ExpectUntouched();
}

TEST_F(StalledCopyTest, BothEndsGoOnAfterAPauseLongerThanThePeerTimeout) {
  WriteFile("in", RandomBytes(20'000'000));
  StartCopyToStalledDisk("--peer-timeout 2s");
  SuspendBoth(std::chrono::seconds(3));
  EXPECT_TRUE(ReadFile("out") == ReadFile("in"));
  ExpectPassed(Wait());
}

TEST_F(StalledCopyTest, ByDefaultAReceiverMayBeStoppedForSeconds) {
  WriteFile("in", RandomBytes(20'000'000));
  StartCopyToStalledDisk();
  server_->Signal(SIGSTOP);
  sleep(7);
  server_->Signal(SIGCONT);
  ASSERT_EQ(client_->err(), "");
  EXPECT_TRUE(ReadFile("out") == ReadFile("in"));
  const Endings endings = Wait();
  ExpectPassed(endings);
  EXPECT_THAT(endings.client.out, HasSubstr("it waited for the output to be written"));
}

TEST_F(StalledCopyTest, ASilentSenderFailsTheReceiver) {
  StartStalledCopy("--peer-timeout 2s");
  client_->Signal(SIGSTOP);
  const Ending server = server_->Wait();
  EXPECT_EQ(server.code, 1);
  EXPECT_THAT(server.err, HasSubstr("was silent for 2s"));
  ExpectUntouched();
}

TEST_F(StalledCopyTest, ADeadSenderFailsTheReceiverWithoutTheTimeout) {
  StartStalledCopy("--peer-timeout 3600s");
  client_->Signal(SIGKILL);
  const Ending server = server_->Wait();
  EXPECT_EQ(server.code, 1);
  EXPECT_THAT(server.err, HasSubstr("it has ended"));
  ExpectUntouched();
}

TEST_F(StalledCopyTest, ADeadReceiverFailsTheSenderAndLeavesTheOldFile) {
  StartStalledCopy("--peer-timeout 3600s");
  server_->Signal(SIGKILL);
  const Ending client = client_->Wait();
  EXPECT_EQ(client.code, 1);
  EXPECT_THAT(client.err, HasSubstr("it has ended"));
  EXPECT_EQ(ReadFile("out"), "old");
}

TEST_F(CopyTest, BadFilesAreRefusedBeforeAnyTraffic) {
  WriteFile("in", "data");
  for (const auto& [arguments, cause] : {
           std::pair{"--listen --output in/", "Not a directory"},
           {"--listen --output missing/out", "No such file"},
           {"--listen --output /proc/out", "cannot write '/proc/out'"},
           {"--listen --output /dev/stdout", "standard output"},
           {"--listen --output in --prometheus ./in", "the file to copy"},
           {"--listen", "--output FILE"},
           {"in", "FILE HOST"},
           {"missing 127.0.0.1", "cannot read 'missing'"},
           {"in 127.0.0.1 --stay", "for the listener"},
       }) {
    const Ending ending = Mprud(std::string("copy -d udp --bind 127.0.0.1 --json ") + arguments);
    EXPECT_EQ(ending.code, 2) << arguments;
    EXPECT_THAT(ending.report()["error"], HasSubstr(cause));
    EXPECT_THAT(ending.err, Not(HasSubstr("listening")));
  }
  EXPECT_EQ(ReadFile("in"), "data");
}

}  // namespace
}  // namespace mprud::tool
