// Calls that fail at once, each with an errno and one line. A process says a line only once, so no
// two of these may expect the same.

#include <rdma/rdma_cma.h>
#include <rdma/rsocket.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <string>

#include "tests/system/verbs/rig.h"

namespace mprud::preload {
namespace {

using Refusal = Rig;

int ErrorOf(const void* made) { return made == nullptr ? errno : 0; }

void ExpectLine(int error, const std::string& words, const std::function<int()>& call) {
  testing::internal::CaptureStderr();
  errno = 0;
  const int first = call();
  errno = 0;
  const int second = call();
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_EQ(first, error) << words;
  EXPECT_EQ(second, error) << words;
  EXPECT_TRUE(said.starts_with("mprud: ") && said.find(words) != std::string::npos) << said;
  EXPECT_EQ(std::ranges::count(said, '\n'), 1) << said;
}

void ExpectUnsupported(const std::string& what, const std::function<int()>& call) {
  ExpectLine(EOPNOTSUPP, "does not support " + what, call);
}

TEST_F(Refusal, ObjectsThatAreNotSupported) {
  ibv_qp_init_attr shape = a_.Shape();
  shape.qp_type = IBV_QPT_UC;
  ExpectUnsupported("queue pairs other than RC and UD",
                    [&] { return ErrorOf(ibv_create_qp(a_.domain, &shape)); });
  ibv_srq_init_attr_ex tagged{.comp_mask = IBV_SRQ_INIT_ATTR_TYPE, .srq_type = IBV_SRQT_TM};
  ExpectUnsupported("shared receive queues for",
                    [&] { return ErrorOf(ibv_create_srq_ex(context, &tagged)); });
  rdma_cm_id* id = nullptr;
  ExpectUnsupported("UD with librdmacm", [&] {
    return rdma_create_id(nullptr, &id, nullptr, RDMA_PS_UDP) == 0 ? 0 : errno;
  });
  ExpectUnsupported("rsockets", [] { return rsocket(AF_INET, SOCK_STREAM, 0) >= 0 ? 0 : errno; });
  ExpectUnsupported("memory windows",
                    [&] { return ErrorOf(ibv_alloc_mw(a_.domain, IBV_MW_TYPE_1)); });
  ibv_xrcd_init_attr xrc{};
  ExpectUnsupported("XRC", [&] { return ErrorOf(ibv_open_xrcd(context, &xrc)); });
  ibv_alloc_dm_attr size{};
  ExpectUnsupported("device memory", [&] { return ErrorOf(ibv_alloc_dm(context, &size)); });
  ibv_cq_init_attr_ex queue{.cqe = 1, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
  ExpectUnsupported("timestamps", [&] { return ErrorOf(ibv_create_cq_ex(context, &queue)); });
  ibv_qp_init_attr_ex extended{.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                               .pd = a_.domain,
                               .send_ops_flags = IBV_QP_EX_WITH_BIND_MW};
  ExpectUnsupported("the send_ops_flags",
                    [&] { return ErrorOf(ibv_create_qp_ex(context, &extended)); });
  ExpectUnsupported("on-demand paging", [&] {
    return ErrorOf(ibv_reg_mr(a_.domain, a_.memory.data(), 1, IBV_ACCESS_ON_DEMAND));
  });
  ExpectUnsupported("dma-buf",
                    [&] { return ErrorOf(ibv_reg_dmabuf_mr(a_.domain, 0, 1, 0, 0, 0)); });
}

TEST_F(Refusal, AQueuePairOutlivesWhatItDoesNotSupport) {
  Connect();
  ExpectUnsupported("work requests with opcode",
                    [&] { return a_.Post(b_.Aim(IBV_WR_SEND_WITH_INV), {}); });
  ExpectUnsupported("the send flags", [&] {
    return a_.Post({.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_IP_CSUM}, {});
  });
  ExpectUnsupported("the SQD state", [&] { return a_.MoveTo(IBV_QPS_SQD); });
  ibv_qp_attr wanted{};
  ExpectUnsupported("alternate paths",
                    [&] { return ibv_modify_qp(a_.pair, &wanted, IBV_QP_ALT_PATH); });
  const ibv_gid group{};
  ExpectUnsupported("multicast", [&] { return ibv_attach_mcast(a_.pair, &group, 0); });
  ExpectDelivery();
}

TEST_F(Refusal, MistakesAreNamed) {
  ibv_qp_init_attr shape = a_.Shape();
  shape.cap.max_send_sge = 17;
  ExpectLine(EINVAL, "max_send_sge is 17",
             [&] { return ErrorOf(ibv_create_qp(a_.domain, &shape)); });
  ExpectLine(EINVAL, "too early", [&] { return a_.Post(b_.Aim(IBV_WR_SEND), {}); });
  ExpectLine(EINVAL, "from RESET to RTS", [&] { return a_.MoveTo(IBV_QPS_RTS); });
  ExpectLine(EINVAL, "lacks the attributes", [&] { return a_.MoveTo(IBV_QPS_INIT); });
  ExpectLine(EINVAL, "add IBV_ACCESS_LOCAL_WRITE", [&] {
    return ErrorOf(ibv_reg_mr(a_.domain, a_.memory.data(), 1, IBV_ACCESS_REMOTE_WRITE));
  });
  ExpectLine(EFAULT, "not all mapped",
             [&] { return ErrorOf(ibv_reg_mr(a_.domain, nullptr, 9, 0)); });
  ExpectLine(EFAULT, "cannot be written", [&] {
    return ErrorOf(ibv_reg_mr(a_.domain, const_cast<char*>("a constant"), 9, kAllAccess));
  });
  Connect();
  ExpectLine(EINVAL, "raise max_recv_sge", [&] { return a_.Receive(0, std::vector<ibv_sge>(5)); });
  ExpectLine(EINVAL, "raise max_inline_data", [&] {
    return a_.Post({.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE}, {a_.Entry(0, 513)});
  });
}

}  // namespace
}  // namespace mprud::preload
