// Who may use `mprud copy`, and the ways in which users give it a key.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "tests/system/copy_fixture.h"

namespace mprud::tool {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

class CopyKeyTest : public CopyTest {
 protected:
  CopyKeyTest() {
    WriteFile("in", "new");
    WriteFile("out", "old");
  }

  Ending TryClient(const std::string& arguments, const std::string& before) {
    StartClient(arguments, before);
    return client_->Wait();
  }

  void ExpectItCopies(const std::string& before) {
    WriteFile("out", "old");
    StartClient("copy in -e", before);
    ExpectPassed(Wait());
    EXPECT_EQ(ReadFile("out"), "new");
  }

  std::string PrintedKey() const {
    const std::string said = server_->err();
    const size_t label = said.find("MPRUD_KEY=");
    return label == std::string::npos ? "" : said.substr(label + 10, 32);
  }
};

TEST_F(CopyKeyTest, WrongCallersAreToldWhyAndChangeNothing) {
  StartServer(kListen);
  const Ending wrong = TryClient("copy in --json", "MPRUD_KEY=a-guess");
  EXPECT_EQ(wrong.code, 1);
  EXPECT_THAT(wrong.report()["error"], HasSubstr("has the wrong key"));
  const Ending keyless = TryClient("copy in", "MPRUD_KEY=");
  EXPECT_EQ(keyless.code, 2);
  EXPECT_THAT(keyless.err, HasSubstr("set MPRUD_KEY"));
  EXPECT_THAT(TryClient("perf bw", "").err, HasSubstr("the server runs `mprud copy`"));
  EXPECT_EQ(ReadFile("out"), "old");
  EXPECT_THAT(Listing(), ElementsAre("in", "out"));
  ExpectItCopies("");
  EXPECT_THAT(server_->err() + client_->err(), Not(HasSubstr("what-both-ends-know")));
}

TEST_F(CopyKeyTest, AServerOfAnotherCommandSaysSo) {
  StartServer("perf bw");
  EXPECT_THAT(TryClient("copy in", "").err, HasSubstr("the server runs `mprud perf bw`"));
}

TEST_F(CopyKeyTest, WithNoKeyTheListenerPrintsANewOneEachTime) {
  std::string earlier = "what-both-ends-know";
  for (const char* before : {"unset MPRUD_KEY;", "MPRUD_KEY=' '"}) {
    StartServer(std::string(kListen) + " --json", before);
    const std::string key = PrintedKey();
    EXPECT_THAT(key, ::testing::MatchesRegex("[0-9a-f]{32}"));
    EXPECT_EQ(TryClient("copy in", "MPRUD_KEY=" + earlier).code, 1);
    ExpectItCopies("MPRUD_KEY=" + key);
    EXPECT_THAT(server_->out(), Not(HasSubstr(key)));
    earlier = key;
  }
}

TEST_F(CopyKeyTest, AListenerThatCannotShowItsKeyDoesNotWait) {
  const Ending ending =
      Start(kListen + " -d udp --bind 127.0.0.1 -p 0 --json 2>&-"s, "MPRUD_KEY=")->Wait();
  EXPECT_EQ(ending.code, 2);
  EXPECT_THAT(ending.report()["error"], HasSubstr("set MPRUD_KEY"));
}

TEST_F(CopyKeyTest, AKeyFileIsTheSameKeyHoweverItWasSaved) {
  for (const std::string& saved : {"a b\nc"s, "a b\nc\n"s, "\xef\xbb\xbf\x61 b \r\nc\r\n\r\n"s,
                                   " a b\rc\r"s, "\xff\xfe\x61\0 \0b\0\r\0\n\0c\0\r\0\n\0"s}) {
    WriteFile("key", saved);
    StartServer(kListen, "MPRUD_KEY= MPRUD_KEY_FILE=key");
    ExpectItCopies("MPRUD_KEY=$'a b\\nc'");
  }
}

TEST_F(CopyKeyTest, EveryByteOfABinaryKeyCounts) {
  WriteFile("key", "\x81\x8d\0\x90 1"s);
  WriteFile("other", "\x81\x8d\0\x90 2"s);
  StartServer(kListen, "MPRUD_KEY= MPRUD_KEY_FILE=key");
  EXPECT_EQ(TryClient("copy in", "MPRUD_KEY= MPRUD_KEY_FILE=other").code, 1);
  ExpectItCopies("exec 5< <(cat key); MPRUD_KEY= MPRUD_KEY_FILE=/dev/fd/5");
}

TEST_F(CopyKeyTest, ABadKeyFileIsRefusedBeforeAnyTraffic) {
  WriteFile("blank", "\xef\xbb\xbf\r\n");
  WriteFile("key", "another-secret");
  for (const auto& [file, cause] : {std::pair{"missing", "No such file"},
                                    {".", "Is a directory"},
                                    {"blank", "is empty"},
                                    {"/dev/zero", "more than 65536 bytes"},
                                    {"key", "different keys"}}) {
    const Ending ending =
        Start(kListen + " -d udp --bind 127.0.0.1 -p 0"s, "MPRUD_KEY_FILE="s + file)->Wait();
    EXPECT_EQ(ending.code, 2) << file;
    EXPECT_THAT(ending.err, AllOf(HasSubstr("MPRUD_KEY_FILE"), HasSubstr(cause),
                                  Not(HasSubstr("listening")), Not(HasSubstr("secret"))));
  }
}

TEST_F(CopyKeyTest, SilentAndBabblingCallersUseUpNeitherDescriptorsNorTheLog) {
  StartServer(kListen, "ulimit -n 64;");
  const Process crowd("for i in {1..150}; do exec {one}<>/dev/tcp/127.0.0.1/" + port_ +
                      "; ((i > 50)) || echo $i >&$one; done; echo called; exec sleep 600");
  Await([&] { return !crowd.out().empty(); });
  ExpectItCopies("");
  EXPECT_LT(std::ranges::count(server_->err(), '\n'), 30);
}

}  // namespace
}  // namespace mprud::tool
