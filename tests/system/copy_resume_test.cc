// `mprud copy` after a side was killed, and a listener that stays.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include "tests/system/copy_fixture.h"

namespace mprud::tool {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The parameter says whether the large file goes in its folder, or alone.
class ResumeTest : public CopyTest, public ::testing::WithParamInterface<bool> {
 protected:
  static constexpr int64_t kData = 6'000'000;

  // Checksumming the hole keeps the copy from ending before it is killed.
  ResumeTest() {
    Shell("mkdir in out && echo first >in/a && echo last >in/z");
    WriteFile("in/large", RandomBytes(kData));
    std::filesystem::resize_file("in/large", int64_t{1} << 40);
  }

  void StartCopy() {
    StartServer(std::string(kListen) + " --json");
    StartClient(GetParam() ? "copy in --json" : "copy in/large --json");
  }

  static std::string Draft() {
    for (const auto& entry : std::filesystem::directory_iterator("out")) {
      if (entry.path().string().starts_with("out/.mprud-resume-")) return entry.path();
    }
    return "";
  }

  // It leaves a draft of two thirds of the data, and a source without the hole.
  void BreakOff(std::unique_ptr<Process>& side, int signal) {
    StartCopy();
    Await([] { return !Draft().empty() && std::filesystem::file_size(Draft()) >= kData; });
    side->Signal(signal);
    const Endings endings = Wait();
    EXPECT_NE(endings.server.code, 0);
    EXPECT_NE(endings.client.code, 0);
    EXPECT_FALSE(std::filesystem::exists("out/large"));
    std::filesystem::resize_file("in/large", kData);
    std::filesystem::resize_file(Draft(), kData / 3 * 2);
  }

  // Returns how many of the large file's bytes did not have to cross.
  int64_t Finish() {
    StartCopy();
    const Endings endings = Wait();
    ExpectPassed(endings);
    EXPECT_EQ(Draft(), "");
    nlohmann::json report = endings.client.report();
    EXPECT_EQ(report["bytes_resumed"], endings.server.report()["bytes_resumed"]);
    if (GetParam()) {
      EXPECT_EQ(Describe("out"), Describe("in"));
    } else {
      EXPECT_TRUE(ReadFile("in/large") == ReadFile("out/large"));
      EXPECT_EQ(Shell("stat -c %a in/large"), Shell("stat -c %a out/large"));
    }
    const int64_t small = GetParam() ? ReadFile("in/z").size() : 0;
    return kData + small - report["metrics"]["bytes_delivered"].get<int64_t>();
  }

  static void Spoil(const std::string& name, int64_t place) {
    const auto time = std::filesystem::last_write_time(name);
    std::fstream(name).seekp(place) << "other bytes";
    std::filesystem::last_write_time(name, time);
  }
};

TEST_P(ResumeTest, AKilledSenderGoesOnWhereItWas) {
  BreakOff(client_, SIGKILL);
  EXPECT_EQ(Finish(), 4'000'000);
}

TEST_P(ResumeTest, AKilledReceiversDraftCountsOnlyUpToADamage) {
  BreakOff(server_, SIGKILL);
  Spoil(Draft(), 3'000'001);
  EXPECT_EQ(Finish(), 3'000'000);
}

TEST_P(ResumeTest, AnInterruptedSendersFileCountsOnlyUpToAChange) {
  BreakOff(client_, SIGINT);
  Spoil("in/large", 1'100'000);
  EXPECT_EQ(Finish(), 1'000'000);
}

TEST_P(ResumeTest, ADraftWithAnotherNameIsNeitherUsedNorWritten) {
  BreakOff(server_, SIGTERM);
  std::filesystem::create_hard_link(Draft(), "outside");
  EXPECT_EQ(Finish(), 0);
  EXPECT_EQ(std::filesystem::file_size("outside"), 4'000'000);
}

INSTANTIATE_TEST_SUITE_P(AloneAndInAFolder, ResumeTest, ::testing::Bool());

TEST_F(CopyTest, AListenerThatStaysKeepsTheAttributesOfItsFolder) {
  Shell("mkdir -m 750 in out && mkdir -m 711 in/inner && touch -d 2001-01-01 in");
  StartServer(std::string(kListen) + " --stay");
  for (const std::string mode : {"555", "777"}) {
    Shell("chmod " + mode + " in");
    EXPECT_EQ(Mprud("copy in 127.0.0.1 -d udp -p " + port_).code, 0);
    EXPECT_EQ(Shell("stat -c %a out out/inner"), "750\n711\n");
    EXPECT_NE(Shell("stat -c %Y out"), Shell("stat -c %Y in"));
  }
}

TEST_F(CopyTest, AListenerThatStaysOutlivesBadSendersAndHasOthersWait) {
  Shell("mkdir -p in/folder out && echo text | tee in/folder/file one && truncate -s 1T long");
  StartServer(std::string(kListen) + " --stay --json");
  const auto send = [this](const std::string& source, const std::string& before = "") {
    return Start("copy " + source + " 127.0.0.1 -d udp -p " + port_, before);
  };
  EXPECT_EQ(send("one", "MPRUD_KEY=another")->Wait().code, 1);
  EXPECT_EQ(send("- <one")->Wait().code, 1);
  Shell("echo stranger >/dev/tcp/127.0.0.1/" + port_);

  const auto doomed = send("long");
  Await([] { return !Shell("find out -type f -size +0").empty(); });
  const auto folder = send("in");
  const auto file = send("one");
  for (const Process* waiting : {folder.get(), file.get()}) {
    Await([waiting] { return waiting->err().find("busy") != std::string::npos; });
  }
  doomed->Signal(SIGKILL);
  EXPECT_EQ(folder->Wait().code, 0);
  EXPECT_EQ(file->Wait().code, 0);
  EXPECT_EQ(Shell("cat out/folder/file out/one"), "text\ntext\n");

  server_->Signal(SIGINT);
  const Ending listener = server_->Wait();
  EXPECT_EQ(listener.code, 0);
  EXPECT_THAT(listener.err, HasSubstr("copy again to resume"));
  std::vector<bool> passed;
  std::istringstream lines(listener.out);
  for (std::string line; std::getline(lines, line);) {
    passed.push_back(nlohmann::json::parse(line)["passed"]);
  }
  EXPECT_THAT(passed, ElementsAre(false, true, true));
}

}  // namespace
}  // namespace mprud::tool
