#include "frontends/verbs/attributes.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <tuple>

#include "frontends/verbs/limits.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {
namespace {

constexpr int kForInit = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
constexpr int kForReceiving = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                              IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr int kForSending =
    IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC;
constexpr int kWhileSending = IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER;

struct Step {
  ibv_qp_state from;
  ibv_qp_state to;
  int required;
  int optional;
};

constexpr std::array<Step, 5> kSteps = {{
    {IBV_QPS_RESET, IBV_QPS_INIT, kForInit, 0},
    {IBV_QPS_INIT, IBV_QPS_INIT, 0, kForInit},
    {IBV_QPS_INIT, IBV_QPS_RTR, kForReceiving, IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX},
    {IBV_QPS_RTR, IBV_QPS_RTS, kForSending, kWhileSending},
    {IBV_QPS_RTS, IBV_QPS_RTS, 0, kWhileSending},
}};

constexpr int kForDatagrams = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;

constexpr std::array<Step, 5> kDatagramSteps = {{
    {IBV_QPS_RESET, IBV_QPS_INIT, kForDatagrams, 0},
    {IBV_QPS_INIT, IBV_QPS_INIT, 0, kForDatagrams},
    {IBV_QPS_INIT, IBV_QPS_RTR, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
    {IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN, IBV_QP_CUR_STATE | IBV_QP_QKEY},
    {IBV_QPS_RTS, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | IBV_QP_QKEY},
}};

const char* NameOf(ibv_qp_state state) {
  constexpr std::array kNames = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  return static_cast<size_t>(state) < kNames.size() ? kNames[state] : "an unknown state";
}

int CheckStep(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to, int mask) {
  if (to == IBV_QPS_RESET || to == IBV_QPS_ERR) return 0;
  const auto& steps = type == IBV_QPT_UD ? kDatagramSteps : kSteps;
  const auto* step =
      std::ranges::find_if(steps, [&](const Step& s) { return s.from == from && s.to == to; });
  const Line call("ibv_modify_qp from {} to {}", NameOf(from), NameOf(to));
  if (step == steps.end()) {
    return Fail(EINVAL, "{} is no step; go through RESET, INIT, RTR and RTS in turn", call.text());
  }
  if (const int missing = step->required & ~mask) {
    return Fail(EINVAL, "{} lacks the attributes {:#x}; add them", call.text(), missing);
  }
  if (const int extra = mask & ~(step->required | step->optional | IBV_QP_STATE)) {
    return Fail(EINVAL, "{} cannot set the attributes {:#x}; drop them", call.text(), extra);
  }
  return 0;
}

}  // namespace

int CheckShape(const ibv_context* context, const ibv_qp_init_attr& shape) {
  if (shape.qp_type != IBV_QPT_RC && shape.qp_type != IBV_QPT_UD) {
    return Refuse("queue pairs other than RC and UD");
  }
  if (shape.srq != nullptr && shape.qp_type == IBV_QPT_UD) {
    return Refuse("shared receive queues on UD");
  }
  if (shape.srq != nullptr && shape.srq->context != context) {
    return Fail(EINVAL, "ibv_create_qp needs an srq from the domain's context");
  }
  for (const ibv_cq* queue : {shape.send_cq, shape.recv_cq}) {
    if (queue != nullptr && queue->context == context) continue;
    return Fail(EINVAL, "ibv_create_qp needs send_cq and recv_cq, from the domain's context");
  }
  const ibv_qp_cap& cap = shape.cap;
  for (const auto& [name, value, limit] :
       {std::tuple("max_send_wr", cap.max_send_wr, kMaxRequests),
        std::tuple("max_recv_wr", cap.max_recv_wr, kMaxRequests),
        std::tuple("max_send_sge", cap.max_send_sge, kMaxEntries),
        std::tuple("max_recv_sge", cap.max_recv_sge, kMaxEntries),
        std::tuple("max_inline_data", cap.max_inline_data, kMaxInline)}) {
    if (value <= limit) continue;
    return Fail(EINVAL, "ibv_create_qp: {} is {}; give at most {}", name, value, limit);
  }
  return 0;
}

int CheckShape(const ibv_srq_attr& shape) {
  if (shape.max_wr < 1 || shape.max_wr > kMaxRequests) {
    return Fail(EINVAL, "ibv_create_srq: max_wr is {}; give 1 to {}", shape.max_wr, kMaxRequests);
  }
  if (shape.max_sge <= kMaxEntries) return 0;
  return Fail(EINVAL, "ibv_create_srq: max_sge is {}; give at most {}", shape.max_sge, kMaxEntries);
}

int CheckQueueSize(int64_t size) {
  if (size >= 1 && size <= kMaxCompletions) return 0;
  return Fail(EINVAL, "a completion queue of {} entries was asked for; give 1 to {}", size,
              kMaxCompletions);
}

int CheckChange(ibv_qp_type type, const ibv_qp_attr& current, const ibv_qp_attr& wanted, int mask) {
  const ibv_qp_state from = current.qp_state;
  const ibv_qp_state to = mask & IBV_QP_STATE ? wanted.qp_state : from;
  if (to == IBV_QPS_SQD) return Refuse("the SQD state");
  if (mask & (IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE)) return Refuse("alternate paths");
  if (mask & IBV_QP_CAP) return Refuse("resizing a queue pair");
  if (mask & IBV_QP_RATE_LIMIT) return Refuse("rate limits");
  if (const int error = CheckStep(type, from, to, mask)) return error;
  if ((mask & IBV_QP_PORT) && wanted.port_num != kPort) {
    return Fail(EINVAL, "ibv_modify_qp: port_num is {}; use 1", wanted.port_num);
  }
  if ((mask & IBV_QP_PKEY_INDEX) && wanted.pkey_index != 0) {
    return Fail(EINVAL, "ibv_modify_qp: pkey_index is {}; use 0", wanted.pkey_index);
  }
  return 0;
}

void ApplyChange(ibv_qp_attr& current, const ibv_qp_attr& wanted, int mask) {
  const auto take = [&](int bit, auto member) {
    if (mask & bit) current.*member = wanted.*member;
  };
  take(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
  take(IBV_QP_PORT, &ibv_qp_attr::port_num);
  take(IBV_QP_QKEY, &ibv_qp_attr::qkey);
  take(IBV_QP_AV, &ibv_qp_attr::ah_attr);
  take(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu);
  take(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num);
  take(IBV_QP_RQ_PSN, &ibv_qp_attr::rq_psn);
  take(IBV_QP_SQ_PSN, &ibv_qp_attr::sq_psn);
  take(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);
  take(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
  take(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer);
  take(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
  take(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt);
  take(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry);
}

}  // namespace mprud::preload
