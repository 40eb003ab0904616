// A test on the fake fabric. It fails if a NIC is misused, or if anything made on one is left over.

#ifndef MPRUD_TESTS_UNIT_IBVERBS_FIXTURE_H_
#define MPRUD_TESTS_UNIT_IBVERBS_FIXTURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "backends/ibverbs/plan.h"
#include "backends/os/clock.h"
#include "tests/unit/ibverbs/fake.h"

namespace mprud::fake {

// The test cannot go on without the value.
template <typename T>
T Must(Result<T> result) {
  if (result.ok()) return *std::move(result);
  ADD_FAILURE() << result.error().message;
  std::abort();
}

// The backend's threads and its look at events run on real time.
inline bool Eventually(const std::function<bool()>& done) {
  const Time deadline = os::Now() + std::chrono::seconds(20);
  for (int turn = 0; os::Now() < deadline; ++turn) {
    if (done()) return true;
    if (turn % 16 == 15) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return false;
}

class FabricTest : public testing::Test {
 protected:
  ~FabricTest() override {
    EXPECT_THAT(fabric.misuses, testing::IsEmpty());
    EXPECT_EQ(fabric.objects, 0);
    EXPECT_EQ(fabric.unacknowledged_events, 0);
  }

  void TearDown() override { Set(fabric.neighbours_block, false); }

  ibverbs::Plan Plan(const os::DeviceOptions& options) const {
    return ibverbs::Plan::Make(options, interfaces, fabric);
  }
  Result<std::unique_ptr<os::Device>> OpenDevice(const os::DeviceOptions& options) const {
    return Plan(options).Open(options);
  }

  // Gives the first port of the NIC these addresses and no other, each in a /24 or /64.
  void Address(Nic& nic, const std::vector<std::string>& addresses) {
    nic.ports[0].gids.clear();
    for (const std::string& text : addresses) {
      const verbs::Gid gid = Gid(text);
      nic.ports[0].gids.emplace(nic.ports[0].gids.size(), GidEntry{gid});
      interfaces.push_back({"eth0", gid, static_cast<uint8_t>(verbs::Ipv4FromGid(gid) ? 120 : 64)});
    }
  }

  template <typename T>
  T Get(const T& field) {
    return fabric.Change([&] { return field; });
  }
  template <typename T>
  void Set(T& field, const std::type_identity_t<T>& value) {
    fabric.Change([&] { field = value; });
  }

  Fabric fabric;
  std::vector<os::Interface> interfaces;
};

}  // namespace mprud::fake

#endif  // MPRUD_TESTS_UNIT_IBVERBS_FIXTURE_H_
