// What an endpoint can be told and what it tells: settings, devices, addresses and counters.

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/api/fixture.h"

namespace mprud::api_test {
namespace {

using testing::HasSubstr;

std::string PortOf(const Side& side) {
  const std::string address = side.endpoint.address();
  return address.substr(address.rfind(':') + 1);
}

using Description = Api;
IN_BOTH_MODES(Description);

TEST_P(Description, ARequestTellsThePeersAddressWhichLeadsBackToIt) {
  Side& caller = Add({.addresses = "127.0.0.2,127.0.0.3"});
  caller.queue.Listen();
  static_cast<void>(caller.queue.Connect(server_.endpoint.address()));
  const Connection request = Await(server_.queue, MPRUD_CONNECT_REQUEST).connection;
  const std::string address = server_.endpoint.PeerAddress(request);
  EXPECT_EQ(address, caller.endpoint.address());
  EXPECT_EQ(server_.endpoint.PeerAddress(request + 1), "");
  static_cast<void>(server_.queue.Connect(address));
  Await(caller.queue, MPRUD_CONNECT_REQUEST);
}

TEST_P(Description, AHostsNameStandsForItsAddress) {
  Join(client_, {}, {}, "udp://localhost:" + PortOf(server_));
  EXPECT_EQ(client_.endpoint.PeerAddress(client_.connection), server_.endpoint.address());
  Connection connection = 0;
  for (const char* no_name : {"udp://127.0.0.1x:7", "udp://127.1:7", "udp://local host:7"}) {
    EXPECT_TRUE(IsInvalid(mprud_connect(client_.queue.get(), no_name, nullptr, &connection),
                          "has the entry"));
  }
}

TEST_P(Description, APortThatIsTakenGivesWayOnRequest) {
  const auto port = static_cast<uint32_t>(std::stoul(PortOf(server_)));
  Side& other = Add({.flags = MPRUD_PORT_IF_FREE, .port = port});
  EXPECT_NE(PortOf(other), PortOf(server_));
  Join(other);
}

TEST_P(Description, AConnectionTellsItsRoundTripAndPaths) {
  Side& side = Add({.flags = MPRUD_ANSWERS_FIRST | MPRUD_YIELD_WHEN_IDLE,
                    .settings = "paths=3 mtu=1000 idle_after=never",
                    .bulk_connections = 1});
  Join(side);
  const Memory& from = Register(side, Bytes(kMiB));
  const Memory& to = Register(server_, Bytes(kMiB), {.flags = kAllRights});
  Do(side, Write(side.connection, from.bytes, to.At(0)).In(from.region));
  EXPECT_GT(side.endpoint.Counter("round_trip_ns", side.connection), 0);
  EXPECT_EQ(side.endpoint.Counter("mtu", side.connection), 1000);
  const std::vector<mprud_path> paths = side.endpoint.Paths(side.connection);
  ASSERT_EQ(paths.size(), 3);
  EXPECT_GE(paths[0].bytes_sent + paths[1].bytes_sent + paths[2].bytes_sent, kMiB);
  EXPECT_GT(paths[0].up + paths[1].up + paths[2].up, 0);
  EXPECT_EQ(mprud_paths(side.endpoint.get(), side.connection, nullptr, 0), 3);
  EXPECT_TRUE(IsInvalid(mprud_paths(side.endpoint.get(), side.connection, nullptr, 1), "of paths"));
}

TEST_P(Description, AConnectionIsIdleAfterTheTimeThatASettingGives) {
  // Once a slow peer has missed its reports, a connection stays awake for half the peer timeout.
  Side& side = Add({.peer_timeout_ms = 1200, .settings = "idle_after=5ms"});
  Join(side);
  // The default is a second. A pause of the machine adds to any try, so the best of five counts.
  constexpr std::chrono::milliseconds kTooLong(900);
  std::chrono::nanoseconds least = kTooLong;
  for (int attempt = 0; attempt < 5 && least >= kTooLong; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    Do(side, Write(side.connection, {}, {}));
    WorkUntil([&] { return side.endpoint.Paths(side.connection).empty(); });
    least = std::min(least, std::chrono::steady_clock::now() - start);
  }
  EXPECT_LT(least, kTooLong);
}

TEST_P(Description, CopyPlacementLandsNothingInPlace) {
  Side& side = Add({.settings = "placement=copy"});
  Join(side);
  const Memory& into = Register(side, Bytes(kMiB));
  const Memory& from = Register(server_, Bytes(kMiB), {.flags = kAllRights});
  Do(side, Read(side.connection, into.bytes, from.At(0)).In(into.region));
  EXPECT_EQ(side.endpoint.Counter("chunks_in_place"), 0);
  EXPECT_GT(side.endpoint.Counter("chunks_copied"), 0);
}

TEST_P(Description, EveryCounterCanBeListedAndRead) {
  Join(client_);
  mprud_endpoint* endpoint = client_.endpoint.get();
  uint64_t value = 0;
  uint32_t index = 0;
  for (; const char* name = mprud_counter_name(index); ++index) {
    EXPECT_TRUE(mprud_counter(endpoint, 0, name, &value) == MPRUD_OK ||
                mprud_counter(endpoint, client_.connection, name, &value) == MPRUD_OK)
        << name;
  }
  EXPECT_GT(index, 20);
  EXPECT_EQ(client_.endpoint.Counter("connections"), 1);
  EXPECT_EQ(client_.endpoint.Counter("registrable_bytes"), UINT64_MAX);
  EXPECT_TRUE(Fails(mprud_counter(endpoint, 0, "round_trip_ns", &value), MPRUD_ERR_NOT_FOUND,
                    "only a connection"));
}

TEST_P(Description, AnEndpointAppendsItsCountersOnceWhenAskedOrWhenItCloses) {
  const std::string path = testing::TempDir() + "/counters";
  std::filesystem::remove(path);
  Side& early = Add({.adapter = "mine"});
  Side& late = Add();
  Join(late);
  Do(late, Write(late.connection, {}, {}));
  setenv("MPRUD_COUNTERS", (path + "\r").c_str(), 1);  // As a script from Windows sets it.
  EXPECT_EQ(mprud_append_counters(early.endpoint.get()), MPRUD_OK);
  Remove(late);
  Remove(early);
  unsetenv("MPRUD_COUNTERS");
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  EXPECT_THAT(lines, testing::ElementsAre(HasSubstr(R"({"adapter":"mine",)"),
                                          HasSubstr(R"("messages_sent":1,)")));
}

TEST(Settings, AWrongOneIsNamedAndAGoodOneWinsOverItsVariable) {
  const auto list = [](const char* settings) {
    const mprud_endpoint_options options = OnLoopback({.settings = settings});
    return mprud_list_devices(&options, nullptr, 0);
  };
  EXPECT_TRUE(IsInvalid(list("ecn=off tclas=4"), "did you mean 'tclass'?"));
  EXPECT_TRUE(IsInvalid(list("counters=file"), "unknown"));
  EXPECT_TRUE(IsInvalid(list("ecn"), "name=value"));
  EXPECT_TRUE(IsInvalid(list("tclass=256"), "0 to 255"));
  EXPECT_TRUE(IsInvalid(list("placement=coppy"), "'copy'"));
  setenv("MPRUD_SL", "high", 1);
  EXPECT_TRUE(IsInvalid(list(""), "MPRUD_SL"));
  EXPECT_EQ(list(" sl=0  warnings=off "), 1);
  unsetenv("MPRUD_SL");
  EXPECT_THROW(Endpoint(OnLoopback({.adapter = "a\"b"})), Error);
}

TEST(Devices, AreListedInTermsThatOpenThem) {
  const std::vector<mprud_device> devices =
      ListDevices(OnLoopback({.addresses = "127.0.0.3,127.0.0.2"}));
  ASSERT_EQ(devices.size(), 2);
  EXPECT_EQ(devices[1].is_rdma, 0);
  const Endpoint endpoint({.device = devices[1].name, .addresses = devices[1].address});
  EXPECT_TRUE(endpoint.address().starts_with("udp://127.0.0.2:"));
  EXPECT_EQ(endpoint.Counter("mtu"), devices[1].mtu);
  const mprud_endpoint_options absent{.struct_size = sizeof absent, .device = "nosuch_0"};
  EXPECT_TRUE(IsInvalid(mprud_list_devices(&absent, nullptr, 0), "nosuch_0"));
}

TEST(ShortAddresses, LeadBackToTheAddress) {
  for (const char* address :
       {"udp://10.1.2.3:7001", "udp://10.0.0.1:7,10.0.1.1:7,0.0.0.0:7", "udp://[fd00::1]:65535",
        "rdma://10.0.0.1:0/0/17,[fe80::2]:4/63/16777215"}) {
    Bytes bytes = PackAddress(address);
    EXPECT_EQ(UnpackAddress(bytes), address);
    bytes.resize(64);
    EXPECT_EQ(UnpackAddress(bytes), address);
  }
  EXPECT_EQ(PackAddress("udp://10.1.2.3:7001").size(), 13);
}

TEST(ShortAddresses, HaveOnlyOneForm) {
  const char* const address = "udp://10.1.2.3:7001";
  std::array<uint8_t, 14> bytes{};
  char text[MPRUD_MAX_ADDRESS];
  EXPECT_TRUE(IsInvalid(mprud_address_unpack(bytes.data(), bytes.size(), text), "no short"));
  EXPECT_TRUE(Fails(mprud_address_pack(address, bytes.data(), 12), MPRUD_ERR_FULL, "13 bytes"));
  EXPECT_TRUE(IsInvalid(mprud_address_pack("udp://localhost:7", bytes.data(), 14), "the entry"));
  bytes.fill(1);
  ASSERT_EQ(mprud_address_pack(address, bytes.data(), bytes.size()), 13);
  EXPECT_EQ(mprud_address_unpack(bytes.data(), bytes.size(), text), MPRUD_OK);
  EXPECT_TRUE(IsInvalid(mprud_address_unpack(bytes.data(), 12, text), "no short"));
  bytes.back() = 1;
  EXPECT_TRUE(IsInvalid(mprud_address_unpack(bytes.data(), bytes.size(), text), "no short"));
}

}  // namespace
}  // namespace mprud::api_test
