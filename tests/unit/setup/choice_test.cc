// What is decided before any datagram is sent: defaults, the device, and the pairs of addresses.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>
#include <string>
#include <vector>

#include "backends/open/open.h"
#include "backends/os/interfaces.h"
#include "frontends/c/environment.h"
#include "tools/setup/pairing.h"

namespace mprud::setup {
namespace {

using backends::Backend;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Strings = std::vector<std::string>;

verbs::Gid Gid(const std::string& text) { return os::ParseGid(text).value(); }

TEST(EnvironmentTest, ReadsTheThreeDefaultsAndTakesAnEmptyOneAsUnset) {
  const auto defaults = library::ReadDefaults(
      Strings{"MPRUD_DEVICE==mlx5_0:1", "MPRUD_ADDRESS=10.0.0.1, fd00::1", "MPRUD_PATHS=08"});
  ASSERT_TRUE(defaults.ok());
  EXPECT_EQ(defaults->device, "=mlx5_0:1");
  EXPECT_THAT(defaults->addresses, ElementsAre(Gid("10.0.0.1"), Gid("fd00::1")));
  EXPECT_EQ(defaults->paths, 8);
  EXPECT_FALSE(library::ReadDefaults(Strings{"MPRUD_PATHS=", "MPRUD_ADDRESS="})->paths);
}

TEST(EnvironmentTest, EveryOtherVariableReachesTheDeviceOrTheEndpoint) {
  const Strings variables = {"MPRUD_TCLASS=0x68",
                             "MPRUD_SL=3",
                             "MPRUD_GID_INDEX=5",
                             "MPRUD_MTU=2K",
                             "MPRUD_PEER_TIMEOUT=1.5s",
                             "MPRUD_ECN=Off",
                             "MPRUD_RELAXED_ORDERING=0",
                             "MPRUD_PRIORITY_DSCP=8, 16,24,32,40,48,63",
                             "MPRUD_KEY=k",
                             "MPRUD_KEY_FILE=f"};
  EXPECT_THAT(library::WarnOfUnknown(variables), ElementsAre());
  const auto defaults = library::ReadDefaults(variables);
  ASSERT_TRUE(defaults.ok());
  EXPECT_EQ(defaults->mtu, 2048);
  EXPECT_EQ(defaults->peer_timeout, std::chrono::milliseconds(1500));
  os::DeviceOptions options;
  defaults->ApplyTo(options);
  EXPECT_EQ(options.traffic_class, 104);
  EXPECT_EQ(options.service_level, 3);
  EXPECT_EQ(options.gid_index, 5);
  EXPECT_THAT(options.priority_dscp, ElementsAre(8, 16, 24, 32, 40, 48, 63));
  EXPECT_FALSE(options.ecn);
  EXPECT_FALSE(options.relaxed_ordering);
}

TEST(EnvironmentTest, WhatIsGivenWinsEvenIfItIsZeroOrTheVariableIsBad) {
  const auto defaults = library::ReadDefaults(Strings{"MPRUD_TCLASS=104", "MPRUD_MTU=wide"},
                                              {.mtu = 512, .traffic_class = 0});
  ASSERT_TRUE(defaults.ok());
  EXPECT_EQ(defaults->traffic_class, 0);
  EXPECT_EQ(defaults->mtu, 512);
}

TEST(EnvironmentTest, ABadValueIsRefusedByName) {
  for (const std::string variable :
       {"MPRUD_PATHS=0", "MPRUD_PATHS=65", "MPRUD_PATHS=4x", "MPRUD_PATHS=-1", "MPRUD_ADDRESS=eth0",
        "MPRUD_ADDRESS=0.0.0.0", "MPRUD_ADDRESS=ff02::1", "MPRUD_ADDRESS=10.0.0.1/24",
        "MPRUD_TCLASS=256", "MPRUD_SL=16", "MPRUD_GID_INDEX=256", "MPRUD_MTU=255",
        "MPRUD_PEER_TIMEOUT=5", "MPRUD_PEER_TIMEOUT=0s", "MPRUD_ECN=maybe",
        "MPRUD_PRIORITY_DSCP=8,16"}) {
    const auto defaults = library::ReadDefaults(Strings{variable});
    ASSERT_EQ(defaults.code(), Code::kInvalidArgument) << variable;
    const size_t equals = variable.find('=');
    EXPECT_THAT(defaults.error().message, AllOf(HasSubstr(variable.substr(0, equals)),
                                                HasSubstr(variable.substr(equals + 1))));
  }
  EXPECT_THAT(library::ReadDefaults(Strings{"MPRUD_PRIORITY_DSCP=1,2,3,104,5,6,7"}).error().message,
              HasSubstr("'104' is out of range; write 0 to 63"));
  EXPECT_THAT(library::ParseAddresses("--address", "10.0.0.1,").error().message,
              HasSubstr("--address has an empty entry"));
}

TEST(EnvironmentTest, AnUnknownVariableGetsAWarningWithTheNearestName) {
  EXPECT_THAT(library::WarnOfUnknown(Strings{"MPRUD_PATHS=4", "MPRUD_PATH=4", "MPRUD_DEVCIE=udp",
                                             "MPRUD_address=", "MPRUD_COLOUR=1"}),
              ElementsAre(HasSubstr("did you mean MPRUD_PATHS?"),
                          AllOf(HasSubstr("MPRUD_DEVCIE"), HasSubstr("did you mean MPRUD_DEVICE?")),
                          HasSubstr("did you mean MPRUD_ADDRESS?"), HasSubstr("the known ones")));
}

TEST(EnvironmentTest, WhatCannotBeSeenIsDroppedAtTheEndsOfAValueAndShownElsewhere) {
  const auto defaults = library::ReadDefaults(
      Strings{"MPRUD_PATHS=\ufeff4\u200b\r", "MPRUD_ADDRESS=10.0.0.1,\u00a010.0.0.2\u00a0"});
  ASSERT_TRUE(defaults.ok()) << defaults.error().message;
  EXPECT_EQ(defaults->paths, 4);
  EXPECT_THAT(defaults->addresses, ElementsAre(Gid("10.0.0.1"), Gid("10.0.0.2")));
  EXPECT_THAT(library::ReadDefaults(Strings{"MPRUD_PATHS=1\u200b6"}).error().message,
              HasSubstr("'1?6'"));
  EXPECT_THAT(library::WarnOfUnknown(Strings{"MPRUD_\x1b[2J=1"}),
              ElementsAre(HasSubstr("MPRUD_?[2J is not")));
  EXPECT_THAT(backends::Choose({.name = "mlx5\x1b[2J 0"}).error().message,
              HasSubstr("the device list 'mlx5?[2J 0'"));
}

TEST(ChooseTest, WithNoNameAndNoRdmaItTakesUdpAndSaysSo) {
  const auto unnamed = backends::Choose({.addresses = {Gid("127.0.0.2"), Gid("127.0.0.1")}});
  ASSERT_TRUE(unnamed.ok());
  EXPECT_EQ(unnamed->best(), Backend::kUdp);
  EXPECT_EQ(unnamed->udp.at(0).gid, Gid("127.0.0.2"));
  EXPECT_THAT(unnamed->notice, HasSubstr("UDP"));
  EXPECT_EQ(backends::Choose({.name = "udp", .addresses = {Gid("127.0.0.1")}})->notice, "");
}

TEST(ChooseTest, ANamedDeviceNeverFallsBack) {
  const auto choices = backends::Choose({.name = "nosuch_0"});
  ASSERT_EQ(choices.code(), Code::kInvalidArgument);
  EXPECT_THAT(choices.error().message, HasSubstr("nosuch_0"));
}

TEST(ChooseTest, MemoryIsPinnedOnceForEachNic) {
  const std::vector<os::Candidate> all{
      {.port = "mlx5_0:1"}, {.port = "mlx5_1:1"}, {.port = "mlx5_0:2"}, {.port = "mlx5_0:1"}};
  EXPECT_EQ(backends::NameDevice(Backend::kRdma, all), "mlx5_0:1,mlx5_1:1,mlx5_0:2");
  EXPECT_EQ(backends::CountPins(Backend::kRdma, all), 2);
  EXPECT_EQ(backends::CountPins(Backend::kUdp, all), 0);
}

// "10.0.0.1 fd00::1@eth0": each a /24 or a /64, on a port of its own unless one is given.
std::vector<os::Candidate> Candidates(const std::string& text) {
  std::vector<os::Candidate> candidates;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const verbs::Gid gid = Gid(word.substr(0, word.find('@')));
    candidates.push_back({gid, static_cast<uint8_t>(verbs::Ipv4FromGid(gid) ? 120 : 64), 1024,
                          word.substr(word.find('@') + 1)});
  }
  return candidates;
}

TEST(CountPathsTest, TheProgramTakesAsManyAsTheLibraryUnlessAskedOrDiagnosing) {
  const os::Candidate nic{.spreads = true};
  const Pairing nics{.pairs = {{nic, nic}}};
  EXPECT_EQ(CountPaths({}, nics), 64);
  EXPECT_EQ(CountPaths({.paths = 3}, nics), 3);
  EXPECT_EQ(CountPaths({.samples = 200}, nics), 4);
  EXPECT_EQ(CountPaths({}, {.pairs = {{nic, nic}, {nic, {}}}}), 4);
  EXPECT_EQ(CountPaths({}, {.pairs = std::vector<Pair>(6)}), 6);
}

Offer Udp(const std::string& tcp, const std::string& udp) {
  return {.udp = Candidates(udp), .tcp_address = Gid(tcp)};
}

Offer Rdma(const std::string& tcp, const std::string& rdma) {
  return {.rdma = Candidates(rdma), .named_device = true, .tcp_address = Gid(tcp)};
}

Offer Named(Offer offer) {
  offer.named_addresses = true;
  return offer;
}

// "client>server client>server", or the error.
std::string Pairs(const Offer& client, const Offer& server) {
  const Result<Pairing> pairing = PairUp(client, server);
  if (!pairing.ok()) return pairing.error().message;
  std::string text;
  for (const auto& [a, b] : pairing->pairs) {
    text += (text.empty() ? "" : " ") + os::FormatGid(a.gid) + ">" + os::FormatGid(b.gid);
  }
  return text;
}

TEST(PairingTest, FoundAddressesPairBySubnetButNotLoopbackOrASharedBridge) {
  EXPECT_EQ(Pairs(Udp("1.0.0.1", "172.17.0.1 1.0.0.1 2.0.0.1 3.0.0.1 127.0.0.1"),
                  Udp("1.0.0.2", "172.17.0.1 4.0.0.2 2.0.0.2 1.0.0.2 127.0.0.2")),
            "1.0.0.1>1.0.0.2 2.0.0.1>2.0.0.2");
}

TEST(PairingTest, AWireWithBothFamiliesIsOnePair) {
  EXPECT_EQ(Pairs(Udp("1.0.0.1", "1.0.0.1@a fd00::1@a fd01::1@b"),
                  Udp("1.0.0.2", "1.0.0.2@a fd00::2@a fd01::2@b")),
            "1.0.0.1>1.0.0.2 fd01::1>fd01::2");
}

TEST(PairingTest, UdpWithNoSharedSubnetOrOnLoopbackFollowsTheTcpConnection) {
  EXPECT_EQ(Pairs(Udp("2.0.0.1", "1.0.0.1 2.0.0.1"), Udp("4.0.0.2", "3.0.0.2 4.0.0.2")),
            "2.0.0.1>4.0.0.2");
  EXPECT_EQ(Pairs(Udp("::1", "1.0.0.1 127.0.0.1 ::1"), Udp("::1", "1.0.0.2 127.0.0.1 ::1")),
            "::1>::1");
}

TEST(PairingTest, UdpKeepsTheRouteOfTheTcpConnectionBesideASharedSubnet) {
  EXPECT_EQ(Pairs(Udp("2.0.0.1", "1.0.0.1 2.0.0.1"), Udp("4.0.0.2", "1.0.0.2 4.0.0.2")),
            "1.0.0.1>1.0.0.2 2.0.0.1>4.0.0.2");
}

TEST(PairingTest, RdmaPairsTheRemainingRoutableAddressesInOrder) {
  EXPECT_EQ(Pairs(Rdma("9.0.0.1", "1.0.0.1 fe80::1 fd00::1 2.0.0.1 3.0.0.1"),
                  Rdma("9.0.0.2", "3.0.0.2 5.0.0.2 6.0.0.2 fd09::2")),
            "3.0.0.1>3.0.0.2 1.0.0.1>5.0.0.2 fd00::1>fd09::2 2.0.0.1>6.0.0.2");
  EXPECT_EQ(Pairs(Rdma("9.0.0.1", "fe80::1"), Rdma("9.0.0.2", "fe80::2")), "fe80::1>fe80::2");
  EXPECT_THAT(Pairs(Rdma("9.0.0.1", "1.0.0.1"), Rdma("9.0.0.2", "fd00::2")),
              AllOf(HasSubstr("1.0.0.1"), HasSubstr("fd00::2"), HasSubstr("--address")));
}

TEST(PairingTest, OneHostUsesAnAddressAtBothEndsOnlyIfItHasNothingElse) {
  EXPECT_EQ(Pairs(Rdma("127.0.0.1", "1.0.0.1 2.0.0.1"), Rdma("127.0.0.1", "2.0.0.2 1.0.0.2")),
            "1.0.0.1>1.0.0.2 2.0.0.1>2.0.0.2");
  EXPECT_EQ(Pairs(Rdma("1.0.0.1", "1.0.0.1 1.0.0.2"), Rdma("1.0.0.1", "1.0.0.1 1.0.0.2")),
            "1.0.0.1>1.0.0.1 1.0.0.2>1.0.0.2");
  EXPECT_THAT(Pairs(Rdma("9.0.0.1", "1.0.0.1"), Rdma("9.0.0.2", "1.0.0.1")), HasSubstr("none"));
}

TEST(PairingTest, NamedAddressesPairInOrderAndTheShorterListStartsAgain) {
  EXPECT_EQ(Pairs(Named(Udp("9.0.0.1", "1.0.0.1 2.0.0.1 3.0.0.1")),
                  Named(Udp("9.0.0.2", "2.0.0.2 1.0.0.2"))),
            "1.0.0.1>2.0.0.2 2.0.0.1>1.0.0.2 3.0.0.1>2.0.0.2");
}

TEST(PairingTest, TheSideThatNamesNothingFindsAPartnerForEachEntry) {
  EXPECT_EQ(Pairs(Udp("9.0.0.1", "8.0.0.1 1.0.0.1 2.0.0.1 9.0.0.1"),
                  Named(Udp("9.0.0.2", "2.0.0.2 5.0.0.2 1.0.0.2 1.0.0.3"))),
            "2.0.0.1>2.0.0.2 9.0.0.1>5.0.0.2 1.0.0.1>1.0.0.2 1.0.0.1>1.0.0.3");
  EXPECT_EQ(Pairs(Named(Rdma("9.0.0.1", "5.0.0.1 1.0.0.1")), Rdma("9.0.0.2", "1.0.0.2 2.0.0.2")),
            "5.0.0.1>2.0.0.2 1.0.0.1>1.0.0.2");
}

TEST(PairingTest, NamedAddressesThatCannotMeetAreRefused) {
  const Offer ipv4 = Udp("1.0.0.2", "1.0.0.2 127.0.0.1");
  EXPECT_THAT(Pairs(Named(Udp("1.0.0.1", "1.0.0.1 fd00::1")), Named(Udp("1.0.0.2", "1.0.0.2"))),
              AllOf(HasSubstr("entry 2"), HasSubstr("IPv4 with IPv4")));
  EXPECT_THAT(Pairs(Named(Udp("1.0.0.1", "1.0.0.1")), Named(ipv4)), HasSubstr("loopback"));
  EXPECT_THAT(Pairs(Named(Udp("1.0.0.1", "fd00::1")), ipv4), HasSubstr("the client's fd00::1"));
  EXPECT_THAT(Pairs(Named(Udp("1.0.0.1", "127.0.0.1")), ipv4), HasSubstr("can reach"));
}

TEST(PairingTest, RdmaOnOneSideFallsBackToUdpUnlessADeviceWasNamed) {
  Offer both = Udp("1.0.0.1", "1.0.0.1");
  both.rdma = Candidates("2.0.0.1");
  Offer plain = Udp("1.0.0.2", "1.0.0.2");
  EXPECT_EQ(PairUp(both, plain)->backend, Backend::kUdp);
  EXPECT_THAT(PairUp(both, plain)->notice, HasSubstr("the server has no RDMA device"));
  EXPECT_EQ(PairUp(both, Rdma("1.0.0.2", "2.0.0.2"))->backend, Backend::kRdma);
  EXPECT_THAT(Pairs(plain, Rdma("1.0.0.1", "2.0.0.1")), HasSubstr("server uses RDMA"));
  plain.named_device = true;
  EXPECT_THAT(Pairs(both, plain), HasSubstr("client uses RDMA and the server UDP"));
}

}  // namespace
}  // namespace mprud::setup
