// What ibv_query_device() promises.

#include <cerrno>
#include <ctime>

#include "tests/system/verbs/rig.h"

namespace mprud::preload {
namespace {

class Limit : public Rig {
 protected:
  void SetUp() override { ASSERT_EQ(ibv_query_device(context, &limits_), 0); }

  static void Reshape(Side& side, const ibv_qp_cap& cap) {
    ibv_qp_init_attr shape = side.Shape();
    shape.cap = cap;
    ASSERT_EQ(ibv_destroy_qp(side.pair), 0);
    ASSERT_NE(side.pair = ibv_create_qp(side.domain, &shape), nullptr);
  }

  // What this thread spends on many registrations and deregistrations.
  double CostOfRegions() const {
    timespec start{};
    timespec end{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (int i = 0; i < 300; ++i) {
      EXPECT_EQ(ibv_dereg_mr(ibv_reg_mr(a_.domain, a_.region->addr, 4096, kAllAccess)), 0);
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return static_cast<double>((end.tv_sec - start.tv_sec) * 1'000'000'000 + end.tv_nsec -
                               start.tv_nsec);
  }

  ibv_device_attr limits_{};
};

TEST_F(Limit, AllRegionsBesideFullQueuesOfTheLargestRequests) {
  std::vector<ibv_mr*> regions(limits_.max_mr - 2);
  for (ibv_mr*& region : regions) {
    ASSERT_NE(region = ibv_reg_mr(a_.domain, a_.memory.data(), 1, kAllAccess), nullptr);
  }
  const auto depth = static_cast<uint32_t>(limits_.max_qp_wr);
  const auto entries = static_cast<uint32_t>(limits_.max_sge);
  for (Side* side : {&a_, &b_}) Reshape(*side, {depth, depth, entries, entries, 1024});
  Connect();
  std::vector<ibv_sge> from;
  std::vector<ibv_sge> into;
  for (uint32_t i = 0; i < entries; ++i) {
    from.push_back(a_.Entry(64 * i, 64));
    into.push_back(b_.Entry(64 * i, 64));
  }
  ibv_send_wr send = b_.Aim(IBV_WR_SEND);
  for (uint32_t i = 0; i < depth; ++i, send.send_flags ^= IBV_SEND_INLINE) {
    ASSERT_EQ(a_.Post(send, from), 0);
  }
  EXPECT_EQ(a_.Post(send, from), ENOMEM);
  for (uint32_t i = 0; i < depth; ++i) ASSERT_EQ(b_.Receive(i, into), 0);
  for (const Side* side : {&b_, &a_}) {
    for (uint32_t i = 0; i < depth; ++i) ASSERT_EQ(side->Next().status, IBV_WC_SUCCESS);
  }
  EXPECT_EQ(b_.Bytes(0, 64 * entries), a_.Bytes(0, 64 * entries));
  for (ibv_mr* region : regions) ASSERT_EQ(ibv_dereg_mr(region), 0);
}

// The receives are more than the endpoint holds.
TEST_F(Limit, AllQueuePairsConnectAtOnceAndCarryMessages) {
  constexpr int kMessages = 8;
  const int count = limits_.max_qp / 2 - 1;
  const Crowd senders(a_, count);
  const Crowd receivers(b_, count);
  ibv_qp_init_attr shape = a_.Shape();
  EXPECT_EQ(ibv_create_qp(a_.domain, &shape), nullptr);
  senders.Each([&](int i) {
    a_.Connect(b_.Route(), receivers[i]->qp_num);
    for (int j = 0; j < kMessages; ++j) {
      ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_SEND), {a_.Entry(0, 50)}), 0);
    }
  });
  receivers.Each([&](int i) {
    for (int j = 0; j < 5 * kMessages; ++j) ASSERT_EQ(b_.Receive(0, {b_.Entry(0, 50)}), 0);
    b_.Connect(a_.Route(), senders[i]->qp_num);
  });
  for (const Side* side : {&b_, &a_}) {
    for (int i = 0; i < count * kMessages; ++i) ASSERT_EQ(side->Next().status, IBV_WC_SUCCESS);
  }
}

TEST_F(Limit, AllDomainsAndCompletionQueues) {
  std::vector<ibv_pd*> domains(limits_.max_pd - 2);
  for (ibv_pd*& domain : domains) ASSERT_NE(domain = ibv_alloc_pd(context), nullptr);
  for (ibv_pd* domain : domains) ASSERT_EQ(ibv_dealloc_pd(domain), 0);
  std::vector<ibv_cq*> queues(limits_.max_cq - 2);
  for (ibv_cq*& queue : queues) {
    ASSERT_NE(queue = ibv_create_cq(context, limits_.max_cqe, nullptr, nullptr, 0), nullptr);
  }
  for (ibv_cq* queue : queues) ASSERT_EQ(ibv_destroy_cq(queue), 0);
}

TEST_F(Limit, DeregisteringCostsNoMoreBesideManyQueuePairs) {
  const double alone = CostOfRegions();
  const Crowd crowd(a_, 1000);
  crowd.Each([&](int) {
    for (int i = 0; i < 256; ++i) ASSERT_EQ(a_.Receive(0, {a_.Entry(0, 64)}), 0);
  });
  EXPECT_LT(CostOfRegions(), 20 * alone);
}

}  // namespace
}  // namespace mprud::preload
