// Pools that run out, and calls and settings that are wrong.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tests/support/network.h"
#include "tests/unit/transport/placements.h"

namespace mprud::test {
namespace {

using testing::HasSubstr;

struct Setting {
  std::string name;
  uint32_t EndpointConfig::*field;
  uint32_t value;
};

std::vector<Setting> LeastSettings() {
  return {{"paths", &EndpointConfig::paths, 1},
          {"lanes", &EndpointConfig::lanes, 0},
          {"lane_depth", &EndpointConfig::lane_depth, 1},
          {"slots", &EndpointConfig::slots, 1},
          {"shared_depth", &EndpointConfig::shared_depth, 2},
          {"send_depth", &EndpointConfig::send_depth, 4},
          {"buffers", &EndpointConfig::buffers, 0},
          {"operations", &EndpointConfig::operations, 1},
          {"transmissions", &EndpointConfig::transmissions, 1},
          {"connections", &EndpointConfig::connections, 1}};
}

template <typename Outcome>
void ExpectError(const Outcome& outcome, Code code, const std::string& words) {
  ASSERT_EQ(outcome.code(), code) << words;
  EXPECT_THAT(outcome.error().message, HasSubstr(words));
}

void ExpectMessagesArrive(const HostConfig& config) {
  for (const double faults : {0.0, 0.03}) {
    SCOPED_TRACE(testing::Message() << "faults " << faults);
    Pair pair(config);
    pair.Disturb(faults);
    for (const size_t size : {kSmall, size_t{10} * kMtu, 4 * kLarge}) {
      ASSERT_TRUE(pair.Delivers(pair.a, pair.b, size));
      // This time the receive is late.
      const Transfer& send = pair.b.Send(size);
      pair.RunFor(std::chrono::milliseconds(1));
      ASSERT_TRUE(pair.Arrives(send, pair.a.Receive(size)));
    }
    EXPECT_TRUE(pair.ClosesCleanly());
  }
}

class ScarcityTest : public PlacementTest {};
INSTANTIATE_TEST_SUITE_P(, ScarcityTest, EveryPosting(), testing::PrintToStringParamName());

TEST_P(ScarcityTest, MessagesArriveWithAnyOnePoolAtItsSmallest) {
  for (const Setting& least : LeastSettings()) {
    SCOPED_TRACE(least.name);
    HostConfig scarce = config;
    scarce.endpoint.*least.field = least.value;
    ExpectMessagesArrive(scarce);
  }
}

TEST_P(ScarcityTest, MessagesArriveWithEveryPoolAtItsSmallest) {
  for (const Setting& least : LeastSettings()) config.endpoint.*least.field = least.value;
  ExpectMessagesArrive(config);
  config.endpoint.lanes = config.endpoint.buffers = 1;
  ExpectMessagesArrive(config);
}

TEST(ExhaustionTest, ConnectFailsWithoutAddressHandlesAndOtherConnectionsGoOn) {
  Pair pair({.address_handles = 6}, {});
  ExpectError(pair.client.endpoint().Connect(pair.server.endpoint().address()),
              Code::kDeviceFailure, "address handles");
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kLarge));
  EXPECT_TRUE(pair.ClosesCleanly());
  End& again = pair.client.Connect(pair.server);
  EXPECT_TRUE(pair.Delivers(again, pair.Establish(again, pair.server), kSmall));
}

TEST(ExhaustionTest, AcceptFailsWithoutAddressHandlesAndOtherConnectionsGoOn) {
  // With one handle to spare the refusal can be sent; with none the client must time out.
  for (const uint32_t spare : {1, 0}) {
    Pair pair({}, {.address_handles = 4 + spare});
    pair.server.AnswerByHand();
    End& second = pair.client.Connect(pair.server);
    End& request = pair.AwaitRequest(pair.server, 1);
    ExpectError(pair.server.endpoint().Accept(request.id()), Code::kDeviceFailure,
                "address handles");
    request.Close();
    EXPECT_TRUE(pair.Closes(second, spare > 0 ? Code::kRejected : Code::kPeerTimeout));
    EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kLarge));
  }
}

TEST(ExhaustionTest, AFullConnectionTableRefusesBothWays) {
  HostConfig single;
  single.endpoint.connections = 1;
  Pair pair({}, single);
  ExpectError(pair.server.endpoint().Connect(pair.client.endpoint().address()), Code::kExhausted,
              "all 1 connections");
  EXPECT_TRUE(pair.Closes(pair.client.Connect(pair.server), Code::kRejected));
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kSmall));
}

TEST(ExhaustionTest, AnOperationIsRefusedUntilAnEarlierOneIsPolled) {
  HostConfig single;
  single.endpoint.operations = 1;
  Pair pair(single);
  const Transfer& send = pair.a.Send(kSmall);
  ExpectError(pair.client.endpoint().Send(pair.a.id(), {}, nullptr, 0), Code::kExhausted,
              "all 1 operations");
  EXPECT_TRUE(pair.Arrives(send, pair.b.Receive(kSmall)));
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kSmall));
}

TEST(ArgumentTest, ABufferMustLieWithinItsRegion) {
  Pair pair;
  Endpoint& endpoint = pair.client.endpoint();
  Bytes memory(300);
  const std::span all(memory);
  const auto region = pair.client.nic().Register(all.subspan(100, 100), verbs::Access::kWritable);
  for (const std::span<std::byte> outside : {all.subspan(99, 2), all.subspan(199, 2), all}) {
    ExpectError(endpoint.Send(pair.a.id(), outside, (*region).get(), 0), Code::kInvalidArgument,
                "not within the region");
    ExpectError(endpoint.Receive(pair.a.id(), outside, (*region).get(), 0), Code::kInvalidArgument,
                "not within the region");
  }
  ExpectError(endpoint.Send(pair.a.id(), all, nullptr, 0), Code::kInvalidArgument, "300 bytes");
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kSmall));
}

TEST(ArgumentTest, AnOldOrInventedIdNamesNoConnection) {
  Pair pair;
  ASSERT_TRUE(pair.ClosesCleanly());
  End& next = pair.client.Connect(pair.server);
  End& far = pair.Establish(next, pair.server);
  Endpoint& endpoint = pair.client.endpoint();
  for (const ConnectionId id : {pair.a.id(), ConnectionId{}, ConnectionId{UINT32_MAX, 1}}) {
    for (const Status& status :
         {endpoint.Send(id, {}, nullptr, 0), endpoint.Receive(id, {}, nullptr, 0),
          endpoint.Accept(id), endpoint.Reject(id), endpoint.Close(id), endpoint.Abort(id)}) {
      ExpectError(status, Code::kNotConnected, "unknown or has closed");
    }
    EXPECT_EQ(endpoint.Inspect(id).code(), Code::kNotConnected);
  }
  EXPECT_TRUE(pair.Delivers(next, far, kSmall));
}

TEST(ArgumentTest, ACallMustFitTheStateOfItsConnection) {
  Pair pair;
  Endpoint& server = pair.server.endpoint();
  ExpectError(server.Accept(pair.b.id()), Code::kNotConnected, "no request");
  ExpectError(server.Reject(pair.b.id()), Code::kNotConnected, "no request");

  pair.server.AnswerByHand();
  pair.client.Connect(pair.server);
  ExpectError(server.Send(pair.AwaitRequest(pair.server, 1).id(), {}, nullptr, 0),
              Code::kNotConnected, "not been accepted");

  pair.b.Close();
  ExpectError(server.Receive(pair.b.id(), {}, nullptr, 0), Code::kNotConnected, "closing");
}

TEST(ArgumentTest, AnEmptyAddressIsRefused) {
  Network network;
  ExpectError(network.AddHost().endpoint().Connect({}), Code::kInvalidArgument, "address is empty");
  EXPECT_TRUE(network.Drains());
}

TEST(ConfigTest, ASettingOutOfRangeIsNamedWithItsValue) {
  Network network;
  sim::Nic& nic = network.AddHost().nic();
  for (const Setting& least : LeastSettings()) {
    for (const uint32_t value : {least.value - 1, uint32_t{1} << 30}) {
      EndpointConfig config;
      config.*least.field = value;
      ExpectError(Endpoint::Create(nic, config), Code::kInvalidArgument,
                  least.name + " is " + std::to_string(value));
    }
  }
  ExpectError(Endpoint::Create(nic, {.paths = 65}), Code::kInvalidArgument, "from 1 to 64");
  ExpectError(Endpoint::Create(nic, {.peer_timeout = {}}), Code::kInvalidArgument, "peer_timeout");
}

TEST(ConfigTest, ADeviceThatCannotServeIsRefused) {
  const Network network;
  const auto expect_refused = [&](const sim::NicConfig& config, const std::string& words) {
    sim::Nic nic(config, network);
    ExpectError(Endpoint::Create(nic, {}), Code::kInvalidArgument, words);
  };
  const std::vector<verbs::Address> addresses = {{.gid = Place{}.gid()}};
  expect_refused({}, "number of ports is 0");
  expect_refused({.ports = {{.mtu = 255, .addresses = addresses}}}, "MTU is 255");
  expect_refused({.ports = {{.mtu = kMtu}}}, "number of addresses is 0");
  expect_refused({.ports = {{.mtu = kMtu, .addresses = addresses}}, .max_send_entries = 1},
                 "gather entries is 1");
}

}  // namespace
}  // namespace mprud::test
