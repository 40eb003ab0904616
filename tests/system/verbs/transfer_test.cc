// Work requests that succeed.

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <fstream>
#include <string>
#include <thread>
#include <utility>

#include "tests/system/verbs/rig.h"

namespace mprud::preload {
namespace {

using Transfer = Rig;

TEST_F(Transfer, ASendGathersAndItsReceiveScatters) {
  Connect();
  const std::vector<uint8_t> untouched = b_.Bytes(150'000, 100);
  ASSERT_EQ(b_.Receive(7, {b_.Entry(0, 10'000), b_.Entry(100'000, 60'000)}), 0);
  ibv_send_wr send = b_.Aim(IBV_WR_SEND_WITH_IMM);
  send.wr_id = 8;
  send.imm_data = 0x01020304;
  ASSERT_EQ(a_.Post(send, {a_.Entry(5, 10'000), a_.Entry(0, 0), a_.Entry(70'000, 50'000)}), 0);

  const ibv_wc received = b_.Next();
  EXPECT_EQ(received.status, IBV_WC_SUCCESS);
  EXPECT_EQ(received.opcode, IBV_WC_RECV);
  EXPECT_EQ(received.wr_id, 7);
  EXPECT_EQ(received.qp_num, b_.pair->qp_num);
  EXPECT_EQ(received.byte_len, 60'000);
  EXPECT_EQ(received.wc_flags, IBV_WC_WITH_IMM);
  EXPECT_EQ(received.imm_data, 0x01020304);
  EXPECT_EQ(b_.Bytes(0, 10'000), a_.Bytes(5, 10'000));
  EXPECT_EQ(b_.Bytes(100'000, 50'000), a_.Bytes(70'000, 50'000));
  EXPECT_EQ(b_.Bytes(150'000, 100), untouched);
  const ibv_wc sent = a_.Next();
  EXPECT_EQ(sent.opcode, IBV_WC_SEND);
  EXPECT_EQ(sent.wr_id, 8);
}

TEST_F(Transfer, InlineDataNeedsNoRegionAndIsFreeAtOnce) {
  Connect();
  for (const uint32_t length : {0, 1, 128, 129, 512}) {
    std::vector<uint8_t> data = a_.Bytes(length, length);
    ibv_send_wr send = b_.Aim(IBV_WR_SEND);
    send.send_flags |= IBV_SEND_INLINE;
    ASSERT_EQ(a_.Post(send, {{reinterpret_cast<uintptr_t>(data.data()), length, 0}}), 0);
    data.assign(length, 0);
    ASSERT_EQ(b_.Receive(0, {b_.Entry(0, 512)}), 0);
    EXPECT_EQ(b_.Next().byte_len, length);
    EXPECT_EQ(b_.Bytes(0, length), a_.Bytes(length, length));
    EXPECT_EQ(a_.Next().status, IBV_WC_SUCCESS);
  }
}

TEST_F(Transfer, AWriteWithAnImmediateTakesAReceive) {
  Connect();
  for (const uint32_t half : {0, 4, 50'000}) {
    ASSERT_EQ(b_.Receive(half, {}), 0);
    ibv_send_wr write = b_.Aim(IBV_WR_RDMA_WRITE_WITH_IMM, 3);
    write.imm_data = half + 1;
    if (half == 0) write.wr.rdma = {};
    ASSERT_EQ(a_.Post(write, {a_.Entry(0, half), a_.Entry(half, half)}), 0);
    ASSERT_EQ(a_.Next().status, IBV_WC_SUCCESS);
    const ibv_wc notice = b_.Next();
    EXPECT_EQ(notice.status, IBV_WC_SUCCESS);
    EXPECT_EQ(notice.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
    EXPECT_EQ(notice.wr_id, half);
    EXPECT_EQ(notice.byte_len, 2 * half);
    EXPECT_EQ(notice.imm_data, half + 1);
    EXPECT_EQ(b_.Bytes(3, 2 * half), a_.Bytes(0, 2 * half));
  }
}

TEST_F(Transfer, AWriteLandsWithItsLastByteLastWhileNobodyPolls) {
  a_.memory.back() = 1;
  b_.memory.back() = 0;
  Connect();
  ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_RDMA_WRITE), {a_.Entry(0, Side::kBytes)}), 0);
  while (std::atomic_ref(b_.memory.back()).load() != 1) std::this_thread::yield();
  // The whole last word is stored at once, and TSan pairs a load with a store only at its address.
  auto& last_word = *reinterpret_cast<uint64_t*>(&b_.memory[Side::kBytes - sizeof(uint64_t)]);
  EXPECT_NE(std::atomic_ref(last_word).load(), 0U);
  EXPECT_TRUE(b_.memory == a_.memory);
  EXPECT_EQ(a_.Next().opcode, IBV_WC_RDMA_WRITE);
  EXPECT_TRUE(b_.IsEmpty());
}

TEST_F(Transfer, AFencedWriteCarriesWhatTheReadBeforeItFetched) {
  Connect();
  const std::vector<ibv_sge> entries = {a_.Entry(0, 30'000), a_.Entry(40'000, 30'000)};
  ibv_send_wr write = b_.Aim(IBV_WR_RDMA_WRITE, 100'000);
  write.send_flags |= IBV_SEND_FENCE;
  ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_RDMA_READ, 1), entries), 0);
  ASSERT_EQ(a_.Post(write, entries), 0);
  const ibv_wc read = a_.Next();
  EXPECT_EQ(read.opcode, IBV_WC_RDMA_READ);
  EXPECT_EQ(read.byte_len, 60'000);
  EXPECT_EQ(a_.Next().status, IBV_WC_SUCCESS);
  EXPECT_EQ(a_.Bytes(40'000, 30'000), b_.Bytes(30'001, 30'000));
  EXPECT_EQ(b_.Bytes(100'000, 60'000), b_.Bytes(1, 60'000));
}

TEST_F(Transfer, AtomicsReturnWhatTheyFound) {
  Connect();
  auto& word = *reinterpret_cast<uint64_t*>(&b_.memory[64]) = 40;
  const auto apply = [&](ibv_wr_opcode opcode, uint64_t compare_add, uint64_t swap) {
    ibv_send_wr atomic = b_.Aim(opcode, 64);
    atomic.wr.atomic.compare_add = compare_add;
    atomic.wr.atomic.swap = swap;
    EXPECT_EQ(a_.Post(atomic, {a_.Entry(0, 8)}), 0);
    EXPECT_EQ(a_.Next().opcode,
              opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD);
    return *reinterpret_cast<uint64_t*>(a_.memory.data());
  };
  EXPECT_EQ(apply(IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 0), 40);
  EXPECT_EQ(apply(IBV_WR_ATOMIC_CMP_AND_SWP, 41, 9), 42);
  EXPECT_EQ(word, 42);
  EXPECT_EQ(apply(IBV_WR_ATOMIC_CMP_AND_SWP, 42, 9), 42);
  EXPECT_EQ(word, 9);
}

TEST_F(Transfer, ARegionMayHaveAddressesOfItsOwn) {
  Connect();
  ibv_mr* region = ibv_reg_mr_iova(b_.domain, &b_.memory[500], 500, 0x7000, kAllAccess);
  ibv_send_wr write = b_.Aim(IBV_WR_RDMA_WRITE);
  write.wr.rdma = {0x7010, region->rkey};
  ASSERT_EQ(a_.Post(write, {a_.Entry(0, 200)}), 0);
  EXPECT_EQ(a_.Next().status, IBV_WC_SUCCESS);
  EXPECT_EQ(b_.Bytes(516, 200), a_.Bytes(0, 200));
  EXPECT_EQ(ibv_dereg_mr(region), 0);
}

TEST_F(Transfer, AFullQueueOfChainedSendsWaitsForReceivesAndSignalsOnlyTheLast) {
  Connect();
  std::vector<ibv_sge> entries(Side::kDepth + 1);
  std::vector<ibv_send_wr> sends(entries.size());
  for (uint32_t i = 0; i < sends.size(); ++i) {
    entries[i] = a_.Entry(i * 200, 200);
    sends[i] = {i, i < Side::kDepth ? &sends[i + 1] : nullptr, &entries[i], 1, IBV_WR_SEND};
  }
  sends[Side::kDepth - 1].send_flags = IBV_SEND_SIGNALED;
  ibv_send_wr* bad = nullptr;
  EXPECT_EQ(ibv_post_send(a_.pair, sends.data(), &bad), ENOMEM);
  EXPECT_EQ(bad, &sends.back());

  for (uint32_t i = 0; i < Side::kDepth; ++i) ASSERT_EQ(b_.Receive(i, {b_.Entry(i * 200, 200)}), 0);
  for (uint32_t i = 0; i < Side::kDepth; ++i) ASSERT_EQ(b_.Next().wr_id, i);
  EXPECT_EQ(b_.Bytes(0, Side::kDepth * 200), a_.Bytes(0, Side::kDepth * 200));
  EXPECT_EQ(a_.Next().wr_id, Side::kDepth - 1);
  EXPECT_TRUE(a_.IsEmpty());
}

TEST_F(Transfer, AChannelTellsOfOneCompletionForEachRequestToNotify) {
  Connect();
  ASSERT_EQ(ibv_req_notify_cq(b_.queue, 0), 0);
  ASSERT_EQ(b_.Receive(0, {}), 0);
  ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_SEND), {}), 0);
  pollfd readable{b_.channel->fd, POLLIN};
  ASSERT_EQ(poll(&readable, 1, 30'000), 1);
  ibv_cq* queue = nullptr;
  void* queue_context = nullptr;
  ASSERT_EQ(ibv_get_cq_event(b_.channel, &queue, &queue_context), 0);
  ibv_ack_cq_events(queue, 1);
  EXPECT_EQ(queue, b_.queue);
  EXPECT_EQ(queue_context, &b_);
  EXPECT_FALSE(b_.IsEmpty());
  EXPECT_EQ(a_.Next().status, IBV_WC_SUCCESS);

  ExpectDelivery();
  fcntl(b_.channel->fd, F_SETFL, O_NONBLOCK);
  EXPECT_EQ(ibv_get_cq_event(b_.channel, &queue, &queue_context), -1);
  EXPECT_EQ(errno, EAGAIN);
}

// In ERR a receive completes as it is posted.
TEST_F(Transfer, AChannelTellsOfEntriesThatTheProgramWouldSleepOn) {
  ASSERT_EQ(a_.MoveTo(IBV_QPS_ERR), 0);
  const auto is_readable = [&] {
    pollfd readable{a_.channel->fd, POLLIN};
    return poll(&readable, 1, 0) == 1;
  };
  const auto take_and_arm = [&] {
    ibv_cq* queue = nullptr;
    void* queue_context = nullptr;
    ASSERT_EQ(ibv_get_cq_event(a_.channel, &queue, &queue_context), 0);
    ibv_ack_cq_events(queue, 1);
    ASSERT_EQ(ibv_req_notify_cq(queue, 0), 0);
  };
  for (int i = 0; i < 3; ++i) ASSERT_EQ(a_.Receive(i, {}), 0);
  ASSERT_EQ(ibv_req_notify_cq(a_.queue, 0), 0);
  ASSERT_TRUE(is_readable());
  for (int i = 0; i < 2; ++i) {
    take_and_arm();
    EXPECT_FALSE(is_readable());
    EXPECT_EQ(a_.Next().wr_id, i);
  }
  EXPECT_EQ(a_.Next().wr_id, 2);
  EXPECT_FALSE(is_readable());
}

TEST_F(Transfer, AThreadSleepsOnWhenItsChannelIsDestroyed) {
  ibv_context* own = OpenDevice();
  ibv_comp_channel* channel = ibv_create_comp_channel(own);
  std::atomic<pid_t> sleeper = 0;
  std::atomic<bool> has_returned = false;
  std::thread thread([&] {
    ibv_cq* queue = nullptr;
    void* queue_context = nullptr;
    sleeper = gettid();
    EXPECT_EQ(ibv_get_cq_event(channel, &queue, &queue_context), -1);
    EXPECT_EQ(errno, EINTR);
    has_returned = true;
  });
  for (int call = 0, tries = 0; call != SYS_recvfrom && tries < 10'000; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::ifstream("/proc/self/task/" + std::to_string(sleeper) + "/syscall") >> call;
  }
  EXPECT_EQ(ibv_destroy_comp_channel(channel), 0);
  EXPECT_EQ(ibv_close_device(own), 0);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_FALSE(has_returned);
  struct sigaction interrupting {};
  interrupting.sa_handler = [](int) {};
  interrupting.sa_flags = SA_RESETHAND;
  sigaction(SIGURG, &interrupting, nullptr);
  pthread_kill(thread.native_handle(), SIGURG);
  thread.join();
}

TEST_F(Transfer, TheDeviceKeepsToWhatItSays) {
  ibv_device_attr_ex attributes{};
  ASSERT_EQ(ibv_query_device_ex(context, nullptr, &attributes), 0);
  EXPECT_EQ(attributes.phys_port_cnt_ex, attributes.orig_attr.phys_port_cnt);
  EXPECT_NE(attributes.orig_attr.vendor_id, 0);
  ibv_cq* queue = ibv_create_cq(context, 1, nullptr, nullptr, context->num_comp_vectors - 1);
  ASSERT_NE(queue, nullptr);
  EXPECT_EQ(ibv_destroy_cq(queue), 0);
  EXPECT_EQ(ibv_create_cq(context, 1, nullptr, nullptr, context->num_comp_vectors), nullptr);
  EXPECT_EQ(errno, EINVAL);
}

TEST_F(Transfer, EitherSideMaySendLongBeforeTheOtherIsReady) {
  for (const auto& [early, late] : {std::pair(&a_, &b_), std::pair(&b_, &a_)}) {
    early->Init();
    late->Init();
    ASSERT_EQ(late->Receive(0, {late->Entry(0, 300)}), 0);
    early->Connect(*late);
    ASSERT_EQ(early->Post(late->Aim(IBV_WR_SEND), {early->Entry(300, 300)}), 0);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    late->Connect(*early);
    EXPECT_EQ(late->Next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(early->Next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(late->Bytes(0, 300), early->Bytes(300, 300));
    ASSERT_EQ(early->MoveTo(IBV_QPS_RESET), 0);
    ASSERT_EQ(late->MoveTo(IBV_QPS_RESET), 0);
  }
}

// udp_test.sh runs it again, through loss and a cut.
TEST_F(Transfer, EveryByteOfAStreamOfWritesReadsAndSendsIsRight) {
  constexpr uint32_t kPart = Side::kBytes / 4;
  Connect();
  for (uint32_t round = 0; round < 40; ++round) {
    const uint32_t length = kPart - 1601 * round;
    const std::vector<uint8_t> sent = a_.Bytes(7 * round, length);
    const ibv_sge source = a_.Entry(7 * round, length);
    ASSERT_EQ(b_.Receive(0, {b_.Entry(kPart, kPart)}), 0);
    ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_RDMA_WRITE), {source}), 0);
    ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_RDMA_READ), {a_.Entry(2 * kPart, length)}), 0);
    ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_SEND), {source}), 0);
    for (const Side* side : {&b_, &a_, &a_, &a_}) ASSERT_EQ(side->Next().status, IBV_WC_SUCCESS);
    ASSERT_TRUE(b_.Bytes(0, length) == sent) << "write " << round;
    ASSERT_TRUE(a_.Bytes(2 * kPart, length) == sent) << "read " << round;
    ASSERT_TRUE(b_.Bytes(kPart, length) == sent) << "send " << round;
  }
}

TEST_F(Transfer, EveryByteOfWritesThatOverlapIsTheLatests) {
  Connect();
  std::vector<uint8_t> expected = b_.memory;
  for (uint32_t round = 0; round < 10; ++round) {
    for (uint32_t i = 0; i < 10; ++i) {
      const uint32_t length = i % 3 == 0 ? 5000 : 120'000 - 9000 * i;
      const uint32_t from = 1000 * round + 7 * i;
      ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_RDMA_WRITE, 3001 * i), {a_.Entry(from, length)}), 0);
      std::copy_n(&a_.memory[from], length, &expected[3001 * i]);
    }
    for (int i = 0; i < 10; ++i) ASSERT_EQ(a_.Next().status, IBV_WC_SUCCESS);
    ASSERT_TRUE(b_.memory == expected);
  }
}

TEST_F(Transfer, AQueuePairMayBeItsOwnPeer) {
  a_.Init();
  a_.Connect(a_);
  ASSERT_EQ(a_.Receive(0, {a_.Entry(5000, 5000)}), 0);
  ASSERT_EQ(a_.Post(a_.Aim(IBV_WR_SEND), {a_.Entry(0, 5000)}), 0);
  EXPECT_EQ(a_.Next().status, IBV_WC_SUCCESS);
  EXPECT_EQ(a_.Next().status, IBV_WC_SUCCESS);
  EXPECT_EQ(a_.Bytes(5000, 5000), a_.Bytes(0, 5000));
}

}  // namespace
}  // namespace mprud::preload
