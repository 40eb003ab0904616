// Nothing behind a failed request takes effect, and the target decides what is allowed.

#include <chrono>
#include <thread>

#include "tests/system/verbs/rig.h"

namespace mprud::preload {
namespace {

class Flush : public Rig {
 protected:
  void SetUp() override {
    Connect();
    ExpectDelivery();
  }

  // In one chain with the request: a flag, a large write, an atomic and a send.
  void PostAheadOfOthers(ibv_send_wr request, ibv_sge entry) {
    std::vector<ibv_sge> entries = {entry, a_.Entry(2000, 8), a_.Entry(3000, 100'000),
                                    a_.Entry(200'000, 8), a_.Entry(4000, 100)};
    std::vector<ibv_send_wr> chain = {
        request, b_.Aim(IBV_WR_RDMA_WRITE, 8192), b_.Aim(IBV_WR_RDMA_WRITE, 100'000),
        b_.Aim(IBV_WR_ATOMIC_FETCH_AND_ADD, 9000), b_.Aim(IBV_WR_SEND)};
    chain[3].wr.atomic.compare_add = 1;
    for (size_t i = 0; i < chain.size(); ++i) {
      chain[i].next = i + 1 < chain.size() ? &chain[i + 1] : nullptr;
      chain[i].sg_list = &entries[i];
      chain[i].num_sge = 1;
    }
    ibv_send_wr* bad = nullptr;
    ASSERT_EQ(ibv_post_send(a_.pair, chain.data(), &bad), 0);
  }

  // What the first request may touch lies below byte 1000.
  void ExpectOthersFlushed(ibv_wc_status first) {
    EXPECT_EQ(a_.Next().status, first);
    for (int i = 0; i < 4; ++i) EXPECT_EQ(a_.Next().status, IBV_WC_WR_FLUSH_ERR);
    ASSERT_EQ(b_.MoveTo(IBV_QPS_ERR), 0);
    for (ibv_wc received{}; ibv_poll_cq(b_.queue, 1, &received) > 0;) {
      EXPECT_NE(received.status, IBV_WC_SUCCESS);
    }
    EXPECT_TRUE(b_.Bytes(1000, Side::kBytes - 1000) == before_);
  }

  void ExpectStop(const ibv_send_wr& request, const ibv_sge& entry, ibv_wc_status status) {
    ASSERT_EQ(b_.Receive(0, {b_.Entry(10'000, 100)}), 0);
    PostAheadOfOthers(request, entry);
    ExpectOthersFlushed(status);
  }

  const std::vector<uint8_t> before_ = b_.Bytes(1000, Side::kBytes - 1000);
};

TEST_F(Flush, BehindAWriteWithAStaleKey) {
  ibv_send_wr write = b_.Aim(IBV_WR_RDMA_WRITE, 1000);
  ++write.wr.rdma.rkey;
  ExpectStop(write, a_.Entry(0, 4096), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Flush, BehindALargeWriteIntoAnotherDomain) {
  ExpectStop(a_.Aim(IBV_WR_RDMA_WRITE_WITH_IMM), a_.Entry(0, 200'000), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Flush, BehindAReadBeyondItsRegion) {
  ExpectStop(b_.Aim(IBV_WR_RDMA_READ, Side::kBytes - 10), a_.Entry(0, 1000), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Flush, BehindAnAtomicThatIsNotAligned) {
  ExpectStop(b_.Aim(IBV_WR_ATOMIC_CMP_AND_SWP, 4), a_.Entry(0, 8), IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Flush, BehindAWrongLocalKey) {
  ExpectStop(b_.Aim(IBV_WR_RDMA_WRITE), b_.Entry(0, 100), IBV_WC_LOC_PROT_ERR);
}

TEST_F(Flush, BehindASendThatIsTooLarge) {
  ASSERT_EQ(b_.Receive(0, {b_.Entry(0, 100)}), 0);
  ExpectStop(b_.Aim(IBV_WR_SEND), a_.Entry(0, 200), IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Flush, BehindASendThatMeetsAReceiveWithAWrongKey) {
  ASSERT_EQ(b_.Receive(0, {a_.Entry(0, 100)}), 0);
  ExpectStop(b_.Aim(IBV_WR_SEND), a_.Entry(0, 50), IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Flush, BehindASendThatTheErrorStateFlushed) {
  PostAheadOfOthers(b_.Aim(IBV_WR_SEND), a_.Entry(0, 100));
  ASSERT_EQ(a_.MoveTo(IBV_QPS_ERR), 0);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  for (int i = 0; i < 2; ++i) ASSERT_EQ(b_.Receive(0, {b_.Entry(10'000, 100)}), 0);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  ExpectOthersFlushed(IBV_WC_WR_FLUSH_ERR);
}

TEST_F(Flush, AtATargetInTheErrorState) {
  ASSERT_EQ(b_.MoveTo(IBV_QPS_ERR), 0);
  ExpectStop(b_.Aim(IBV_WR_RDMA_WRITE, 1000), a_.Entry(0, 100), IBV_WC_RETRY_EXC_ERR);
}

// A NIC does not look at the entries then, so the queue pair goes on.
TEST_F(Flush, AnEmptySendDoesNotFailAReceiveWithAWrongKey) {
  ASSERT_EQ(b_.Receive(0, {a_.Entry(0, 100)}), 0);
  ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_SEND), {}), 0);
  EXPECT_EQ(b_.Next().status, IBV_WC_SUCCESS);
  EXPECT_EQ(a_.Next().status, IBV_WC_SUCCESS);
}

struct Right {
  unsigned flag;
  ibv_wr_opcode opcode;
};

class Rights : public Flush, public testing::WithParamInterface<Right> {
 protected:
  void Allow(unsigned access) {
    ibv_qp_attr wanted{.qp_access_flags = access};
    ASSERT_EQ(ibv_modify_qp(b_.pair, &wanted, IBV_QP_ACCESS_FLAGS), 0);
  }
};

TEST_P(Rights, OneThatIsTakenAwayLaterIsRefused) {
  Allow(kAllAccess & ~GetParam().flag);
  const std::vector<uint8_t> own = a_.Bytes(0, 8);
  ExpectStop(b_.Aim(GetParam().opcode, 1000), a_.Entry(0, 8), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(a_.Bytes(0, 8), own);
}

TEST_P(Rights, OneThatIsGivenLaterHolds) {
  Allow(0);
  ExpectDelivery();
  Allow(GetParam().flag);
  ASSERT_EQ(a_.Post(b_.Aim(GetParam().opcode, 1000), {a_.Entry(0, 8)}), 0);
  EXPECT_EQ(a_.Next().status, IBV_WC_SUCCESS);
  EXPECT_EQ(a_.Bytes(0, 8), b_.Bytes(1000, 8));
}

INSTANTIATE_TEST_SUITE_P(Each, Rights,
                         testing::Values(Right{IBV_ACCESS_REMOTE_WRITE, IBV_WR_RDMA_WRITE},
                                         Right{IBV_ACCESS_REMOTE_READ, IBV_WR_RDMA_READ},
                                         Right{IBV_ACCESS_REMOTE_ATOMIC,
                                               IBV_WR_ATOMIC_FETCH_AND_ADD}));

}  // namespace
}  // namespace mprud::preload
