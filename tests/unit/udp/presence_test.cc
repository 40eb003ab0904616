// Which addresses are offered, and which are tried, on hosts that are made up.

#include "backends/udp/presence.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace mprud::udp {
namespace {

using testing::ElementsAre;
using Interfaces = std::vector<os::Interface>;
using Texts = std::vector<std::string>;

os::Interface Link(const std::string& name, const std::string& ip, uint32_t mtu = 1500) {
  return {name, os::ParseGid(ip).value(), 120, mtu, true, name == "lo"};
}

Presence PresenceOf(const Interfaces& interfaces, const std::string& default_route = "") {
  std::vector<os::Candidate> candidates;
  for (const os::Interface& one : interfaces) {
    candidates.push_back({one.gid, one.prefix_bits, one.mtu, one.name});
  }
  return ChoosePresence(candidates, interfaces, default_route);
}

// The address that is bound, and then those offered.
Texts Offer(const Interfaces& interfaces, const std::string& default_route = "") {
  const Presence presence = PresenceOf(interfaces, default_route);
  Texts texts{os::FormatGid(presence.bound.gid)};
  for (const verbs::Gid& gid : presence.offered) texts.push_back(os::FormatGid(gid));
  return texts;
}

Texts Tried(const Texts& offered, const Interfaces& own, const std::string& bound = "0.0.0.0") {
  const auto contact = [](const std::string& ip) { return Contact{{os::ParseGid(ip).value()}}; };
  std::vector<Contact> contacts;
  for (const std::string& ip : offered) contacts.push_back(contact(ip));
  Texts texts;
  for (const Contact& one : OrderByReach(contacts, std::vector{contact(bound).address.gid}, own)) {
    texts.push_back(os::FormatGid(one.address.gid));
  }
  return texts;
}

TEST(Presence, OneAddressIsBoundAsItIs) {
  EXPECT_THAT(Offer({Link("lo", "127.0.0.1"), Link("eth0", "fd00::1"), Link("eth0", "10.0.0.1")}),
              ElementsAre("10.0.0.1", "10.0.0.1"));
  EXPECT_THAT(Offer({Link("lo", "127.0.0.1"), Link("lo", "::1")}),
              ElementsAre("127.0.0.1", "127.0.0.1"));
}

TEST(Presence, TheBridgesOfGuestsAreOfferedOnlyIfThereIsNothingElse) {
  for (const char* name : {"docker0", "virbr0", "cni0", "br-0123456789ab", "flannel.1"}) {
    const os::Interface bridge = Link(name, "172.17.0.1");
    EXPECT_THAT(Offer({bridge, Link("br-data", "10.0.0.1")}), ElementsAre("0.0.0.0", "10.0.0.1"));
    EXPECT_THAT(Offer({bridge, Link("eth0", "fd00::1")}), ElementsAre("fd00::1", "fd00::1"));
    EXPECT_THAT(Offer({bridge, Link("lo", "127.0.0.1")}), ElementsAre("172.17.0.1", "172.17.0.1"));
    EXPECT_THAT(Offer({Link("eth0", "10.0.0.1"), bridge}, name),
                ElementsAre("0.0.0.0", "172.17.0.1", "10.0.0.1"));
  }
}

TEST(Presence, TheDefaultRouteComesFirstAndTunnelsAndSecondAddressesLast) {
  Interfaces interfaces{Link("office", "10.8.0.1", 16000), Link("eth0", "10.0.0.1", 9000),
                        Link("eth0", "10.0.0.9"), Link("eth1", "10.1.0.1")};
  interfaces[0].has_neighbours = false;
  EXPECT_THAT(Offer(interfaces, "eth1"),
              ElementsAre("0.0.0.0", "10.1.0.1", "10.0.0.1", "10.8.0.1", "10.0.0.9"));
  EXPECT_EQ(PresenceOf(interfaces, "eth1").bound.mtu, 9000);
}

TEST(Presence, AnOfferIsBounded) {
  Interfaces ipv4;
  Interfaces ipv6;
  for (int i = 0; i < 12; ++i) {
    ipv4.push_back(Link("eth" + std::to_string(i), "10.0." + std::to_string(i) + ".1"));
    ipv6.push_back(Link("eth" + std::to_string(i), "fd00:" + std::to_string(i) + "::1"));
  }
  EXPECT_EQ(PresenceOf(ipv4).offered.size(), 8);
  EXPECT_THAT(Offer(ipv6), ElementsAre("::", "fd00::1", "fd00:1::1"));
}

TEST(Presence, NeighboursAreTriedFirstAndOnesOwnAddressesNever) {
  const Interfaces own{Link("eth0", "10.0.2.15"), Link("wg0", "10.8.0.1"), Link("eth1", "10.1.0.1"),
                       Link("eth2", "10.2.0.1")};
  const Texts offered{"10.0.2.15", "192.168.5.2", "10.2.0.2", "10.1.0.2", "10.8.0.2"};
  EXPECT_THAT(Tried(offered, own), ElementsAre("10.2.0.2", "10.1.0.2", "192.168.5.2", "10.8.0.2"));
  EXPECT_THAT(Tried(offered, own, "10.1.0.1"),
              ElementsAre("10.1.0.2", "192.168.5.2", "10.2.0.2", "10.8.0.2"));
  EXPECT_THAT(Tried({"10.0.2.15", "10.1.0.1"}, own), ElementsAre("10.0.2.15"));
}

}  // namespace
}  // namespace mprud::udp
