// Shared receive queues, asynchronous events, and UD.

#include <fcntl.h>
#include <poll.h>

#include <cerrno>
#include <chrono>
#include <future>
#include <stdexcept>
#include <utility>
#include <vector>

#include "tests/system/verbs/rig.h"

namespace mprud::preload {
namespace {

bool IsReadable(int descriptor, int timeout_ms) {
  pollfd watched{descriptor, POLLIN};
  return poll(&watched, 1, timeout_ms) == 1;
}

// The queue pair of `b_` takes its receives from `shared_`.
class Shared : public Rig {
 protected:
  static constexpr uint32_t kMany = 2000;  // More than are given to the endpoint at once.

  void SetUp() override {
    ibv_srq_init_attr shape{.attr = {kMany, 2}};
    ASSERT_NE(shared_ = ibv_create_srq(b_.domain, &shape), nullptr);
    ASSERT_EQ(ibv_destroy_qp(b_.pair), 0);
    ASSERT_NE(b_.pair = NewPair(), nullptr);
    Connect();
  }

  void TearDown() override {
    EXPECT_EQ(ibv_destroy_srq(shared_), EBUSY);
    EXPECT_EQ(ibv_destroy_qp(std::exchange(b_.pair, nullptr)), 0);
    EXPECT_EQ(ibv_destroy_srq(shared_), 0);
    EXPECT_FALSE(IsReadable(context->async_fd, 0));
  }

  ibv_qp* NewPair() {
    ibv_qp_init_attr shape = b_.Shape();
    shape.srq = shared_;
    return ibv_create_qp(b_.domain, &shape);
  }

  int Receive(uint64_t id, std::vector<ibv_sge> entries) {
    ibv_recv_wr request{id, nullptr, entries.data(), static_cast<int>(entries.size())};
    ibv_recv_wr* bad = nullptr;
    return ibv_post_srq_recv(shared_, &request, &bad);
  }

  void Send(uint32_t length) { ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_SEND), {a_.Entry(0, length)}), 0); }

  static ibv_async_event NextEvent() {
    ibv_async_event event{};
    if (!IsReadable(context->async_fd, 20'000)) throw std::runtime_error("no event came");
    EXPECT_EQ(ibv_get_async_event(context, &event), 0);
    return event;
  }

  ibv_srq* shared_ = nullptr;
};

TEST_F(Shared, EachMessageNamesItsQueuePairAndNoReceiveIsLostWithOne) {
  const Side other(context);
  other.Init();
  ibv_qp* const first = std::exchange(b_.pair, NewPair());
  b_.Init();
  b_.Connect(other);
  other.Connect(b_);
  ASSERT_EQ(Receive(1, {b_.Entry(0, 10), b_.Entry(100'000, 100'000)}), 0);
  ASSERT_EQ(Receive(2, {}), 0);
  ASSERT_EQ(other.Post(b_.Aim(IBV_WR_SEND), {other.Entry(0, 70'000)}), 0);
  ibv_wc received = b_.Next();
  EXPECT_EQ(received.wr_id, 1);
  EXPECT_EQ(received.qp_num, b_.pair->qp_num);
  EXPECT_EQ(received.byte_len, 70'000);
  EXPECT_EQ(b_.Bytes(100'000, 69'990), other.Bytes(10, 69'990));
  EXPECT_EQ(b_.Receive(0, {}), EINVAL);
  ASSERT_EQ(ibv_destroy_qp(std::exchange(b_.pair, first)), 0);

  ibv_send_wr write = b_.Aim(IBV_WR_RDMA_WRITE_WITH_IMM);
  write.imm_data = 77;
  ASSERT_EQ(a_.Post(write, {a_.Entry(0, 8)}), 0);
  received = b_.Next();
  EXPECT_EQ(received.wr_id, 2);
  EXPECT_EQ(received.qp_num, first->qp_num);
  EXPECT_EQ(received.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
  EXPECT_EQ(received.imm_data, 77);
}

TEST_F(Shared, AFullQueueIsUsedInOrder) {
  for (uint32_t i = 0; i < kMany; ++i) ASSERT_EQ(Receive(i, {b_.Entry(0, 50)}), 0);
  EXPECT_EQ(Receive(0, {}), ENOMEM);
  for (uint32_t i = 0; i < kMany - 100; i += 100) {
    for (uint32_t j = 0; j < 100; ++j) Send(50);
    for (uint32_t j = 0; j < 100; ++j) ASSERT_EQ(b_.Next().wr_id, i + j);
    for (uint32_t j = 0; j < 100; ++j) ASSERT_EQ(a_.Next().status, IBV_WC_SUCCESS);
  }
}

TEST_F(Shared, TheLimitMakesOneEvent) {
  for (int i = 0; i < 4; ++i) ASSERT_EQ(Receive(i, {b_.Entry(0, 50)}), 0);
  ibv_srq_attr attributes{.srq_limit = 3};
  ASSERT_EQ(ibv_modify_srq(shared_, &attributes, IBV_SRQ_LIMIT), 0);
  for (const bool is_below : {false, true, false}) {
    Send(50);
    ASSERT_EQ(b_.Next().status, IBV_WC_SUCCESS);
    ASSERT_EQ(IsReadable(context->async_fd, 0), is_below);
    if (!is_below) continue;
    ibv_async_event event = NextEvent();
    EXPECT_EQ(event.event_type, IBV_EVENT_SRQ_LIMIT_REACHED);
    EXPECT_EQ(event.element.srq, shared_);
    ibv_ack_async_event(&event);
  }
  ASSERT_EQ(ibv_query_srq(shared_, &attributes), 0);
  EXPECT_EQ(attributes.max_wr, kMany);
  EXPECT_EQ(attributes.srq_limit, 0);
}

TEST_F(Shared, AMessageThatIsTooLargeEndsItsQueuePairWhoseEventMustBeAcknowledged) {
  ASSERT_EQ(Receive(1, {b_.Entry(0, 50)}), 0);
  ASSERT_EQ(Receive(2, {b_.Entry(0, 50)}), 0);
  Send(51);
  EXPECT_EQ(b_.Next().status, IBV_WC_LOC_LEN_ERR);
  EXPECT_EQ(a_.Next().status, IBV_WC_REM_INV_REQ_ERR);
  ibv_async_event event = NextEvent();
  EXPECT_EQ(event.event_type, IBV_EVENT_QP_LAST_WQE_REACHED);
  EXPECT_EQ(event.element.qp, b_.pair);
  EXPECT_TRUE(b_.IsEmpty());
  auto destroyed =
      std::async(std::launch::async, ibv_destroy_qp, std::exchange(b_.pair, NewPair()));
  EXPECT_EQ(destroyed.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  ibv_ack_async_event(&event);
  EXPECT_EQ(destroyed.get(), 0);
}

TEST_F(Shared, ADestroyedQueuePairLeavesNoCompletionOrEvent) {
  ASSERT_EQ(Receive(1, {b_.Entry(0, 50)}), 0);
  Send(50);
  ASSERT_EQ(a_.Next().status, IBV_WC_SUCCESS);
  ASSERT_EQ(b_.MoveTo(IBV_QPS_ERR), 0);
  EXPECT_TRUE(IsReadable(context->async_fd, 0));
  ASSERT_EQ(ibv_destroy_qp(std::exchange(b_.pair, NewPair())), 0);
  EXPECT_TRUE(b_.IsEmpty());
  const int flags = fcntl(context->async_fd, F_GETFL);
  fcntl(context->async_fd, F_SETFL, flags | O_NONBLOCK);
  ibv_async_event event{};
  EXPECT_EQ(ibv_get_async_event(context, &event), -1);
  EXPECT_EQ(errno, EAGAIN);
  fcntl(context->async_fd, F_SETFL, flags);
}

TEST_F(Shared, NothingTouchesARegionThatWasDeregisteredUnderItsReceives) {
  ibv_mr* region = ibv_reg_mr(b_.domain, b_.memory.data(), 100, kAllAccess);
  const std::vector<uint8_t> before = b_.Bytes(0, 100);
  for (uint32_t i = 0; i < kMany; ++i) {
    ASSERT_EQ(Receive(i, {{b_.Entry(0, 0).addr, 100, region->lkey}}), 0);
  }
  ASSERT_EQ(ibv_dereg_mr(region), 0);
  Send(100);
  EXPECT_EQ(b_.Next().status, IBV_WC_LOC_PROT_ERR);
  EXPECT_EQ(b_.Bytes(0, 100), before);
}

class Unreliable : public Rig {
 protected:
  static constexpr uint32_t kKey = 0x1234;
  static constexpr uint32_t kHeader = sizeof(ibv_grh);

  void SetUp() override {
    for (Side* side : {&a_, &b_}) {
      ibv_qp_init_attr shape = side->Shape();
      shape.qp_type = IBV_QPT_UD;
      ASSERT_EQ(ibv_destroy_qp(side->pair), 0);
      ASSERT_NE(side->pair = ibv_create_qp(side->domain, &shape), nullptr);
      ibv_qp_attr wanted{.qp_state = IBV_QPS_INIT, .qkey = kKey, .port_num = 1};
      ASSERT_EQ(ibv_modify_qp(side->pair, &wanted,
                              IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY),
                0);
      ASSERT_EQ(side->MoveTo(IBV_QPS_RTR), 0);
      wanted.qp_state = IBV_QPS_RTS;
      ASSERT_EQ(ibv_modify_qp(side->pair, &wanted, IBV_QP_STATE | IBV_QP_SQ_PSN), 0);
    }
    ibv_ah_attr route = b_.Route();
    ASSERT_NE(handle_ = ibv_create_ah(a_.domain, &route), nullptr);
  }

  void TearDown() override { EXPECT_EQ(ibv_destroy_ah(handle_), 0); }

  static ibv_wc_status Send(const Side& from, ibv_ah* handle, uint32_t to, uint32_t length,
                            uint32_t key = kKey) {
    ibv_send_wr send = from.Aim(IBV_WR_SEND_WITH_IMM);
    send.imm_data = length;
    send.wr.ud = {handle, to, key};
    EXPECT_EQ(from.Post(send, {from.Entry(0, 1), from.Entry(1, length - 1)}), 0);
    return from.Next().status;
  }

  ibv_ah* handle_ = nullptr;
};

TEST_F(Unreliable, ADatagramCanBeAnsweredByItsHeader) {
  ASSERT_EQ(b_.Receive(5, {b_.Entry(0, kHeader + 7), b_.Entry(kHeader + 7, 4089)}), 0);
  ASSERT_EQ(Send(a_, handle_, b_.pair->qp_num, 4096), IBV_WC_SUCCESS);
  ibv_wc received = b_.Next();
  ASSERT_EQ(received.status, IBV_WC_SUCCESS);
  EXPECT_EQ(received.byte_len, kHeader + 4096);
  EXPECT_EQ(received.imm_data, 4096);
  EXPECT_EQ(received.wc_flags, IBV_WC_GRH | IBV_WC_WITH_IMM);
  EXPECT_EQ(b_.Bytes(kHeader, 4096), a_.Bytes(0, 4096));

  ibv_ah* back =
      ibv_create_ah_from_wc(b_.domain, &received, reinterpret_cast<ibv_grh*>(b_.memory.data()), 1);
  ASSERT_NE(back, nullptr);
  ASSERT_EQ(a_.Receive(6, {a_.Entry(0, 100)}), 0);
  ASSERT_EQ(Send(b_, back, received.src_qp, 1), IBV_WC_SUCCESS);
  EXPECT_EQ(a_.Next().src_qp, b_.pair->qp_num);
  EXPECT_EQ(ibv_destroy_ah(back), 0);
}

TEST_F(Unreliable, OneWithAWrongKeyOrNumberIsDropped) {
  ASSERT_EQ(b_.Receive(0, {b_.Entry(0, 100)}), 0);
  ASSERT_EQ(Send(a_, handle_, b_.pair->qp_num, 1, kKey + 1), IBV_WC_SUCCESS);
  ASSERT_EQ(Send(a_, handle_, 1, 2), IBV_WC_SUCCESS);
  ASSERT_EQ(Send(a_, handle_, b_.pair->qp_num, 3), IBV_WC_SUCCESS);
  EXPECT_EQ(b_.Next().imm_data, 3);
}

TEST_F(Unreliable, LengthsAndOpcodesAreChecked) {
  EXPECT_EQ(a_.Post(b_.Aim(IBV_WR_RDMA_WRITE), {}), EINVAL);
  ASSERT_EQ(b_.Receive(0, {b_.Entry(0, kHeader + 9)}), 0);
  ASSERT_EQ(b_.Receive(0, {}), 0);
  ASSERT_EQ(Send(a_, handle_, b_.pair->qp_num, 10), IBV_WC_SUCCESS);
  EXPECT_EQ(b_.Next().status, IBV_WC_LOC_LEN_ERR);
  EXPECT_EQ(b_.Next().status, IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(Send(a_, handle_, b_.pair->qp_num, 4097), IBV_WC_LOC_LEN_ERR);
}

}  // namespace

}  // namespace mprud::preload
