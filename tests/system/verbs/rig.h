// Two RC queue pairs of `mprud0`, `a_` and `b_`, over UDP on loopback. Only verbs are called.

#ifndef MPRUD_TESTS_SYSTEM_VERBS_RIG_H_
#define MPRUD_TESTS_SYSTEM_VERBS_RIG_H_

#include <gtest/gtest.h>
#include <infiniband/verbs.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace mprud::preload {

inline constexpr int kAllAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                  IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

// Throws if it cannot.
ibv_context* OpenDevice();

// A queue pair with a domain, a region of random bytes, a completion queue and a channel.
class Side {
 public:
  static constexpr uint32_t kBytes = 1 << 18;
  static constexpr uint32_t kDepth = 1024;

  explicit Side(ibv_context* context);
  ~Side();

  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;

  ibv_qp_init_attr Shape() const;
  void Init(int access = kAllAccess) const;
  ibv_ah_attr Route() const;             // To this side.
  void Connect(const Side& peer) const;  // From INIT to RTS.
  void Connect(const ibv_ah_attr& route, uint32_t number) const;
  int MoveTo(ibv_qp_state state) const;
  ibv_qp_state State() const;

  ibv_sge Entry(uint32_t offset, uint32_t length) const;
  std::vector<uint8_t> Bytes(uint32_t offset, uint32_t length) const;

  // Signalled. A one-sided one aims at `offset` in this side's region.
  ibv_send_wr Aim(ibv_wr_opcode opcode, uint32_t offset = 0) const;

  // These return an errno.
  int Post(ibv_send_wr request, std::vector<ibv_sge> entries) const;
  int Receive(uint64_t id, std::vector<ibv_sge> entries) const;

  ibv_wc Next() const;  // Waits for it.
  bool IsEmpty() const;

  std::vector<uint8_t> memory;
  ibv_pd* domain;
  ibv_mr* region;
  ibv_comp_channel* channel;
  ibv_cq* queue;
  ibv_qp* pair = nullptr;
};

// More queue pairs of a side, in INIT.
class Crowd {
 public:
  Crowd(Side& side, int count);
  ~Crowd();

  Crowd(const Crowd&) = delete;
  Crowd& operator=(const Crowd&) = delete;

  ibv_qp* operator[](int index) const { return pairs_[index]; }

  // Each in turn stands in for the side's own.
  void Each(const std::function<void(int index)>& act) const;

 private:
  Side& side_;
  std::vector<ibv_qp*> pairs_;
};

class Rig : public testing::Test {
 protected:
  static void SetUpTestSuite();
  static void TearDownTestSuite();

  void Connect(int access_of_b = kAllAccess);

  // A send from `a_` that completes on both sides.
  void ExpectDelivery();

  static inline ibv_context* context = nullptr;
  Side a_{context};
  Side b_{context};
};

}  // namespace mprud::preload

#endif  // MPRUD_TESTS_SYSTEM_VERBS_RIG_H_
