#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <malloc.h>
#include <netinet/in.h>
#include <rdma/fi_atomic.h>

#include <cstdlib>
#include <string>
#include <utility>

#include "frontends/libfabric/name.h"
#include "tests/system/libfabric/node.h"

namespace mprud::fabric::testing {
namespace {

TEST(Offer, NeedsNoModeAndNoRegistration) {
  const Info info = Ask([](fi_info& hints) { hints.domain_attr->mr_mode = 0; });
  ASSERT_NE(info, nullptr);
  EXPECT_STREQ(info->fabric_attr->prov_name, "mprud");
  EXPECT_EQ(info->mode, 0U);
  EXPECT_EQ(info->domain_attr->mr_mode, 0);
}

TEST(Offer, AProgramOfAnApiBefore15GetsARegistrationModeThatItKnows) {
  const Info info =
      Ask([](fi_info& hints) { hints.domain_attr->mr_mode = FI_MR_UNSPEC; }, FI_VERSION(1, 4));
  ASSERT_NE(info, nullptr);
  EXPECT_EQ(info->domain_attr->mr_mode, FI_MR_SCALABLE);
}

TEST(Offer, IsWithheldFromAProgramThatNeedsMore) {
  EXPECT_EQ(Ask([](fi_info& hints) { hints.caps |= FI_TRIGGER; }), nullptr);
  EXPECT_EQ(Ask([](fi_info& hints) { hints.caps |= FI_MULTICAST; }), nullptr);
  EXPECT_EQ(Ask([](fi_info& hints) { hints.ep_attr->type = FI_EP_MSG; }), nullptr);
  EXPECT_EQ(Ask([](fi_info& hints) { hints.tx_attr->iov_limit = 2; }), nullptr);
  EXPECT_EQ(Ask([](fi_info& hints) { hints.tx_attr->msg_order = FI_ORDER_WAS; }), nullptr);
  EXPECT_EQ(Ask([](fi_info& hints) { hints.domain_attr->cq_data_size = 8; }), nullptr);
}

Info AskFor(const char* node, const char* service, uint64_t flags) {
  fi_info* info = nullptr;
  fi_getinfo(FI_VERSION(1, 17), node, service, flags, Ask().get(), &info);
  return {info, fi_freeinfo};
}

TEST(Offer, ANodeAndServiceNameTheEndpointThatReceivesThere) {
  const std::string address = *Node().name().Address();
  const std::string port = address.substr(address.rfind(':') + 1);  // It is free again.
  const Info source = AskFor(nullptr, port.c_str(), FI_SOURCE);
  const Info destination = AskFor("localhost", port.c_str(), 0);
  ASSERT_TRUE(source && destination);
  const Node server([&](fi_info& hints) {
    std::swap(hints.src_addr, source->src_addr);
    hints.src_addrlen = source->src_addrlen;
  });
  ASSERT_EQ(destination->dest_addrlen, sizeof(Name));
  EXPECT_EQ(static_cast<Name*>(destination->dest_addr)->Describe(), address + "#1");
  EXPECT_EQ(server.name().Describe(), address + "#1");
  EXPECT_EQ(AskFor("127.0.0.1", nullptr, 0)->dest_addr, nullptr);
  EXPECT_EQ(AskFor("127.0.0.1", "65537", 0), nullptr);
  EXPECT_EQ(AskFor("localhost", "7000", FI_NUMERICHOST), nullptr);
}

TEST(Domain, NamesTheVariableThatIsWrong) {
  const Info info = Ask();
  fid_fabric* fabric = nullptr;
  ASSERT_EQ(fi_fabric(info->fabric_attr, &fabric, nullptr), 0);
  for (const auto& [variable, value] :
       {std::pair{"MPRUD_PATHS", "-3"}, std::pair{"FI_MPRUD_PEER_TIMEOUT_MS", "-3"},
        std::pair{"FI_MPRUD_PEER_TIMEOUT_MS", "10s"}}) {
    setenv(variable, value, 1);
    ::testing::internal::CaptureStderr();
    fid_domain* domain = nullptr;
    EXPECT_EQ(fi_domain(fabric, info.get(), &domain, nullptr), -FI_EINVAL);
    EXPECT_THAT(::testing::internal::GetCapturedStderr(), ::testing::HasSubstr(variable));
    unsetenv(variable);
  }
  EXPECT_EQ(fi_close(&fabric->fid), 0);
}

TEST(Domain, WhatIsInUseCannotBeClosed) {
  const Node node;
  EXPECT_EQ(fi_close(&node.domain->fid), -FI_EBUSY);
  EXPECT_EQ(fi_close(&node.cq->fid), -FI_EBUSY);
  EXPECT_EQ(fi_close(&node.av->fid), -FI_EBUSY);
}

TEST(Endpoint, RefusesWhatItCannotDo) {
  Node node;
  const fi_addr_t self = node.Meet(node);
  std::string bytes(Ask()->tx_attr->inject_size + 1, 0);
  const iovec parts[2] = {{bytes.data(), 1}, {bytes.data(), 1}};
  const fi_msg message = {.addr = self};
  EXPECT_EQ(fi_inject(node.ep, bytes.data(), bytes.size(), self), -FI_EMSGSIZE);
  EXPECT_EQ(fi_inject(node.ep, bytes.data(), 1, self + 1), -FI_EINVAL);
  EXPECT_EQ(fi_sendv(node.ep, parts, nullptr, 2, self, nullptr), -FI_EINVAL);
  EXPECT_EQ(fi_sendmsg(node.ep, &message, FI_FENCE), -FI_EBADFLAGS);
  EXPECT_EQ(fi_recvmsg(node.ep, &message, FI_PEEK), -FI_EBADFLAGS);
  EXPECT_EQ(fi_send(node.ep, nullptr, 1, nullptr, self, nullptr), -FI_EINVAL);
  EXPECT_EQ(fi_inject_atomic(node.ep, bytes.data(), 1, self, 0, 0, FI_FLOAT, FI_BOR),
            -FI_EOPNOTSUPP);
}

TEST(AddressVector, KeepsGoodNamesAndReusesFreeIndices) {
  Node node;
  char names[3][FI_NAME_MAX] = {};
  size_t length = 0;
  EXPECT_EQ(fi_getname(&node.ep->fid, nullptr, &length), -FI_ETOOSMALL);
  ASSERT_EQ(length, size_t{FI_NAME_MAX});
  ASSERT_EQ(fi_getname(&node.ep->fid, names[0], &length), 0);
  ASSERT_EQ(fi_getname(&node.ep->fid, names[2], &length), 0);
  fi_addr_t addresses[3];
  EXPECT_EQ(fi_av_insert(node.av, names, 3, addresses, 0, nullptr), 2);
  EXPECT_THAT(addresses, ::testing::ElementsAre(0, FI_ADDR_NOTAVAIL, 1));

  ASSERT_EQ(fi_av_lookup(node.av, 1, names[1], &length), 0);
  char text[100];
  length = sizeof text;
  EXPECT_THAT(fi_av_straddr(node.av, names[1], text, &length),
              ::testing::MatchesRegex("udp://127.0.0.1:[0-9]+#1"));

  EXPECT_EQ(fi_av_remove(node.av, addresses, 1, 0), 0);
  EXPECT_EQ(fi_av_remove(node.av, addresses, 1, 0), -FI_EINVAL);
  EXPECT_EQ(fi_inject(node.ep, nullptr, 0, 0), -FI_EINVAL);
  EXPECT_EQ(node.Meet(node), 0U);
}

TEST(AddressVector, TakesSocketAddresses) {
  const Adjust sockets = [](fi_info& hints) { hints.addr_format = FI_SOCKADDR; };
  Node a(sockets);
  Node b(sockets);
  const auto meet = [](const Node& node, const Node& other) {
    sockaddr_in names[2] = {};
    size_t length = sizeof names;
    EXPECT_EQ(fi_getname(&other.ep->fid, names, &length), 0);
    EXPECT_EQ(length, sizeof names[0]);
    EXPECT_EQ(ntohl(names[0].sin_addr.s_addr), INADDR_LOOPBACK);
    EXPECT_EQ(fi_av_insert(node.av, names, 2, nullptr, 0, nullptr), 1);
  };
  meet(a, b);
  meet(b, a);
  std::string got(2, 0);
  b.Receive(got, 1, 0, /*from=*/0);
  a.Send(0, "hi", 1);
  EXPECT_EQ(b.Next().source, 0U);
  EXPECT_EQ(got, "hi");
  fid_ep* second = nullptr;
  EXPECT_EQ(fi_endpoint(a.domain, Ask(sockets).get(), &second, nullptr), -FI_ENOSPC);
}

TEST(AddressVector, ANameThatIsInTwiceIsStillASourceOnceOneIsRemoved) {
  Node a;
  Node b;
  fi_addr_t first = b.Meet(a);
  const fi_addr_t second = b.Meet(a);
  const auto source = [&] {
    std::string none;
    b.Receive(none, 1);
    a.Send(a.Meet(b), none, 1);
    return b.Next().source;
  };
  EXPECT_EQ(source(), first);
  ASSERT_EQ(fi_av_remove(b.av, &first, 1, 0), 0);
  EXPECT_EQ(source(), second);
}

TEST(AddressVector, NamesThatAreRemovedTakeNoMemory) {
  constexpr uint16_t kNames = 10'000;
  const Node node;
  Name name = Name::Pack("udp://127.0.0.1:1", 0).value_or(Name{});
  const size_t before = mallinfo2().uordblks;
  for (; name.endpoint < kNames; ++name.endpoint) {
    fi_addr_t address = FI_ADDR_NOTAVAIL;
    ASSERT_EQ(fi_av_insert(node.av, &name, 1, &address, 0, nullptr), 1);
    ASSERT_EQ(fi_av_remove(node.av, &address, 1, 0), 0);
  }
  EXPECT_LT(mallinfo2().uordblks, before + kNames * sizeof name / 2);
}

// The entries are made from a pattern, in which '@' stands for their number.
std::string AddressOf(std::string address, const std::string& pattern, int entries) {
  for (int i = 1; i <= entries; ++i) {
    for (const char letter : pattern) {
      address += letter == '@' ? std::to_string(i) : std::string(1, letter);
    }
    if (i < entries) address += ',';
  }
  return address;
}

TEST(Names, HoldTheAddressesOfLargeHosts) {
  for (const std::string& address : {
           AddressOf("udp://", "10.77.@.1:4@01@", 2),
           AddressOf("udp://", "10.@.@.@:4@01@", 8),
           AddressOf("udp://", "[fd77:1:2:@:5054:ff:fe12:345@]:4@01@", 4),
           AddressOf("udp://", "1@.2@.3@.4@:7000", 8) + ",0.0.0.0:7000",
           AddressOf("udp://", "[@a@b:@c@d:@e@f:@1@2:@3@4:@5@6:@7@8:@9@a]:7000", 2) + ",[::]:7000",
           AddressOf("rdma://", "10.77.@.1:0/@/@123@", 8),
           AddressOf("rdma://", "[fe80::2:c903:a1:b2c@]:@00/@/@123@", 4),
       }) {
    const std::optional<Name> name = Name::Pack(address, 3);
    ASSERT_TRUE(name) << address;
    EXPECT_EQ(name->Describe(), address + "#3");
  }
}

TEST(Names, RefuseWhatIsTooLongOrNoAddress) {
  EXPECT_FALSE(Name::Pack(AddressOf("udp://", "10.@.@.@:@", 20), 1));
  for (const char* text : {"", "udp://", "tcp://10.0.0.1:1", "udp://10.0.0.1:65536",
                           "udp://10.0.0.1:1,", "rdma://10.0.0.1:1"}) {
    EXPECT_FALSE(Name::Pack(text, 1)) << text;
  }
  Name junk;
  junk.packed.fill(0xff);
  EXPECT_FALSE(junk.Address());
}

}  // namespace
}  // namespace mprud::fabric::testing
