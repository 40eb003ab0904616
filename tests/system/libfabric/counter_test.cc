#include <gtest/gtest.h>

#include <string>

#include "tests/system/libfabric/node.h"

namespace mprud::fabric::testing {
namespace {

// As MPICH does it: writes and reads ask for no completion, and a counter tells of their end.
TEST(Counting, TellsOfTheKindsThatItIsBoundTo) {
  constexpr int kWaitMs = 60'000;
  Node a;
  Node b;
  std::string target(100'000, '.');
  b.Register(target, FI_REMOTE_READ | FI_REMOTE_WRITE, 7);
  const fi_addr_t to_b = a.Meet(b);
  fi_cntr_attr attributes = {.wait_obj = FI_WAIT_UNSPEC};
  fid_cntr* counter = nullptr;
  ASSERT_EQ(fi_cntr_open(a.domain, &attributes, &counter, nullptr), 0);
  a.CloseEndpoint();
  ASSERT_EQ(fi_endpoint(a.domain, Ask().get(), &a.ep, nullptr), 0);
  ASSERT_EQ(fi_ep_bind(a.ep, &a.av->fid, 0), 0);
  ASSERT_EQ(fi_ep_bind(a.ep, &a.cq->fid, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION), 0);
  EXPECT_EQ(fi_ep_bind(a.ep, &counter->fid, FI_RECV), -FI_ENOSYS);
  ASSERT_EQ(fi_ep_bind(a.ep, &counter->fid, FI_READ | FI_WRITE), 0);
  EXPECT_EQ(fi_ep_bind(a.ep, &counter->fid, FI_READ), -FI_EINVAL);
  ASSERT_EQ(fi_enable(a.ep), 0);

  const std::string bytes = Pattern(target.size());
  std::string back(bytes.size(), 0);
  a.Send(to_b, "not counted", 0);
  a.Post([&] { return fi_write(a.ep, bytes.data(), bytes.size(), nullptr, to_b, 0, 7, nullptr); });
  a.Post([&] { return fi_read(a.ep, back.data(), back.size(), nullptr, to_b, 0, 7, nullptr); });
  ASSERT_EQ(fi_cntr_wait(counter, 2, kWaitMs), 0);
  EXPECT_TRUE(back == bytes);
  EXPECT_EQ(fi_cntr_wait(counter, 3, 1), -FI_ETIMEDOUT);

  a.Post([&] { return fi_inject_write(a.ep, bytes.data(), 1, to_b, 0, 8); });
  EXPECT_NE(a.Next().err, 0);
  EXPECT_EQ(fi_cntr_readerr(counter), 1U);
  EXPECT_EQ(fi_cntr_add(counter, 5), 0);
  EXPECT_EQ(fi_cntr_read(counter), 7U);
  EXPECT_EQ(fi_cntr_set(counter, 1), 0);
  EXPECT_EQ(fi_cntr_read(counter), 1U);
  EXPECT_EQ(fi_close(&counter->fid), -FI_EBUSY);
  a.CloseEndpoint();
  EXPECT_EQ(fi_close(&counter->fid), 0);
}

}  // namespace
}  // namespace mprud::fabric::testing
