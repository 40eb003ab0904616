// What the tests of `mprud copy` share.

#ifndef MPRUD_TESTS_SYSTEM_COPY_FIXTURE_H_
#define MPRUD_TESTS_SYSTEM_COPY_FIXTURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "tests/system/program.h"

namespace mprud::tool {

class CopyTest : public ProgramTest {
 protected:
  static constexpr const char* kListen = "copy --listen --output out -e";

  // Returns what it prints.
  static std::string Shell(const std::string& command) {
    const Ending ending = Process(command).Wait();
    EXPECT_EQ(ending.code, 0) << command << "\n" << ending.err;
    return ending.out;
  }

  // All that a copy keeps of a tree.
  static std::string Describe(const std::string& folder) {
    return Shell("cd " + folder + R"( && export LC_ALL=C &&
      find . -printf '%p %y %m %U:%G %T@ %l\n' | sort && find . -type f -exec cksum {} + | sort)");
  }

  static void ExpectPassed(const Endings& endings) {
    EXPECT_EQ(endings.server.code, 0) << endings.server.err;
    EXPECT_EQ(endings.client.code, 0) << endings.client.err;
  }

  static void ExpectFailed(const Endings& endings, const std::string& cause) {
    for (const Ending& ending : {endings.server, endings.client}) {
      EXPECT_EQ(ending.code, 1);
      EXPECT_THAT(ending.err, ::testing::HasSubstr(cause));
    }
  }
};

}  // namespace mprud::tool

#endif  // MPRUD_TESTS_SYSTEM_COPY_FIXTURE_H_
