// What `mprud copy` keeps of a file beside its bytes, and what it does if the file changes.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "tests/system/copy_fixture.h"

namespace mprud::tool {
namespace {

using ::testing::ElementsAre;

constexpr int kNoFile = -1;

struct stat StatusOf(const char* name) {
  struct stat status {};
  EXPECT_EQ(stat(name, &status), 0);
  return status;
}

TEST_F(CopyTest, ACopyIsNeverMoreOpenThanItsSourceOrWhatItReplaces) {
  struct Row {
    int source, umask, old, result;
  };
  for (const Row& row : std::vector<Row>{{0600, 022, kNoFile, 0600},
                                         {0400, 0, kNoFile, 0400},
                                         {06755, 022, kNoFile, 0755},
                                         {0664, 027, kNoFile, 0640},
                                         {0600, 022, 0666, 0600},
                                         {0640, 022, 0664, 0660},
                                         {0644, 022, 0600, 0600},
                                         {0644, 077, 0775, 0775}}) {
    std::filesystem::remove("in");
    std::filesystem::remove("out");
    WriteFile("in", "new");
    ASSERT_EQ(chmod("in", row.source), 0);
    if (row.old != kNoFile) WriteFile("out", "old");
    chmod("out", row.old);
    StartServer(kListen, "umask $(printf %o " + std::to_string(row.umask) + ");");
    StartClient("copy in -e");
    ExpectPassed(Wait());
    EXPECT_EQ(StatusOf("out").st_mode & 07777, row.result) << std::oct << row.source;
  }
}

TEST_F(CopyTest, WhatComesThroughAPipeIsAPlainNewFile) {
  StartServer(kListen, "umask 022;");
  StartClient("copy - < <(echo new)");
  ExpectPassed(Wait());
  EXPECT_EQ(StatusOf("out").st_mode & 07777, 0644);
}

TEST_F(CopyTest, HolesStayHolesAndLongOnesAreNotSent) {
  constexpr int64_t kPage = 4096;
  std::vector<int64_t> every_other;
  std::vector<int64_t> far_apart;
  for (int64_t page = 0; page < 600; page += 2) every_other.push_back(page * kPage);
  for (int64_t page = 20; page < 4000; page += 20) far_apart.push_back(page * kPage + 7);
  for (const auto& [size, places] : std::vector<std::pair<int64_t, std::vector<int64_t>>>{
           {5'000'001, {}},
           {9'000'000, {0, 3'000'000, 9'000'000 - kPage}},
           {600 * kPage, every_other},
           {4000 * kPage + 5, far_apart}}) {
    SCOPED_TRACE(size);
    std::ofstream input("in");
    for (const int64_t place : places) input.seekp(place) << RandomBytes(kPage);
    input.close();
    std::filesystem::resize_file("in", size);
    const Endings endings = RunPair(std::string(kListen) + " --json", "copy in -e -m 1400 --json");
    ExpectPassed(endings);
    EXPECT_TRUE(ReadFile("in") == ReadFile("out"));
    // A file system has blocks of its own for a file's map.
    EXPECT_LE(StatusOf("out").st_blocks, StatusOf("in").st_blocks + 64);
    nlohmann::json report = endings.client.report();
    EXPECT_EQ(report["metrics"], endings.server.report()["metrics"]);
    EXPECT_EQ(report["metrics"]["bytes_delivered"], size);
    if (places != every_other) {
      EXPECT_GT(report["bytes_in_holes"], size * 3 / 4);
    }
    StartServer("copy --listen --output /dev/null -e");
    StartClient("copy in -e --json");
    EXPECT_EQ(Wait().client.report()["xxh128"], report["xxh128"]);
  }
}

TEST_F(CopyTest, StandardInputGoesFromItsOffsetPastAHoleOfGibibytes) {
  constexpr int64_t kEnd = int64_t{9} << 29;
  (std::ofstream("in") << "skip\nhead").seekp(kEnd) << "tail";
  StartServer(kListen);
  StartClient("copy - -e", "exec <in; read -r;");
  ExpectPassed(Wait());
  EXPECT_EQ(StatusOf("out").st_size, kEnd - 1);
  EXPECT_LT(StatusOf("out").st_blocks, 1000);
  EXPECT_EQ(Process("head -c 4 out; tail -c 4 out").Wait().out, "headtail");
}

TEST_F(CopyTest, AFileWithoutHolesGetsNone) {
  WriteFile("in", std::string(1 << 20, '\0'));
  ExpectPassed(RunPair(kListen, "copy in -e"));
  const int file = open("out", O_RDONLY);
  EXPECT_EQ(lseek(file, 0, SEEK_HOLE), 1 << 20);
  close(file);
}

TEST_F(CopyTest, AFileOfTheKernelsArrives) {
  ExpectPassed(RunPair(kListen, "copy /proc/uptime -e"));
  EXPECT_THAT(ReadFile("out"), ::testing::ContainsRegex("^[0-9.]+ [0-9.]+\n$"));
}

class ChangedSourceTest : public CopyTest {
 protected:
  ChangedSourceTest() { WriteFile("in", RandomBytes(kBytes)); }

  // The change comes once the sender has read all, while the receiver's writes hang.
  Endings CopyDuring(const std::function<void()>& change) {
    std::filesystem::remove("out");
    EXPECT_EQ(mkfifo("out", 0600), 0);
    StartServer(kListen);
    StartClient("copy in -e");
    std::ifstream output("out");
    output.get();
    change();
    output.ignore(kBytes);
    return Wait();
  }

  static constexpr size_t kBytes = 500'000;  // More than a pipe holds, and less than a block.
};

TEST_F(ChangedSourceTest, EveryKindOfChangeFailsOnBothSides) {
  const std::string rewrite = "head -c 99 /dev/urandom | dd of=in conv=notrunc";
  for (const std::string& change : std::vector<std::string>{
           "echo more >>in", "truncate -s -1 in", rewrite, "cp -p in new && mv new in",
           "touch -r in then && " + rewrite + " && touch -r then in"}) {
    SCOPED_TRACE(change);
    ExpectFailed(CopyDuring([&] { Shell(change); }), "'in' changed while it was read");
  }
}

TEST_F(ChangedSourceTest, AWriteThroughAMappingFailsThoughItMovesNoTime) {
  const int file = open("in", O_RDWR);
  auto* bytes = static_cast<char*>(mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  ++*bytes;
  ExpectFailed(CopyDuring([bytes] { ++*bytes; }), "'in' changed while it was read");
  munmap(bytes, 1);
  close(file);
}

TEST_F(ChangedSourceTest, WhatLeavesTheBytesAloneIsNoChange) {
  ExpectPassed(CopyDuring([] { Shell("chmod +x in && ln in link && mv in moved"); }));
}

TEST_F(ChangedSourceTest, TheOldFileStays) {
  WriteFile("out", "old");
  StartServer(kListen);
  server_->Signal(SIGSTOP);
  // It starts to publish once it has opened its file.
  StartClient("copy in -e --prometheus counters");
  Await([] { return std::filesystem::exists("counters"); });
  Shell("echo other >new && mv new in");
  server_->Signal(SIGCONT);
  ExpectFailed(Wait(), "another file has taken its name");
  EXPECT_EQ(ReadFile("out"), "old");
  EXPECT_THAT(Listing(), ElementsAre("counters", "in", "out"));
}

}  // namespace
}  // namespace mprud::tool
