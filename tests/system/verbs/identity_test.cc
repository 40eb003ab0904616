#include "frontends/verbs/identity.h"

#include <gtest/gtest.h>

#include <string>

namespace mprud::preload {
namespace {

// Where the endpoint at `own` looks for a queue pair of the one at `peer`.
std::string Reach(const char* own, const char* peer, bool with_gid, bool with_lid) {
  const Identity here = *Identity::Of(own);
  const Identity there = *Identity::Of(peer);
  const std::optional<Name> name = here.Locate(with_gid ? there.gid() : Gid{},
                                               with_lid ? there.lid() : 0, there.NameOf(9).number);
  if (!name) return "nowhere";
  EXPECT_TRUE(*name == there.NameOf(9));
  return here.AddressOf(*name);
}

TEST(Identity, AGidAndALidLeadToThePeersFirstEntry) {
  EXPECT_EQ(Reach("udp://10.0.0.1:7", "udp://10.0.0.2:65535,10.0.1.2:8", true, true),
            "udp://10.0.0.2:65535");
  EXPECT_EQ(Reach("udp://[fd00::1]:7", "udp://[fd00::2]:8", true, true), "udp://[fd00::2]:8");
  EXPECT_EQ(Reach("rdma://10.0.0.1:0/0/17", "rdma://10.0.0.2:0/0/1193046", true, true),
            "rdma://10.0.0.2:0/0/1193046");
  EXPECT_EQ(Reach("rdma://[fe80::1]:4/0/17", "rdma://[fe80::2]:5/0/18", true, true),
            "rdma://[fe80::2]:5/0/18");
}

TEST(Identity, AGidHoldsThreeAddressesOfAChoice) {
  EXPECT_EQ(Reach("udp://10.0.0.1:7", "udp://192.168.0.2:8,10.0.0.2:8,0.0.0.0:8", true, false),
            "udp://192.168.0.2:8,10.0.0.2:8,0.0.0.0:8");
  EXPECT_EQ(Reach("udp://10.0.0.1:7,10.0.1.1:7,0.0.0.0:7",
                  "udp://10.0.0.2:8,10.0.1.2:8,10.0.2.2:8,10.0.3.2:8,0.0.0.0:8", true, true),
            "udp://10.0.0.2:8,10.0.1.2:8,10.0.2.2:8,0.0.0.0:8");
  EXPECT_EQ(Reach("udp://[fd00::1]:7", "udp://[fd00::ffff:0:2]:8,[fd01::2]:8,[::]:8", true, true),
            "udp://[fd00::ffff:0:2]:8");
}

TEST(Identity, OnlyAnIpv4GidDoesWithoutTheLid) {
  EXPECT_EQ(Reach("udp://10.0.0.1:7", "udp://10.0.0.2:8", true, false), "udp://10.0.0.2:8");
  EXPECT_EQ(Reach("udp://[fd00::1]:7", "udp://[fd00::2]:8", true, false), "nowhere");
}

TEST(Identity, ALidAloneMeansThisHost) {
  EXPECT_EQ(Reach("udp://10.0.0.1:7", "udp://10.0.0.1:8", false, true), "udp://10.0.0.1:8");
}

TEST(Identity, OtherTextIsNoAddress) {
  for (const char* text : {"", "tcp://10.0.0.1:7", "udp://10.0.0.1", "udp://[fd00::1:7"}) {
    EXPECT_FALSE(Identity::Of(text)) << text;
  }
}

}  // namespace
}  // namespace mprud::preload
