// Which devices, ports and GIDs are chosen, and what a user is told.

#include <cerrno>
#include <string>
#include <vector>

#include "backends/os/interfaces.h"
#include "tests/unit/ibverbs/fixture.h"

namespace mprud::fake {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Severity = os::Finding::Severity;

class SurveyTest : public FabricTest {
 protected:
  os::Survey Survey(const os::DeviceOptions& options = {}) { return Plan(options).survey(); }

  std::vector<std::string> Chosen(const os::DeviceOptions& options = {}) {
    std::vector<std::string> addresses;
    for (const os::Candidate& candidate : Survey(options).candidates) {
      addresses.push_back(os::FormatGid(candidate.gid));
    }
    return addresses;
  }

  std::string Said(Severity severity, const os::DeviceOptions& options = {}) {
    std::string text;
    for (const os::Finding& finding : Survey(options).findings) {
      EXPECT_EQ(finding.advice.empty(), finding.severity == Severity::kFine) << finding.fact;
      if (finding.severity != severity) continue;
      text += finding.subject + ": " + finding.fact + "; " + finding.advice + "\n";
    }
    return text;
  }

  // The survey and Open() must agree.
  std::string Refusal(Code code, const os::DeviceOptions& options = {}) {
    EXPECT_THAT(Chosen(options), IsEmpty());
    EXPECT_NE(Said(Severity::kProblem, options), "");
    const auto device = OpenDevice(options);
    EXPECT_EQ(device.code(), code);
    return device.ok() ? "" : device.error().message;
  }
};

TEST_F(SurveyTest, ALinkLocalGidAtIndex0AndARoutableRoceV2GidAfterIt) {
  fabric.AddNic("mlx5_0", {"10.0.0.1"});
  EXPECT_THAT(Chosen(), ElementsAre("10.0.0.1"));
  EXPECT_THAT(Said(Severity::kFine), AllOf(HasSubstr("mlx5_0:1: GID 3 (10.0.0.1) is chosen"),
                                           HasSubstr("RoCEv2 over IPv4"), HasSubstr("100 Gb/s")));
  EXPECT_EQ(Said(Severity::kWarning), "");
}

TEST_F(SurveyTest, AGidThatNoAddressHandleCouldNameIsPassedOver) {
  Port& port = fabric.AddNic("rxe0", {"10.0.0.1"}).ports[0];
  port.attributes.gid_tbl_len = 1024;
  port.gids.insert({{255, {Gid("10.0.1.1")}}, {256, {Gid("10.0.2.1")}}});
  EXPECT_THAT(Chosen(), ElementsAre("10.0.0.1", "10.0.1.1"));
}

TEST_F(SurveyTest, FasterPortsComeFirstAndIpv4BeforeIpv6) {
  fabric.AddNic("slow", {"10.0.0.1"}).ports[0].attributes.active_width = 1;
  fabric.AddNic("fast", {"fd00::1"}).ports[0].gids[7] = {Gid("10.0.1.1")};
  fabric.AddNic("down", {"10.0.2.1"}).ports[0].attributes.state = IBV_PORT_DOWN;
  EXPECT_THAT(Chosen(), ElementsAre("10.0.1.1", "fd00::1", "10.0.0.1"));
  EXPECT_THAT(Said(Severity::kWarning), HasSubstr("down:1: the port is down"));
}

TEST_F(SurveyTest, LinkLocalAndRoceV1GidsAreALastResort) {
  Port& port = fabric.AddNic("mlx5_0", {"10.0.0.1"}).ports[0];
  port.gids.erase(3);
  EXPECT_THAT(Chosen(), ElementsAre(os::FormatGid(port.gids[1].gid)));
  EXPECT_THAT(Said(Severity::kWarning),
              AllOf(HasSubstr("link-local"), HasSubstr("ip address add")));
  port.gids.erase(1);
  EXPECT_THAT(Chosen(), ElementsAre("10.0.0.1"));
  EXPECT_THAT(Said(Severity::kWarning), HasSubstr("RoCEv1"));
  fabric.AddNic("mlx5_1", {"10.0.1.1"});
  EXPECT_THAT(Chosen(), ElementsAre("10.0.1.1"));
  EXPECT_THAT(Said(Severity::kWarning), HasSubstr("mlx5_0:1: not used"));
}

TEST_F(SurveyTest, WithNoNameOnlyTheFasterLinkLayerIsUsed) {
  Port& ethernet = fabric.AddNic("mlx5_0", {"10.0.0.1"}).ports[0];
  Port& infiniband = fabric.AddInfiniBandNic("mlx5_1", 7).ports[0];
  EXPECT_THAT(Chosen(), ElementsAre("fe80::b:7"));
  EXPECT_THAT(Said(Severity::kFine), HasSubstr("LID 7"));
  EXPECT_EQ(Said(Severity::kWarning), "");
  EXPECT_THAT(Chosen({.name = "mlx5_0"}), ElementsAre("10.0.0.1"));
  ethernet.attributes.active_speed = 64;
  EXPECT_THAT(Chosen(), ElementsAre("10.0.0.1"));
  infiniband.attributes.state = IBV_PORT_INIT;
  EXPECT_THAT(Said(Severity::kWarning), HasSubstr("subnet manager"));
}

TEST_F(SurveyTest, NamesFollowNcclIbHca) {
  fabric.AddNic("mlx5_1", {"10.0.0.1", "10.0.0.2"});
  fabric.AddNic("mlx5_10", {"10.0.0.3"});
  fabric.AddNic("rxe0", {"10.0.0.4"});
  EXPECT_THAT(Chosen({.name = "mlx5_1"}), ElementsAre("10.0.0.1", "10.0.0.2", "10.0.0.3"));
  EXPECT_THAT(Chosen({.name = "=mlx5_1"}), ElementsAre("10.0.0.1", "10.0.0.2"));
  EXPECT_THAT(Chosen({.name = "mlx5:2,rxe"}), ElementsAre("10.0.0.2", "10.0.0.4"));
  EXPECT_THAT(Chosen({.name = "^mlx5_1"}), ElementsAre("10.0.0.4"));
  EXPECT_THAT(Chosen({.name = "^=mlx5_1:1,rxe0"}), ElementsAre("10.0.0.2", "10.0.0.3"));
  EXPECT_THAT(Chosen({.rdma_port = 2}), ElementsAre("10.0.0.2"));
}

TEST_F(SurveyTest, AMistakeIsNamedBesideWhatExists) {
  fabric.AddNic("mlx5_0", {"10.0.0.1"});
  const Code code = Code::kInvalidArgument;
  for (const std::string name :
       {"^", "=", "a,,b", "a,", ":1", "a:", "a:0", "a:256", "a:1x", "=^a", "a, b"}) {
    EXPECT_THAT(Refusal(code, {.name = name}),
                AllOf(HasSubstr("'" + name + "'"), HasSubstr("NCCL_IB_HCA")));
  }
  EXPECT_THAT(Refusal(code, {.name = "mlx4"}), AllOf(HasSubstr("'mlx4'"), HasSubstr("mlx5_0")));
  EXPECT_THAT(Refusal(code, {.rdma_port = 2}),
              AllOf(HasSubstr("port 2"), HasSubstr("mlx5_0 (1 port)")));
  EXPECT_THAT(Refusal(code, {.gid_index = 9}),
              AllOf(HasSubstr("no GID 9"), HasSubstr("3 (10.0.0.1, RoCEv2)")));
  EXPECT_THAT(Refusal(code, {.addresses = {Gid("10.0.0.1"), Gid("10.9.9.9")}}),
              AllOf(HasSubstr("10.9.9.9"), HasSubstr("mlx5_0:1 has")));
  EXPECT_THAT(Refusal(code, {.service_level = 16}), HasSubstr("0 to 15"));
}

TEST_F(SurveyTest, AGidIndexIsObeyedWithAWarning) {
  fabric.AddNic("mlx5_0", {"10.0.0.1"});
  EXPECT_THAT(Chosen({.gid_index = 2}), ElementsAre("10.0.0.1"));
  EXPECT_THAT(Said(Severity::kWarning, {.gid_index = 2}), HasSubstr("as asked: it is RoCEv1"));
}

TEST_F(SurveyTest, AHostWithNoRdmaIsToldWhatToDo) {
  EXPECT_THAT(Refusal(Code::kDeviceFailure), AllOf(HasSubstr("no RDMA device"), HasSubstr("udp")));
  fabric.list_error = ENOSYS;
  EXPECT_THAT(Refusal(Code::kDeviceFailure), AllOf(HasSubstr("modprobe"), HasSubstr("udp")));
}

TEST_F(SurveyTest, DevicesThatCannotServeAreRefusedByName) {
  fabric.AddNic("siw0", {"10.0.0.1"}).transport_type = IBV_TRANSPORT_IWARP;
  fabric.AddNic("narrow0", {"10.0.0.2"}).limits.max_sge = 1;
  fabric.AddNic("connected0", {"10.0.0.3"}).has_datagrams = false;
  fabric.AddNic("locked0", {"10.0.0.4"}).open_error = EACCES;
  EXPECT_THAT(Refusal(Code::kDeviceFailure),
              AllOf(HasSubstr("siw0: is an iWARP"), HasSubstr("narrow0: takes 1 gather entry"),
                    HasSubstr("connected0: has no UD"), HasSubstr("locked0: cannot be opened")));
  fabric.AddNic("mlx5_0", {"10.0.0.5"});
  EXPECT_THAT(Chosen(), ElementsAre("10.0.0.5"));
  EXPECT_EQ(Said(Severity::kProblem), "");
}

TEST_F(SurveyTest, TheInterfaceGivesTheSubnetAndBoundsTheMtu) {
  fabric.AddNic("mlx5_0", {"10.0.0.1"});
  interfaces.push_back({.name = "eth0.5", .gid = Gid("10.0.0.1"), .prefix_bits = 120, .mtu = 4152});
  EXPECT_EQ(Survey().candidates.at(0).prefix_bits, 120);
  EXPECT_EQ(Survey().candidates.at(0).mtu, 4096U);
  interfaces[0].mtu = 4151;
  EXPECT_EQ(Survey().candidates.at(0).mtu, 2048U);
  EXPECT_THAT(Said(Severity::kWarning), AllOf(HasSubstr("MTU 2048, though the port can do 4096"),
                                              HasSubstr("ip link set eth0.5 mtu 4200")));
}

TEST_F(SurveyTest, AFailedCallIsNamedWithItsOwnCause) {
  Nic& nic = fabric.AddNic("mlx5_0", {"10.0.0.1"});
  nic.open_error = EMFILE;
  EXPECT_THAT(Refusal(Code::kDeviceFailure),
              AllOf(HasSubstr("Too many open files: raise `ulimit -n`"), Not(HasSubstr("/dev/"))));
  nic.open_error = 0;
  nic.query_error = EIO;
  EXPECT_THAT(Refusal(Code::kDeviceFailure), HasSubstr("its port 1 (Input/output error"));
}

TEST_F(SurveyTest, ANicWithOneSourcePortAndOneAddressIsSaidToHaveOneRoute) {
  for (const Vendor vendor : {Vendor::kIntel, Vendor::kAmd}) {
    fabric.nics.clear();
    Nic& nic = fabric.AddNic("nic0", {"10.0.0.1"}).Imitate(vendor);
    EXPECT_THAT(Said(Severity::kWarning),
                AllOf(HasSubstr("share one route"), HasSubstr("several addresses")));
    EXPECT_THAT(Survey().one_route, AllOf(HasSubstr("nic0:1"), HasSubstr("share one route")));

    Address(nic, {"10.0.0.1", "10.0.0.2"});
    EXPECT_EQ(Said(Severity::kWarning) + Survey().one_route, "");
    EXPECT_NE(Survey({.addresses = {Gid("10.0.0.2"), Gid("10.0.0.2")}}).one_route, "");

    Address(nic, {"fd00::1"});
    EXPECT_THAT(Said(Severity::kWarning), HasSubstr("unless the switches hash"));
  }
}

TEST_F(SurveyTest, OnlyHardwareWithSeveralRoutesSpreads) {
  const auto spreads = [this](uint32_t vendor) {
    fabric.nics.clear();
    fabric.AddNic("nic0", {"10.0.0.1"}).limits.vendor_id = vendor;
    return Survey().candidates.at(0).spreads;
  };
  EXPECT_TRUE(spreads(0x02c9));
  EXPECT_FALSE(spreads(0x8086));    // One source port.
  EXPECT_FALSE(spreads(0xffffff));  // Soft-RoCE.
}

TEST_F(SurveyTest, TwoSuchNicsAreTwoRoutesThoughEachIsWarnedOf) {
  fabric.AddNic("irdma0", {"10.0.0.1"}).Imitate(Vendor::kIntel);
  fabric.AddNic("irdma1", {"10.0.1.1"}).Imitate(Vendor::kIntel);
  EXPECT_THAT(Said(Severity::kWarning), AllOf(HasSubstr("irdma0:1"), HasSubstr("irdma1:1")));
  EXPECT_EQ(Survey().one_route, "");
}

TEST_F(SurveyTest, WhatElseIsKnownOfADriverIsSaidWithoutAWarning) {
  fabric.AddNic("mlx5_0", {"10.0.0.1"}).Imitate(Vendor::kNvidia);
  fabric.AddNic("bnxt_re0", {"10.0.1.1"}).Imitate(Vendor::kBroadcom);
  Address(fabric.AddNic("ionic_0", {"10.0.2.1"}).Imitate(Vendor::kAmd), {"10.0.2.1", "10.0.2.2"});
  EXPECT_THAT(Said(Severity::kFine), AllOf(HasSubstr("mlx5_0:1: each path has a UDP source port"),
                                           HasSubstr("bnxt_re0:1: whether this NIC varies"),
                                           HasSubstr("ionic_0:1: the NIC sends UD without ECN")));
  EXPECT_EQ(Said(Severity::kWarning), "");
}

TEST_F(SurveyTest, TheNicsOwnCongestionControlIsAWarningOnlyIfItWouldAct) {
  fabric.AddNic("mlx5_0", {"10.0.0.1"}).Imitate(Vendor::kNvidia).ports[0].files = {
      {"ecn/roce_rp/enable/0", 0}, {"ecn/roce_rp/enable/3", 1}};
  EXPECT_EQ(Said(Severity::kWarning), "");
  EXPECT_THAT(Said(Severity::kWarning, {.traffic_class = 104}),
              AllOf(HasSubstr("(DCQCN) is on for priority 3"), HasSubstr("MPRUD_ECN=off")));
  EXPECT_THAT(Said(Severity::kWarning, {.service_level = 3}), HasSubstr("DCQCN"));
  EXPECT_EQ(Said(Severity::kWarning, {.traffic_class = 104, .ecn = false}), "");
}

TEST_F(SurveyTest, ABondHasTheRateOfAllItsMembers) {
  Port& port = fabric.AddNic("mlx5_bond_0", {"10.0.0.1"}).ports[0];
  port.files["speed"] = -1;
  EXPECT_THAT(Said(Severity::kFine), HasSubstr(" 100 Gb/s"));
  port.files["speed"] = 200'000;
  EXPECT_THAT(Said(Severity::kFine), HasSubstr(" 200 Gb/s"));
  port.effective_rate = Rate::Gbps(126);  // The bus carries less.
  EXPECT_THAT(Said(Severity::kFine), HasSubstr(" 126 Gb/s"));
}

}  // namespace
}  // namespace mprud::fake
