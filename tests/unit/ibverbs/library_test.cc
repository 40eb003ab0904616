// The library and the sessions of `mprud` on the fake fabric: what reaches the NIC, and the user.

#include <mprud/mprud.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/os/crew.h"
#include "tests/unit/ibverbs/fixture.h"
#include "tools/program/session.h"
#include "tools/setup/tcp.h"

namespace mprud::fake {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// An endpoint of the C API, which does its work when it is polled.
class Side {
 public:
  explicit Side(mprud_endpoint_options options) {
    options.struct_size = sizeof(options);
    EXPECT_EQ(mprud_endpoint_open(&options, &endpoint_), MPRUD_OK) << mprud_last_error();
    EXPECT_EQ(mprud_queue_open(endpoint_, 0, &queue_), MPRUD_OK);
    EXPECT_EQ(mprud_listen(queue_), MPRUD_OK);
    EXPECT_EQ(mprud_region_register(endpoint_, bytes_.data(), bytes_.size(), nullptr, &region_),
              MPRUD_OK);
  }
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;
  ~Side() { mprud_endpoint_close(endpoint_); }

  mprud_endpoint* endpoint() const { return endpoint_; }

  mprud_connection Call(const Side& peer, uint32_t priority = 0) {
    const mprud_connection_options options{.struct_size = sizeof(options), .priority = priority};
    mprud_connection connection = 0;
    EXPECT_EQ(mprud_connect(queue_, mprud_endpoint_address(peer.endpoint_), &options, &connection),
              MPRUD_OK);
    return connection;
  }

  void Post(mprud_kind kind, mprud_connection connection) {
    const mprud_operation operation{.struct_size = sizeof(operation),
                                    .kind = static_cast<uint16_t>(kind),
                                    .connection = connection,
                                    .buffer = {bytes_.data(), bytes_.size(), region_}};
    EXPECT_EQ(mprud_post(queue_, &operation), MPRUD_OK);
  }

  // Its next event, or one of zeros. It accepts every caller, and posts a receive.
  mprud_event Poll(int64_t timeout_us = 0) {
    mprud_event event{};
    EXPECT_GE(mprud_poll(queue_, &event, 1, timeout_us), 0);
    if (event.kind == MPRUD_CONNECT_REQUEST) {
      EXPECT_EQ(mprud_accept(queue_, event.connection, nullptr), MPRUD_OK);
      Post(MPRUD_RECEIVE, event.connection);
    }
    return event;
  }

 private:
  mprud_endpoint* endpoint_ = nullptr;
  mprud_queue* queue_ = nullptr;
  mprud_region* region_ = nullptr;
  std::array<std::byte, 8192> bytes_{};
};

class LibraryTest : public FabricTest {
 protected:
  ~LibraryTest() override {
    for (const std::string& name : variables_) unsetenv(name.c_str());
  }

  void Export(const std::string& name, const std::string& value) {
    setenv(variables_.emplace_back(name).c_str(), value.c_str(), 1);
  }

  // Of the first datagram of a new connection.
  ibv_ah_attr RouteOfCall(uint32_t priority, std::optional<uint32_t> traffic_class = {}) {
    const Side peer({.device = "other"});
    Side side({.device = "own"});
    if (traffic_class) {
      EXPECT_EQ(mprud_set_traffic_class(side.endpoint(), priority, *traffic_class), MPRUD_OK);
    }
    Set(own.last_route, {});
    side.Call(peer, priority);
    EXPECT_TRUE(Eventually(
        [&] { return side.Poll().status != MPRUD_OK || Get(own.last_route).is_global != 0; }));
    return Get(own.last_route);
  }

  uint32_t LongestDatagram(const mprud_endpoint_options& options) {
    Side peer({.device = "other", .mtu = 4096});
    Side side(options);
    Set(own.longest_datagram, 0);
    side.Post(MPRUD_SEND, side.Call(peer));
    EXPECT_TRUE(Eventually([&] {
      side.Poll();
      return peer.Poll().kind == MPRUD_RECEIVE;
    }));
    return Get(own.longest_datagram);
  }

  bool AnyRegionIsRelaxed() {
    return fabric.Change([&] {
      return std::ranges::any_of(fabric.regions, [](const auto& entry) {
        return (entry.second->access & IBV_ACCESS_RELAXED_ORDERING) != 0;
      });
    });
  }

  Nic& own = fabric.AddNic("own", {"10.0.0.1"});
  Nic& other = fabric.AddNic("other", {"10.0.0.2"});

 private:
  std::vector<std::string> variables_;
};

TEST_F(LibraryTest, VariablesChooseTheClassLevelAndGid) {
  Export("MPRUD_TCLASS", "104");
  Export("MPRUD_SL", "3");
  Export("MPRUD_GID_INDEX", "2");
  Export("MPRUD_PRIORITY_DSCP", "1,2,3,4,5,6,24");
  const ibv_ah_attr route = RouteOfCall(0);
  EXPECT_EQ(route.grh.traffic_class, 106);
  EXPECT_EQ(route.sl, 3);
  EXPECT_EQ(route.grh.sgid_index, 2);
  Export("MPRUD_ECN", "off");
  EXPECT_EQ(RouteOfCall(7).grh.traffic_class, 96);
}

TEST_F(LibraryTest, AProgramsTrafficClassWinsOverTheVariables) {
  Export("MPRUD_TCLASS", "104");
  EXPECT_EQ(RouteOfCall(0, 0).grh.traffic_class, 2);
  EXPECT_EQ(RouteOfCall(3, 96).grh.traffic_class, 98);
  const Side side({.device = "own"});
  EXPECT_EQ(mprud_set_traffic_class(side.endpoint(), 8, 0), MPRUD_ERR_INVALID);
  EXPECT_EQ(mprud_set_traffic_class(side.endpoint(), 0, 256), MPRUD_ERR_INVALID);
  EXPECT_THAT(mprud_last_error(), HasSubstr("traffic_class is 256"));
}

TEST_F(LibraryTest, AVariableSetsTheMtuAndAnOptionWins) {
  Export("MPRUD_MTU", "512");
  EXPECT_LE(LongestDatagram({.device = "own"}), 512U);
  EXPECT_THAT(LongestDatagram({.device = "own", .mtu = 1024}),
              AllOf(testing::Gt(512U), testing::Le(1024U)));
}

TEST_F(LibraryTest, AVariableSetsThePeerTimeoutAndAnOptionWins) {
  Export("MPRUD_PEER_TIMEOUT", "20ms");
  const Side never_polled({.device = "other"});
  Side patient({.device = "own", .peer_timeout_ms = 600'000});
  Side hasty({.device = "own"});
  patient.Call(never_polled);
  for (int round = 0; round < 2; ++round) {
    hasty.Call(never_polled);
    EXPECT_TRUE(Eventually([&] {
      EXPECT_EQ(patient.Poll().status, MPRUD_OK);
      return hasty.Poll(1000).status == MPRUD_ERR_TIMEOUT;
    }));
  }
}

TEST_F(LibraryTest, OrderingIsRelaxedUnlessAVariableSaysOtherwise) {
  for (const std::string value : {"", "off"}) {
    Export("MPRUD_RELAXED_ORDERING", value);
    const Side side({.device = "own"});
    EXPECT_EQ(AnyRegionIsRelaxed(), value.empty());
  }
}

TEST_F(LibraryTest, ANicGetsASecondCoreUnlessASettingSaysOtherwise) {
  const auto threads_of = [](const mprud_endpoint_options& options) {
    const Side side(options);
    size_t helpers = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string name;
      std::ifstream(task.path() / "comm") >> name;
      helpers += name == "mprud-helper" ? 1 : 0;
    }
    return helpers;
  };
  // One that has been joined may be listed a little longer.
  const auto expect = [&](size_t helpers, const mprud_endpoint_options& options) {
    EXPECT_TRUE(Eventually([&] { return threads_of(options) == helpers; }));
  };
  const size_t spare = os::CountCores() > 1 ? 1 : 0;
  expect(spare, {.device = "own"});
  expect(0, {.device = "own", .settings = "cores=1"});
  expect(0, {.device = "udp", .addresses = "127.0.0.1"});
  Export("MPRUD_CORES", "2");
  expect(spare, {.device = "udp", .addresses = "127.0.0.1"});
  Export("MPRUD_CORES", "17");
  EXPECT_EQ(mprud_list_devices(nullptr, nullptr, 0), MPRUD_ERR_INVALID);
  EXPECT_THAT(mprud_last_error(), HasSubstr("MPRUD_CORES"));
}

TEST_F(LibraryTest, AProgramIsToldOnceThatAllItsPathsShareOneRoute) {
  const auto said_on_opening = [](const mprud_endpoint_options& options) {
    testing::internal::CaptureStderr();
    const Side side(options);
    return testing::internal::GetCapturedStderr();
  };
  own.Imitate(Vendor::kIntel);
  EXPECT_EQ(said_on_opening({.device = "other"}), "");
  EXPECT_EQ(said_on_opening({.device = "own", .paths = 1}), "");
  EXPECT_THAT(said_on_opening({.device = "own"}),
              AllOf(HasSubstr("own:1"), HasSubstr("share one route")));
  EXPECT_EQ(said_on_opening({.device = "own"}), "");
}

TEST_F(LibraryTest, AClientsReversePlacementKeepsWritesInOrderOnBothSides) {
  for (const Placement placement : {Placement::kAuto, Placement::kReverse}) {
    tool::SessionOptions options{.device = {.name = "other"},
                                 .port = Must(setup::Listener::Open("127.0.0.1", 0))->port(),
                                 .bind = "127.0.0.1",
                                 .peer_timeout = std::chrono::seconds(60)};
    auto served = std::async(std::launch::async,
                             [options] { return tool::Session::Serve(options, "test", nullptr); });
    options.device.name = "own";
    options.placement = placement;
    const auto client = Must(tool::Session::Dial(options, "127.0.0.1", {"test"}));
    const auto server = Must(served.get());
    EXPECT_EQ(AnyRegionIsRelaxed(), placement != Placement::kReverse);
  }
}

}  // namespace
}  // namespace mprud::fake
