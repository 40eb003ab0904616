// The ibv_wr_* calls, and extended completion queues.

#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

#include "tests/system/verbs/rig.h"

namespace mprud::preload {
namespace {

class Extended : public Rig {
 protected:
  void SetUp() override {
    EXPECT_EQ(ibv_qp_to_qp_ex(a_.pair), nullptr);
    ASSERT_EQ(ibv_destroy_qp(a_.pair), 0);
    ASSERT_EQ(ibv_destroy_cq(a_.queue), 0);
    ibv_cq_init_attr_ex size{.cqe = 16, .wc_flags = IBV_WC_STANDARD_FLAGS};
    ASSERT_NE(queue_ = ibv_create_cq_ex(context, &size), nullptr);
    a_.queue = ibv_cq_ex_to_cq(queue_);
    ibv_qp_init_attr_ex shape{.send_cq = a_.queue,
                              .recv_cq = a_.queue,
                              .cap = {8, 8, 2, 1, 0},
                              .qp_type = IBV_QPT_RC,
                              .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                              .pd = a_.domain,
                              .send_ops_flags = 2 * IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD - 1};
    ASSERT_NE(a_.pair = ibv_create_qp_ex(context, &shape), nullptr);
    ASSERT_NE(pair_ = ibv_qp_to_qp_ex(a_.pair), nullptr);
    pair_->wr_flags = IBV_SEND_SIGNALED;
    Connect();
  }

  uint64_t Remote(uint32_t offset) const { return b_.Entry(offset, 0).addr; }
  void SetLocal(uint32_t offset, uint32_t length) {
    ibv_wr_set_sge(pair_, a_.region->lkey, a_.Entry(offset, 0).addr, length);
    ++pair_->wr_id;
  }

  std::vector<ibv_wc_opcode> Collect(size_t count) {
    std::vector<ibv_wc_opcode> opcodes;
    ibv_poll_cq_attr options{};
    for (int tries = 0; opcodes.size() < count && tries < 100'000; ++tries) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      if (ibv_start_poll(queue_, &options) == ENOENT) continue;
      do {
        EXPECT_EQ(queue_->status, IBV_WC_SUCCESS);
        EXPECT_EQ(queue_->wr_id, opcodes.size());
        EXPECT_EQ(ibv_wc_read_qp_num(queue_), a_.pair->qp_num);
        opcodes.push_back(ibv_wc_read_opcode(queue_));
      } while (ibv_next_poll(queue_) == 0);
      ibv_end_poll(queue_);
    }
    return opcodes;
  }

  ibv_cq_ex* queue_ = nullptr;
  ibv_qp_ex* pair_ = nullptr;
};

TEST_F(Extended, OneBatchOfEveryOperation) {
  const uint32_t key = b_.region->rkey;
  for (int i = 0; i < 3; ++i) ASSERT_EQ(b_.Receive(i, {b_.Entry(100 * i, 100)}), 0);
  std::memset(&b_.memory[1000], 0, 8);
  std::array<uint8_t, 3> bytes = {1, 2, 3};
  const std::array entries = {a_.Entry(0, 10), a_.Entry(10, 40'000)};
  ibv_wr_start(pair_);
  ibv_wr_send(pair_);
  ibv_wr_set_inline_data(pair_, bytes.data(), bytes.size());
  bytes = {};
  ++pair_->wr_id;
  ibv_wr_send_imm(pair_, 11);
  SetLocal(0, 100);
  ibv_wr_rdma_write(pair_, key, Remote(10'000));
  ibv_wr_set_sge_list(pair_, entries.size(), entries.data());
  ++pair_->wr_id;
  ibv_wr_rdma_write_imm(pair_, key, Remote(2000), 12);
  SetLocal(0, 9);
  ibv_wr_atomic_fetch_add(pair_, key, Remote(1000), 5);
  SetLocal(50'000, 8);
  ibv_wr_atomic_cmp_swp(pair_, key, Remote(1000), 5, 0x0909'0909'0909'0909);
  SetLocal(50'008, 8);
  ibv_wr_rdma_read(pair_, key, Remote(1000));
  SetLocal(50'016, 8);
  ASSERT_EQ(ibv_wr_complete(pair_), 0);
  EXPECT_EQ(Collect(7), (std::vector{IBV_WC_SEND, IBV_WC_SEND, IBV_WC_RDMA_WRITE, IBV_WC_RDMA_WRITE,
                                     IBV_WC_FETCH_ADD, IBV_WC_COMP_SWAP, IBV_WC_RDMA_READ}));
  EXPECT_EQ(b_.Next().byte_len, 3);
  EXPECT_EQ(b_.Next().imm_data, 11);
  EXPECT_EQ(b_.Next().imm_data, 12);
  EXPECT_EQ(b_.Bytes(0, 3), (std::vector<uint8_t>{1, 2, 3}));
  EXPECT_EQ(b_.Bytes(10'000, 40'010), a_.Bytes(0, 40'010));
  EXPECT_EQ(a_.Bytes(50'016, 8), std::vector<uint8_t>(8, 9));
}

TEST_F(Extended, ABatchThatIsAbortedOrRefusedPostsNothing) {
  const std::vector<uint8_t> before = b_.Bytes(0, 100);
  const auto draft = [&](int count) {
    ibv_wr_start(pair_);
    for (int i = 0; i < count; ++i) {
      ibv_wr_rdma_write(pair_, b_.region->rkey, Remote(0));
      SetLocal(0, 100);
    }
  };
  draft(2);
  ibv_wr_abort(pair_);
  draft(9);
  EXPECT_EQ(ibv_wr_complete(pair_), ENOMEM);
  draft(2);
  ibv_wr_set_inline_data(pair_, a_.memory.data(), 2000);
  EXPECT_EQ(ibv_wr_complete(pair_), EINVAL);
  ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_RDMA_READ), {a_.Entry(200, 100)}), 0);
  EXPECT_EQ(Collect(1), std::vector{IBV_WC_RDMA_READ});
  EXPECT_EQ(b_.Bytes(0, 100), before);
}

}  // namespace

}  // namespace mprud::preload
