// `mprud copy` of folders: what arrives, what stays out of reach, and what is refused.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <string>

#include "tests/system/copy_fixture.h"

namespace mprud::tool {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class FolderTest : public CopyTest {
 protected:
  Endings CopyFolder() { return RunPair(std::string(kListen) + " --json", "copy in --json"); }
};

TEST_F(FolderTest, EveryKindOfEntryArrivesWithItsModeAndTime) {
  Shell(R"sh(mkdir -p in/{empty,closed/deep,shared} && cd in
    for name in - ' ' $'new\nline' $'\xff\xfe' $'\e[2J' 'back\slash' ... "$(printf %0255d 0)"; do
      echo "$name" >"./$name"
    done
    for size in 0 1 1016 262144 262145 1048577 3000000; do head -c $size /dev/urandom >$size; done
    truncate -s 50M sparse && echo end >>sparse
    ln -s /etc absolute && ln -s ../../nowhere dangling && ln -s $'\xff' odd && ln -s . loop
    mkfifo fifo && ln 1 second-name && echo text >closed/deep/file
    chown 1234:5678 1016 empty; chown -h 1234:5678 odd
    chmod 400 0 && chmod 751 1 . && chmod 3775 shared && chmod 555 closed
    touch -h -d '1969-07-20 20:17:40.123456789' 1 odd empty closed && touch -d 2100-01-01 .)sh");
  StartServer(std::string(kListen) + " --json --sync on", "umask 077;");
  StartClient("copy in/ --json");
  const Endings endings = Wait();
  ExpectPassed(endings);
  EXPECT_EQ(Describe("out"), Describe("in"));
  EXPECT_LT(std::stoi(Shell("stat -c %b out/sparse")), 100);
  nlohmann::json report = endings.client.report();
  EXPECT_EQ(report["metrics"], endings.server.report()["metrics"]);
  EXPECT_EQ(report["files"], 19);
  EXPECT_EQ(report["folders"], 5);
  EXPECT_EQ(report["links"], 4);
  EXPECT_EQ(report["metrics"]["bytes_delivered"],
            std::stoll(Shell("find in -type f -exec cat {} + | wc -c")));
  Shell("chmod -R u+w in out");
}

TEST_F(FolderTest, ManyBatchesAndAPathPastTheSystemsLimitArrive) {
  for (int file = 0; file < 5000; ++file) {
    const std::string folder = "in/" + std::to_string(file < 4500 ? 0 : file % 300);
    std::filesystem::create_directories(folder);
    WriteFile(folder + "/" + std::to_string(file), std::string(file % 700, 'x'));
  }
  Shell("mkdir -p in/$(printf '%0200d/' {1..30})");
  ExpectPassed(CopyFolder());
  EXPECT_TRUE(Describe("out") == Describe("in"));
  const Endings again = CopyFolder();
  ExpectPassed(again);
  EXPECT_EQ(again.client.report()["metrics"]["bytes_delivered"], 0);
  Shell("rm -r in out");
}

TEST_F(FolderTest, NothingThatTheOutputHoldsLeadsOutOfIt) {
  Shell(R"(mkdir -p in/folder in/was-file out/was-folder outside/folder
    for name in folder/file link hard same fifo was-folder; do echo new >in/$name; done
    head -c 2000000 /dev/urandom >in/large && ln -s ../outside in/new-link
    echo old | tee outside/{link,hard} out/{was-file,extra} && echo new >outside/same
    chmod 600 outside/same && ln outside/{hard,same} out && mkfifo out/fifo
    ln -s ../outside/folder ../outside/link out && ln -s ../outside/large out/large)");
  const std::string before = Shell("find outside -printf '%p %m %s %T@\\n'; cat outside/[hls]*");
  ExpectPassed(CopyFolder());
  EXPECT_EQ(Shell("find outside -printf '%p %m %s %T@\\n'; cat outside/[hls]*"), before);
  EXPECT_EQ(ReadFile("out/extra"), "old\n");
  Shell("rm out/extra && touch -r in out");
  EXPECT_EQ(Describe("out"), Describe("in"));
}

TEST_F(FolderTest, ASizeAndATimeAreNotTakenForTheBytes) {
  Shell(R"(mkdir in && cd in && echo one | tee small kept && head -c 3000000 /dev/urandom >large &&
    cp large kept-large)");
  ExpectPassed(CopyFolder());
  Shell(R"(echo two >in/small && touch -r out/small in/small && chmod 600 in/kept &&
    echo wrong | dd of=out/large bs=1 seek=2999000 conv=notrunc && touch -r in/large out/large)");
  const Endings endings = CopyFolder();
  ExpectPassed(endings);
  EXPECT_EQ(Describe("out"), Describe("in"));
  EXPECT_EQ(endings.server.report()["bytes_resumed"], 3'000'004);
  EXPECT_EQ(endings.server.report()["metrics"]["bytes_delivered"], 3'000'004);
}

TEST_F(FolderTest, WhatCannotBeCopiedIsNamedOnBothSidesAndTheRestArrives) {
  Shell(
      R"sh(mkdir -p in out/taken/full && echo text | tee in/{taken,zebra} && chmod 6755 in/zebra &&
    head -c 2000000 /dev/zero >in/$'big\e' && touch in/.mprud-0123456789abcdef.part)sh");
  ASSERT_EQ(mknod("in/socket", S_IFSOCK | 0600, 0), 0);
  StartServer(kListen, "ulimit -f 1000;");
  StartClient("copy in");
  const Endings endings = Wait();
  for (const char* cause : {"4 entries were not copied", "'in/socket', which is a socket",
                            "'out/taken', which is a folder", "'out/big?': File too large",
                            "draft of an unfinished copy"}) {
    ExpectFailed(endings, cause);
  }
  EXPECT_EQ(Shell("ls -A out; stat -c %a out/zebra"), "taken\nzebra\n755\n");
}

TEST_F(FolderTest, AnOutputWithinTheSourceIsLeftOut) {
  Shell("mkdir -p in/out && echo text >in/file");
  ExpectFailed(RunPair("copy --listen --output in/out", "copy in"), "which is the output");
  EXPECT_EQ(Shell("ls -A in/out"), "file\n");
}

TEST_F(FolderTest, AFileGoesIntoAFolderButThroughNoLink) {
  Shell(R"(mkdir in && echo new | tee in/$'\xff' in/link && echo old >outside)");
  ExpectPassed(RunPair("copy --listen --output out/ --sync off", R"(copy in/$'\xff')"));
  EXPECT_EQ(ReadFile("out/\xff"), "new\n");
  Shell("ln -s ../outside out/link");
  ExpectFailed(RunPair(kListen, "copy in/link"), "'out/link', which is not a file");
  EXPECT_EQ(ReadFile("outside"), "old\n");
}

TEST_F(FolderTest, ASourceThatDoesNotFitTheOutputIsTurnedAway) {
  Shell("mkdir in && echo old >out");
  const Ending folder = RunPair(kListen, "copy in").client;
  EXPECT_EQ(folder.code, 1);
  EXPECT_THAT(folder.err, AllOf(HasSubstr("'out' is no folder"), HasSubstr("a new name")));
  const Ending stream = RunPair("copy --listen --output in", "copy - <out").client;
  EXPECT_EQ(stream.code, 1);
  EXPECT_THAT(stream.err, HasSubstr("a stream has no name"));
}

}  // namespace
}  // namespace mprud::tool
