// What the backend asks of the real kernel, in two network namespaces of the test's own.

#include "backends/ibverbs/system.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <net/if.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "backends/os/descriptor.h"
#include "backends/os/interfaces.h"
#include "tests/unit/ibverbs/fixture.h"

namespace mprud::ibverbs {
namespace {

bool Ip(const std::string& commands) {
  return std::system(("echo '" + commands + "' | ip -batch -").c_str()) == 0;
}

bool EnterNewNetwork() {
  if (unshare(CLONE_NEWNET) == 0) return true;
  const uid_t user = getuid();
  return unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 && std::ofstream("/proc/self/uid_map")
                                                           << "0 " << user << " 1" << std::flush;
}

TEST(SystemTest, ANeighbourIsKnownOnceItHasAnsweredACall) {
  ASSERT_TRUE(EnterNewNetwork());
  const os::Descriptor near(open("/proc/self/ns/net", O_RDONLY));
  ASSERT_TRUE(EnterNewNetwork());
  ASSERT_TRUE(Ip("link add far type veth peer name near netns /proc/self/fd/" +
                 std::to_string(near.get()) +
                 "\naddress add 10.7.0.2/24 dev far\naddress add 10.7.0.3/24 dev far\n"
                 "address add fd07::2/64 dev far nodad\nlink set far up"));
  const os::Descriptor far(open("/proc/self/ns/net", O_RDONLY));
  ASSERT_EQ(setns(near.get(), CLONE_NEWNET), 0);
  ASSERT_TRUE(Ip(
      "link set lo up\naddress add 10.7.0.1/24 dev near\naddress add fd07::1/64 dev near nodad\n"
      "link set near up\nroute add 10.8.0.0/24 via 10.7.0.3\nroute add 10.9.0.0/24 via 10.7.0.9"));
  const auto hop = [](const std::string& to) {
    return Hop{if_nametoindex("near"), *os::ParseGid(to.starts_with("fd") ? "fd07::1" : "10.7.0.1"),
               *os::ParseGid(to)};
  };
  const System& system = System::OfHost();

  EXPECT_EQ(system.FindNeighbour(hop("10.7.0.1")), Neighbour::kKnown);
  EXPECT_TRUE(system.CallNeighbour(hop("10.9.0.1")));
  for (const std::string to : {"10.7.0.2", "10.8.0.1", "fd07::2"}) {
    EXPECT_EQ(system.FindNeighbour(hop(to)), Neighbour::kAwaited) << to;
    EXPECT_TRUE(fake::Eventually([&] {
      return system.CallNeighbour(hop(to)) && system.FindNeighbour(hop(to)) == Neighbour::kKnown;
    })) << to;
  }
  EXPECT_EQ(system.FindNeighbour(hop("10.9.0.1")), Neighbour::kAwaited);
  EXPECT_EQ(system.FindNeighbour(hop("fd99::1")), Neighbour::kNoVerdict);
}

TEST(SystemTest, AFileThatAVlanLacksIsReadFromTheInterfaceBelow) {
  const std::string root = testing::TempDir() + "/net";
  std::filesystem::create_directories(root + "/eth0/ecn");
  std::filesystem::create_directories(root + "/eth0.5");
  std::filesystem::create_directory_symlink("../eth0", root + "/eth0.5/lower_eth0");
  std::ofstream(root + "/eth0/ecn/3") << "1\n";
  std::ofstream(root + "/eth0/speed") << "100000\n";
  std::ofstream(root + "/eth0.5/speed") << "-1\n";
  EXPECT_EQ(ReadInterfaceFile(root + "/eth0.5", "ecn/3"), 1);
  EXPECT_EQ(ReadInterfaceFile(root + "/eth0.5", "speed"), -1);
  EXPECT_EQ(ReadInterfaceFile(root + "/eth0.5", "ecn/4"), std::nullopt);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace mprud::ibverbs
