#include "frontends/verbs/cm/queues.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <utility>

#include "frontends/verbs/limits.h"
#include "frontends/verbs/say.h"

namespace mprud::preload::cm {
namespace {

int Step(const Identifier& id, ibv_qp_state state) {
  ibv_qp_attr attributes{.qp_state = state};
  int mask = 0;
  if (const int error = DescribeStep(id, attributes, mask)) return error;
  return ibv_modify_qp(id.qp, &attributes, mask);
}

// Where the program gave none, as the calls of rdma_verbs.h expect.
int MakeCompletionQueue(Identifier& id, uint32_t size, ibv_comp_channel*& channel, ibv_cq*& own,
                        ibv_cq*& given) {
  if (given != nullptr) return 0;
  channel = ibv_create_comp_channel(id.verbs);
  if (channel == nullptr) return errno;
  const auto entries = static_cast<int>(std::clamp(size, 1U, kMaxRequests));
  given = own = ibv_create_cq(id.verbs, entries, static_cast<rdma_cm_id*>(&id), channel, 0);
  return own == nullptr ? errno : 0;
}

}  // namespace

int DescribeStep(const Identifier& id, ibv_qp_attr& attributes, int& mask) {
  const ibv_qp_state state = attributes.qp_state;
  attributes = {.qp_state = state, .port_num = kPort};
  if (state == IBV_QPS_INIT) {
    attributes.qp_access_flags =
        IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
    return 0;
  }
  if (!id.peer || (state != IBV_QPS_RTR && state != IBV_QPS_RTS)) {
    return Fail(EINVAL, "rdma_init_qp_attr knows INIT, and once the peer has spoken, RTR and RTS");
  }
  const Greeting& peer = *id.peer;
  attributes.path_mtu = IBV_MTU_4096;
  attributes.dest_qp_num = peer.number;
  attributes.ah_attr = {.grh = {.dgid = std::bit_cast<ibv_gid>(peer.gid),
                                .hop_limit = UINT8_MAX,
                                .traffic_class = std::max(id.traffic_class, peer.traffic_class)},
                        .dlid = peer.lid,
                        .is_global = 1,
                        .port_num = kPort};
  attributes.max_rd_atomic = peer.responder_resources;
  attributes.max_dest_rd_atomic = peer.initiator_depth;
  attributes.timeout = id.ack_timeout;
  attributes.retry_cnt = peer.retry_count;
  attributes.rnr_retry = peer.rnr_retry_count;
  mask = state == IBV_QPS_RTR ? IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER
                              : IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                    IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC;
  return 0;
}

int MakeQueuePair(Identifier& id, ibv_qp_init_attr_ex& shape) {
  if (id.verbs == nullptr || id.qp != nullptr) {
    return Fail(EINVAL,
                "rdma_create_qp needs an identifier that has an address, and no queue pair");
  }
  if (shape.qp_type != IBV_QPT_RC) return Refuse("queue pairs other than RC with librdmacm");
  if (!(shape.comp_mask & IBV_QP_INIT_ATTR_PD) || shape.pd == nullptr) shape.pd = id.pd;
  shape.comp_mask |= IBV_QP_INIT_ATTR_PD;
  if (shape.srq == nullptr) shape.srq = id.srq;
  int error =
      MakeCompletionQueue(id, shape.cap.max_send_wr, id.send_cq_channel, id.send_cq, shape.send_cq);
  if (error == 0) {
    error = MakeCompletionQueue(id, shape.cap.max_recv_wr, id.recv_cq_channel, id.recv_cq,
                                shape.recv_cq);
  }
  if (error == 0) {
    id.qp = ibv_create_qp_ex(id.verbs, &shape);
    error = id.qp == nullptr ? errno : Step(id, IBV_QPS_INIT);
  }
  if (error == 0) {
    id.pd = shape.pd;
  } else {
    DestroyQueuePair(id);
  }
  return error;
}

int MakeQueuePair(Identifier& id, ibv_pd* domain, ibv_qp_init_attr& shape) {
  ibv_qp_init_attr_ex extended{shape.qp_context, shape.send_cq,       shape.recv_cq,
                               shape.srq,        shape.cap,           shape.qp_type,
                               shape.sq_sig_all, IBV_QP_INIT_ATTR_PD, domain};
  if (const int error = MakeQueuePair(id, extended)) return error;
  shape.send_cq = extended.send_cq;
  shape.recv_cq = extended.recv_cq;
  shape.cap = extended.cap;
  return 0;
}

void DestroyQueuePair(Identifier& id) {
  if (id.qp != nullptr) ibv_destroy_qp(std::exchange(id.qp, nullptr));
  for (ibv_cq** queue : {&id.send_cq, &id.recv_cq}) {
    if (*queue != nullptr) ibv_destroy_cq(std::exchange(*queue, nullptr));
  }
  for (ibv_comp_channel** channel : {&id.send_cq_channel, &id.recv_cq_channel}) {
    if (*channel != nullptr) ibv_destroy_comp_channel(std::exchange(*channel, nullptr));
  }
}

int StopQueuePair(const Identifier& id) {
  ibv_qp_attr wanted{.qp_state = IBV_QPS_ERR};
  return id.qp != nullptr ? ibv_modify_qp(id.qp, &wanted, IBV_QP_STATE) : 0;
}

int ConnectQueuePair(const Identifier& id) {
  if (id.qp == nullptr) return 0;
  if (const int error = Step(id, IBV_QPS_RTR)) return error;
  return Step(id, IBV_QPS_RTS);
}

}  // namespace mprud::preload::cm
