#include "tests/system/verbs/rig.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <random>
#include <stdexcept>
#include <thread>

namespace mprud::preload {

ibv_context* OpenDevice() {
  setenv("MPRUD_DEVICE", "udp", 1);
  const char* paths = std::getenv("RIG_ADDRESSES");
  setenv("MPRUD_ADDRESS", paths != nullptr ? paths : "127.0.0.1", 1);
  ibv_device** devices = ibv_get_device_list(nullptr);
  if (devices == nullptr) throw std::runtime_error("there is no list of devices");
  EXPECT_STREQ(ibv_get_device_name(devices[0]), "mprud0");
  ibv_context* context = ibv_open_device(devices[0]);
  ibv_free_device_list(devices);
  if (context == nullptr) throw std::runtime_error("the device does not open");
  return context;
}

Side::Side(ibv_context* context)
    : memory(kBytes),
      domain(ibv_alloc_pd(context)),
      region(ibv_reg_mr(domain, memory.data(), kBytes, kAllAccess)),
      channel(ibv_create_comp_channel(context)),
      queue(ibv_create_cq(context, 2 * kDepth, this, channel, 0)) {
  static std::minstd_rand random;
  std::ranges::generate(memory, [] { return static_cast<uint8_t>(random()); });
  ibv_qp_init_attr shape = Shape();
  pair = ibv_create_qp(domain, &shape);
}

Side::~Side() {
  EXPECT_EQ(pair != nullptr ? ibv_destroy_qp(pair) : 0, 0);
  EXPECT_EQ(ibv_destroy_cq(queue), 0);
  EXPECT_EQ(ibv_destroy_comp_channel(channel), 0);
  EXPECT_EQ(ibv_dereg_mr(region), 0);
  EXPECT_EQ(ibv_dealloc_pd(domain), 0);
}

ibv_qp_init_attr Side::Shape() const {
  return {.send_cq = queue,
          .recv_cq = queue,
          .cap = {kDepth, kDepth, 4, 4, 512},
          .qp_type = IBV_QPT_RC};
}

void Side::Init(int access) const {
  ibv_qp_attr wanted{
      .qp_state = IBV_QPS_INIT, .qp_access_flags = static_cast<unsigned>(access), .port_num = 1};
  ASSERT_EQ(ibv_modify_qp(pair, &wanted,
                          IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
            0);
}

ibv_ah_attr Side::Route() const {
  ibv_ah_attr route{.is_global = 1, .port_num = 1};
  EXPECT_EQ(ibv_query_gid(domain->context, 1, 0, &route.grh.dgid), 0);
  return route;
}

void Side::Connect(const Side& peer) const { Connect(peer.Route(), peer.pair->qp_num); }

void Side::Connect(const ibv_ah_attr& route, uint32_t number) const {
  ibv_qp_attr wanted{
      .qp_state = IBV_QPS_RTR, .path_mtu = IBV_MTU_1024, .dest_qp_num = number, .ah_attr = route};
  ASSERT_EQ(ibv_modify_qp(pair, &wanted,
                          IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                              IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
            0);
  wanted.qp_state = IBV_QPS_RTS;
  ASSERT_EQ(ibv_modify_qp(pair, &wanted,
                          IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                              IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
            0);
}

int Side::MoveTo(ibv_qp_state state) const {
  ibv_qp_attr wanted{.qp_state = state};
  return ibv_modify_qp(pair, &wanted, IBV_QP_STATE);
}

ibv_qp_state Side::State() const {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr shape{};
  EXPECT_EQ(ibv_query_qp(pair, &attributes, IBV_QP_STATE, &shape), 0);
  return attributes.qp_state;
}

ibv_sge Side::Entry(uint32_t offset, uint32_t length) const {
  return {reinterpret_cast<uintptr_t>(memory.data()) + offset, length, region->lkey};
}

std::vector<uint8_t> Side::Bytes(uint32_t offset, uint32_t length) const {
  return {memory.begin() + offset, memory.begin() + offset + length};
}

ibv_send_wr Side::Aim(ibv_wr_opcode opcode, uint32_t offset) const {
  ibv_send_wr request{.opcode = opcode, .send_flags = IBV_SEND_SIGNALED};
  if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
    request.wr.atomic = {.remote_addr = Entry(offset, 0).addr, .rkey = region->rkey};
  } else {
    request.wr.rdma = {Entry(offset, 0).addr, region->rkey};
  }
  return request;
}

int Side::Post(ibv_send_wr request, std::vector<ibv_sge> entries) const {
  request.sg_list = entries.data();
  request.num_sge = static_cast<int>(entries.size());
  ibv_send_wr* bad = nullptr;
  return ibv_post_send(pair, &request, &bad);
}

int Side::Receive(uint64_t id, std::vector<ibv_sge> entries) const {
  ibv_recv_wr request{id, nullptr, entries.data(), static_cast<int>(entries.size())};
  ibv_recv_wr* bad = nullptr;
  return ibv_post_recv(pair, &request, &bad);
}

ibv_wc Side::Next() const {
  ibv_wc completion{};
  for (int tries = 0; ibv_poll_cq(queue, 1, &completion) == 0; ++tries) {
    if (tries == 100'000) throw std::runtime_error("no completion came");
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return completion;
}

bool Side::IsEmpty() const {
  ibv_wc completion{};
  return ibv_poll_cq(queue, 1, &completion) == 0;
}

Crowd::Crowd(Side& side, int count) : side_(side), pairs_(count) {
  ibv_qp_init_attr shape = side.Shape();
  for (ibv_qp*& pair : pairs_) {
    pair = ibv_create_qp(side.domain, &shape);
    if (pair == nullptr) throw std::runtime_error("a queue pair was refused");
  }
  Each([&](int) { side.Init(); });
}

Crowd::~Crowd() {
  for (ibv_qp* pair : pairs_) EXPECT_EQ(ibv_destroy_qp(pair), 0);
}

void Crowd::Each(const std::function<void(int index)>& act) const {
  ibv_qp* const own = side_.pair;
  for (int index = 0; index < std::ssize(pairs_); ++index) {
    side_.pair = pairs_[index];
    act(index);
  }
  side_.pair = own;
}

void Rig::SetUpTestSuite() { context = OpenDevice(); }

void Rig::TearDownTestSuite() { EXPECT_EQ(ibv_close_device(context), 0); }

void Rig::Connect(int access_of_b) {
  a_.Init();
  b_.Init(access_of_b);
  a_.Connect(b_);
  b_.Connect(a_);
}

void Rig::ExpectDelivery() {
  ASSERT_EQ(b_.Receive(0, {b_.Entry(0, 1000)}), 0);
  ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_SEND), {a_.Entry(0, 1000)}), 0);
  EXPECT_EQ(b_.Next().status, IBV_WC_SUCCESS);
  EXPECT_EQ(a_.Next().status, IBV_WC_SUCCESS);
  EXPECT_EQ(b_.Bytes(0, 1000), a_.Bytes(0, 1000));
}

}  // namespace mprud::preload
