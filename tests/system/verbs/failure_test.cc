// Work requests that fail, and queue pairs that end.

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <deque>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "frontends/include/mprud/mprud.h"
#include "tests/system/verbs/rig.h"

namespace mprud::preload {
namespace {

class Failure : public Rig {
 protected:
  // Nothing may reach the peer's memory, and whatever follows is flushed.
  void ExpectFailure(ibv_send_wr request, const ibv_sge& entry, ibv_wc_status status) {
    const std::vector<uint8_t> before = b_.memory;
    request.wr_id = 1;
    request.send_flags = 0;
    ASSERT_EQ(a_.Receive(2, {}), 0);
    ASSERT_EQ(a_.Post(request, {entry}), 0);
    ExpectNext(a_, 1, status);
    ExpectNext(a_, 2, IBV_WC_WR_FLUSH_ERR);
    EXPECT_EQ(a_.State(), IBV_QPS_ERR);
    ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_RDMA_WRITE), {a_.Entry(0, 100)}), 0);
    ExpectNext(a_, 0, IBV_WC_WR_FLUSH_ERR);
    EXPECT_TRUE(b_.memory == before);
  }

  static void ExpectNext(const Side& side, uint64_t id, ibv_wc_status status) {
    const ibv_wc completion = side.Next();
    EXPECT_EQ(completion.wr_id, id);
    EXPECT_EQ(completion.status, status);
  }
};

TEST_F(Failure, ALocalKeyOfAnotherDomain) {
  Connect();
  ExpectFailure(b_.Aim(IBV_WR_RDMA_WRITE), b_.Entry(1, 100), IBV_WC_LOC_PROT_ERR);
}

TEST_F(Failure, AnEntryBeyondItsRegion) {
  Connect();
  ExpectFailure(b_.Aim(IBV_WR_RDMA_WRITE), a_.Entry(1, Side::kBytes), IBV_WC_LOC_PROT_ERR);
}

TEST_F(Failure, ARemoteKeyOfAnotherDomain) {
  Connect();
  ExpectFailure(a_.Aim(IBV_WR_RDMA_WRITE), a_.Entry(1, 100), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Failure, AWriteBeyondThePeersRegion) {
  Connect();
  ExpectFailure(b_.Aim(IBV_WR_RDMA_WRITE, 1), a_.Entry(0, Side::kBytes), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Failure, AWriteThatThePeersRegionForbids) {
  Connect();
  ibv_mr* region = ibv_reg_mr(b_.domain, b_.memory.data(), 100, IBV_ACCESS_REMOTE_READ);
  ibv_send_wr write = b_.Aim(IBV_WR_RDMA_WRITE);
  write.wr.rdma.rkey = region->rkey;
  ExpectFailure(write, a_.Entry(0, 100), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(ibv_dereg_mr(region), 0);
}

TEST_F(Failure, AWriteThatThePeersQueuePairForbids) {
  Connect(IBV_ACCESS_REMOTE_READ);
  ExpectFailure(b_.Aim(IBV_WR_RDMA_WRITE), a_.Entry(0, 100), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Failure, AnAtomicThatIsNotAligned) {
  Connect();
  ExpectFailure(b_.Aim(IBV_WR_ATOMIC_FETCH_AND_ADD, 4), a_.Entry(0, 8), IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Failure, ASendToAQueuePairThatHasGone) {
  Connect();
  ExpectDelivery();
  ASSERT_EQ(ibv_destroy_qp(std::exchange(b_.pair, nullptr)), 0);
  EXPECT_EQ(a_.State(), IBV_QPS_RTS);
  ExpectFailure(b_.Aim(IBV_WR_SEND), a_.Entry(0, 100), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Failure, ASendToAQueuePairThatWentBeforeItConnected) {
  a_.Init();
  a_.Connect(b_);
  ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_SEND), {}), 0);
  ASSERT_EQ(ibv_destroy_qp(std::exchange(b_.pair, nullptr)), 0);
  ExpectNext(a_, 0, IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Failure, AMessageLargerThanItsReceiveFailsOnBothSides) {
  Connect();
  const std::vector<uint8_t> beyond = b_.Bytes(100, 100);
  ASSERT_EQ(b_.Receive(1, {b_.Entry(0, 100)}), 0);
  ASSERT_EQ(b_.Receive(2, {b_.Entry(0, 100)}), 0);
  ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_SEND), {a_.Entry(0, 200)}), 0);
  ExpectNext(b_, 1, IBV_WC_LOC_LEN_ERR);
  ExpectNext(b_, 2, IBV_WC_WR_FLUSH_ERR);
  ExpectNext(a_, 0, IBV_WC_REM_INV_REQ_ERR);
  EXPECT_EQ(b_.Bytes(100, 100), beyond);
}

TEST_F(Failure, TheErrorStateFlushesInOrderAndResetStartsAfresh) {
  Connect();
  ExpectDelivery();
  for (uint32_t i = 0; i < Side::kDepth; ++i) ASSERT_EQ(b_.Receive(i, {b_.Entry(0, 200)}), 0);
  ASSERT_EQ(b_.MoveTo(IBV_QPS_ERR), 0);
  for (uint32_t i = 0; i < Side::kDepth - 1; ++i) ExpectNext(b_, i, IBV_WC_WR_FLUSH_ERR);
  ASSERT_EQ(a_.MoveTo(IBV_QPS_RESET), 0);
  ASSERT_EQ(b_.MoveTo(IBV_QPS_RESET), 0);
  EXPECT_TRUE(b_.IsEmpty());
  Connect();
  ExpectDelivery();
}

TEST_F(Failure, ASendThatWaitsForAReceiveIsFlushed) {
  Connect();
  ExpectDelivery();
  ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_SEND), {a_.Entry(0, 100'000)}), 0);
  ASSERT_EQ(a_.MoveTo(IBV_QPS_ERR), 0);
  ExpectNext(a_, 0, IBV_WC_WR_FLUSH_ERR);
}

TEST_F(Failure, ASendSucceedsThoughItsReceiverLeavesAtOnce) {
  Connect();
  ASSERT_EQ(b_.Receive(0, {b_.Entry(0, 100)}), 0);
  ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_SEND), {a_.Entry(0, 100)}), 0);
  ExpectNext(b_, 0, IBV_WC_SUCCESS);
  ASSERT_EQ(ibv_destroy_qp(std::exchange(b_.pair, nullptr)), 0);
  ExpectNext(a_, 0, IBV_WC_SUCCESS);
}

TEST_F(Failure, NothingTouchesARegionThatWasDeregisteredUnderAReceive) {
  Connect();
  ExpectDelivery();
  ibv_mr* region = ibv_reg_mr(b_.domain, b_.memory.data(), 1000, IBV_ACCESS_LOCAL_WRITE);
  ASSERT_EQ(b_.Receive(0, {{b_.Entry(0, 0).addr, 1000, region->lkey}}), 0);
  ASSERT_EQ(ibv_dereg_mr(region), 0);
  ExpectFailure(b_.Aim(IBV_WR_SEND), a_.Entry(1, 1000), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Failure, ClosingOneOfTwoContextsEndsItsQueuePairsAndRegions) {
  ibv_context* other = ibv_open_device(context->device);
  ASSERT_NE(other, nullptr);
  // What a closed context has made cannot be destroyed any more.
  static const Side& left = *new Side(other);
  a_.Init();
  left.Init();
  a_.Connect(left);
  left.Connect(a_);
  const ibv_send_wr write = left.Aim(IBV_WR_RDMA_WRITE);
  ASSERT_EQ(a_.Post(write, {a_.Entry(0, 100)}), 0);
  ExpectNext(a_, 0, IBV_WC_SUCCESS);
  const std::vector<uint8_t> before = left.memory;
  ASSERT_EQ(ibv_close_device(other), 0);
  ASSERT_EQ(a_.Post(write, {a_.Entry(100, 100)}), 0);
  ExpectNext(a_, 0, IBV_WC_RETRY_EXC_ERR);
  EXPECT_TRUE(left.memory == before);

  b_.Init();
  b_.Connect(b_);
  ASSERT_EQ(b_.Post(b_.Aim(IBV_WR_RDMA_WRITE), {b_.Entry(100, 100)}), 0);
  ExpectNext(b_, 0, IBV_WC_SUCCESS);
}

// An empty rejection may stand for a lost one, so a few requests are made.
TEST_F(Failure, APeerThatIsAnotherKindOfProgram) {
  mprud_endpoint* opened = nullptr;
  ASSERT_EQ(mprud_endpoint_open(nullptr, &opened), MPRUD_OK);
  const std::unique_ptr<mprud_endpoint, void (*)(mprud_endpoint*)> other(opened,
                                                                         mprud_endpoint_close);
  mprud_queue* requests = nullptr;
  ASSERT_EQ(mprud_queue_open(opened, 0, &requests), MPRUD_OK);
  ASSERT_EQ(mprud_listen(requests), MPRUD_OK);
  const std::string address = mprud_endpoint_address(opened);
  const auto port = static_cast<uint16_t>(std::stoi(address.substr(address.rfind(':') + 1)));

  testing::internal::CaptureStderr();
  a_.Init();
  a_.Connect({.dlid = port, .port_num = 1}, 2);
  EXPECT_EQ(a_.Post(b_.Aim(IBV_WR_SEND), {}), 0);
  int rejected = 0;
  ibv_wc completion{};
  while (ibv_poll_cq(a_.queue, 1, &completion) == 0) {
    mprud_event event{};
    if (mprud_poll(requests, &event, 1, 1000) == 0) continue;
    rejected += mprud_reject(opened, event.connection, nullptr, 0) == MPRUD_OK ? 1 : 0;
  }
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_GT(rejected, 1);
  EXPECT_EQ(completion.status, IBV_WC_RETRY_EXC_ERR);
  EXPECT_NE(said.find("another kind of program"), std::string::npos) << said;
}

// The flush rings the channel, which takes a system call.
TEST_F(Failure, AThreadIsNotCancelledInsideAPost) {
  ASSERT_EQ(a_.MoveTo(IBV_QPS_ERR), 0);
  ASSERT_EQ(ibv_req_notify_cq(a_.queue, 0), 0);
  int error = -1;
  int state = PTHREAD_CANCEL_DISABLE;
  std::thread([&] {
    pthread_cancel(pthread_self());
    error = a_.Receive(1, {});
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
  }).join();
  EXPECT_EQ(error, 0);
  EXPECT_EQ(state, PTHREAD_CANCEL_ENABLE);
  ASSERT_EQ(a_.Receive(2, {}), 0);
  ExpectNext(a_, 1, IBV_WC_WR_FLUSH_ERR);
  ExpectNext(a_, 2, IBV_WC_WR_FLUSH_ERR);
}

// Exit puts every queue pair in error, and then takes a while to end the crowd's connections.
void ExitWhileReconnecting(const Side& side) {
  alarm(60);
  std::deque<Side> crowd;
  for (int i = 0; i < 32; ++i) {
    const Side& one = crowd.emplace_back(side.pair->context);
    one.Init();
    one.Connect(one);
    one.Post(one.Aim(IBV_WR_RDMA_WRITE), {});
    one.Next();
  }
  std::atomic<bool> watching = false;
  std::thread([&] {
    while (side.State() != IBV_QPS_ERR) watching = true;
    side.MoveTo(IBV_QPS_RESET);
    side.Init();
    side.Connect(side);
  }).detach();
  while (!watching) std::this_thread::yield();
  std::exit(0);
}

TEST_F(Failure, AProcessExitsThoughAnotherThreadConnectsMeanwhile) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(ExitWhileReconnecting(a_), testing::ExitedWithCode(0), "");
}

TEST_F(Failure, WhatIsInUseCannotBeDestroyed) {
  EXPECT_EQ(ibv_destroy_cq(a_.queue), EBUSY);
  EXPECT_EQ(ibv_destroy_comp_channel(a_.channel), EBUSY);
  EXPECT_EQ(ibv_dealloc_pd(a_.domain), EBUSY);
}

}  // namespace
}  // namespace mprud::preload
