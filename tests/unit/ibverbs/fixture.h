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

#include "backends/host/clock.h"
#include "backends/ibverbs/ibverbs.h"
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
  const Time deadline = host::Now() + std::chrono::seconds(20);
  for (int turn = 0; host::Now() < deadline; ++turn) {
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

  template <typename T>
  T Get(const T& field) {
    return fabric.Change([&] { return field; });
  }
  template <typename T>
  void Set(T& field, const std::type_identity_t<T>& value) {
    fabric.Change([&] { field = value; });
  }

  Fabric fabric;
};

}  // namespace mprud::fake

#endif  // MPRUD_TESTS_UNIT_IBVERBS_FIXTURE_H_
