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
  EXPECT_EQ(fi_ep_bind(a.ep, &counter->fid, FI_REMOTE_WRITE), -FI_EINVAL);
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

TEST(Counting, TellsOfReceivesAndOfWhatPeersHaveDone) {
  constexpr int kWaitMs = 60'000;
  const Adjust with_events = [](fi_info& hints) { hints.caps |= FI_ATOMIC | FI_RMA_EVENT; };
  // Either may make the connection.
  for (const bool target_connects : {false, true}) {
    Node a;
    Node b;
    fid_cntr* counters[3] = {};
    b.Reopen(
        [&] {
          fi_ep_bind(b.ep, &b.cq->fid, FI_TRANSMIT | FI_RECV);
          fid_cntr** counter = counters;
          for (const uint64_t kind : {FI_RECV, FI_REMOTE_WRITE, FI_REMOTE_READ}) {
            fi_cntr_attr attributes{};
            ASSERT_EQ(fi_cntr_open(b.domain, &attributes, counter, nullptr), 0);
            ASSERT_EQ(fi_ep_bind(b.ep, &(*counter++)->fid, kind), 0);
          }
        },
        with_events);
    std::string target(100'000, '.');
    std::string bytes = Pattern(target.size());
    b.Register(target, FI_REMOTE_READ | FI_REMOTE_WRITE, 7);
    if (target_connects) {
      b.Send(b.Meet(a), "", 0);
      b.Next();
    }
    const fi_addr_t to_b = a.Meet(b);
    const fi_msg_tagged peek = {.addr = FI_ADDR_UNSPEC};
    EXPECT_EQ(fi_trecvmsg(b.ep, &peek, FI_PEEK), 0);
    a.Post(
        [&] { return fi_write(a.ep, bytes.data(), bytes.size(), nullptr, to_b, 0, 7, nullptr); });
    a.Post([&] { return fi_inject_write(a.ep, "refused", 7, to_b, 0, 8); });
    a.Post([&] { return fi_inject_writedata(a.ep, bytes.data(), 1, 5, to_b, 0, 7); });
    a.Post([&] { return fi_inject_atomic(a.ep, "", 1, to_b, 0, 7, FI_UINT8, FI_SUM); });
    char first = 0;
    a.Post([&] { return fi_read(a.ep, &first, 1, nullptr, to_b, 0, 7, nullptr); });
    ASSERT_EQ(fi_cntr_wait(counters[2], 1, kWaitMs), 0);
    std::string none;
    b.Receive(none, 1);
    a.Send(to_b, none, 1);
    ASSERT_EQ(fi_cntr_wait(counters[0], 1, kWaitMs), 0);
    EXPECT_TRUE(target == bytes);
    b.CloseEndpoint();
    for (int i = 0; i < 3; ++i) {
      EXPECT_EQ(fi_cntr_read(counters[i]), i == 1 ? 3U : 1U) << i;
      EXPECT_EQ(fi_cntr_readerr(counters[i]), 0U) << i;
      EXPECT_EQ(fi_close(&counters[i]->fid), 0);
    }
  }
}

}  // namespace
}  // namespace mprud::fabric::testing
