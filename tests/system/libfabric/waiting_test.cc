#include <gtest/gtest.h>
#include <poll.h>

#include <string>

#include "tests/system/libfabric/node.h"

namespace mprud::fabric::testing {
namespace {

bool IsReadable(int descriptor, int timeout_ms) {
  pollfd readable = {.fd = descriptor, .events = POLLIN};
  return poll(&readable, 1, timeout_ms) == 1;
}

TEST(Waiting, AQueuesDescriptorWakesTheProgram) {
  Node a;
  Node b;
  fi_cq_attr attributes = {.wait_obj = FI_WAIT_FD};
  fid_cq* queue = nullptr;
  ASSERT_EQ(fi_cq_open(b.domain, &attributes, &queue, nullptr), 0);
  b.Reopen([&] { fi_ep_bind(b.ep, &queue->fid, FI_RECV); });
  int descriptor = -1;
  fid_t handle = &b.cq->fid;
  EXPECT_EQ(fi_trywait(b.fabric, &handle, 1), -FI_EINVAL);
  handle = &queue->fid;
  ASSERT_EQ(fi_control(handle, FI_GETWAIT, &descriptor), 0);
  const fi_addr_t to_b = a.Meet(b);
  for (const size_t size : {1, 200'000}) {
    std::string got(size, 0);
    b.Receive(got, 1);
    ASSERT_EQ(fi_trywait(b.fabric, &handle, 1), 0);
    a.Send(to_b, Pattern(size), 1);
    do {
      ASSERT_TRUE(IsReadable(descriptor, 60'000));
    } while (fi_trywait(b.fabric, &handle, 1) == 0);
    fi_cq_entry entry;
    EXPECT_EQ(fi_cq_read(queue, &entry, 1), 1);
    EXPECT_TRUE(got == Pattern(size));
  }
  b.CloseEndpoint();
  EXPECT_EQ(fi_close(handle), 0);
}

TEST(Waiting, AWaitSetHearsEachMember) {
  const Node node;
  fi_wait_attr set_attributes = {.wait_obj = FI_WAIT_FD};
  fid_wait* set = nullptr;
  ASSERT_EQ(fi_wait_open(node.fabric, &set_attributes, &set), 0);
  fi_eq_attr event_attributes = {.flags = FI_WRITE, .wait_obj = FI_WAIT_SET, .wait_set = set};
  fid_eq* events = nullptr;
  ASSERT_EQ(fi_eq_open(node.fabric, &event_attributes, &events, nullptr), 0);
  int descriptor = -1;
  ASSERT_EQ(fi_control(&set->fid, FI_GETWAIT, &descriptor), 0);
  EXPECT_EQ(fi_eq_write(events, FI_NOTIFY, "word", 5, 0), 5);
  EXPECT_TRUE(IsReadable(descriptor, 0));
  EXPECT_EQ(fi_wait(set, -1), 0);
  char word[8];
  uint32_t kind = 0;
  EXPECT_EQ(fi_eq_read(events, &kind, word, sizeof word, 0), 5);
  EXPECT_STREQ(word, "word");
  EXPECT_EQ(fi_wait(set, 1), -FI_ETIMEDOUT);
  EXPECT_FALSE(IsReadable(descriptor, 0));

  fi_cntr_attr counter_attributes = {.wait_obj = FI_WAIT_SET, .wait_set = set};
  fid_cntr* counter = nullptr;
  ASSERT_EQ(fi_cntr_open(node.domain, &counter_attributes, &counter, nullptr), 0);
  fi_cntr_add(counter, 1);
  EXPECT_EQ(fi_wait(set, 0), 0);
  EXPECT_EQ(fi_wait(set, 0), -FI_ETIMEDOUT);
  EXPECT_EQ(fi_close(&set->fid), -FI_EBUSY);
  for (fid_t handle : {&counter->fid, &events->fid, &set->fid}) EXPECT_EQ(fi_close(handle), 0);
}

TEST(Waiting, APollSetNamesThoseWithNews) {
  Node node;
  fi_poll_attr attributes{};
  fid_poll* set = nullptr;
  ASSERT_EQ(fi_poll_open(node.domain, &attributes, &set), 0);
  fi_cntr_attr counter_attributes{};
  fid_cntr* counter = nullptr;
  ASSERT_EQ(fi_cntr_open(node.domain, &counter_attributes, &counter, Context(5)), 0);
  for (fid_t handle : {&node.cq->fid, &counter->fid}) ASSERT_EQ(fi_poll_add(set, handle, 0), 0);
  void* contexts[2] = {};
  EXPECT_EQ(fi_poll(set, contexts, 2), 0);
  node.Send(node.Meet(node), "", 1);
  node.Post([&] { return fi_poll(set, contexts, 2) == 1 ? 0 : -FI_EAGAIN; });
  fi_cntr_add(counter, 1);
  // The queue, which has news all the time, does not hide the counter.
  EXPECT_EQ(fi_poll(set, &contexts[0], 1) + fi_poll(set, &contexts[1], 1), 2);
  EXPECT_EQ(contexts[1], Context(5));
  node.Next();
  EXPECT_EQ(fi_poll(set, contexts, 2), 0);
  EXPECT_EQ(fi_close(&counter->fid), -FI_EBUSY);
  EXPECT_EQ(fi_poll_del(set, &counter->fid, 0), 0);
  for (fid_t handle : {&counter->fid, &set->fid}) EXPECT_EQ(fi_close(handle), 0);
}

}  // namespace
}  // namespace mprud::fabric::testing
