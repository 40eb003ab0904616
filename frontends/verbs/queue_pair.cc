#include "frontends/verbs/queue_pair.h"

#include <bit>
#include <cerrno>
#include <chrono>
#include <optional>

#include "frontends/verbs/attributes.h"
#include "frontends/verbs/say.h"
#include "frontends/verbs/traffic_class.h"

namespace mprud::preload {
namespace {

Line InError() { return Line("the queue pair is in error"); }

// A NIC waits 4.096 us times two to the power of `timeout` for each try, and may take four times as
// long. With zero it waits for ever.
std::optional<Clock::duration> RetryTimeOf(const ibv_qp_attr& attributes) {
  const int exponent = attributes.timeout % 32;
  if (exponent == 0) return std::nullopt;
  return std::chrono::nanoseconds(int64_t{4} * 4096 << exponent) * (attributes.retry_cnt % 8 + 1);
}

}  // namespace

QueuePair::QueuePair(Hub& hub, ibv_pd* domain, const ibv_qp_init_attr& shape, const Name& name)
    : ibv_qp{.context = domain->context,
             .qp_context = shape.qp_context,
             .pd = domain,
             .send_cq = shape.send_cq,
             .recv_cq = shape.recv_cq,
             .handle = name.number,
             .qp_num = name.number,
             .state = IBV_QPS_RESET,
             .qp_type = IBV_QPT_RC,
             .mutex = PTHREAD_MUTEX_INITIALIZER,
             .cond = PTHREAD_COND_INITIALIZER},
      hub_(hub),
      shape_(shape),
      link_(hub, name, {static_cast<Domain*>(pd)->secret}),
      sends_(hub, link_, *static_cast<CompletionQueue*>(send_cq), qp_num, shape.cap.max_send_wr,
             hub.open_sends),
      receives_(hub, link_, *static_cast<CompletionQueue*>(recv_cq), qp_num, shape.cap.max_recv_wr,
                hub.open_receives) {
  ++static_cast<Domain*>(pd)->users;
}

QueuePair::~QueuePair() { --static_cast<Domain*>(pd)->users; }

int QueuePair::Modify(const ibv_qp_attr& wanted, int mask) {
  if (const int error = CheckChange(attributes_, wanted, mask)) return error;
  if ((mask & IBV_QP_STATE) && wanted.qp_state == IBV_QPS_RTR) {
    if (const int error = Connect(wanted)) return error;
  }
  ApplyChange(attributes_, wanted, mask);
  link_.Allow(attributes_.qp_access_flags);
  link_.set_retry_time(RetryTimeOf(attributes_));
  if (!(mask & IBV_QP_STATE)) return 0;
  if (wanted.qp_state == IBV_QPS_RESET) {
    Discard();
  } else if (wanted.qp_state == IBV_QPS_ERR) {
    Stop();
  } else {
    Enter(wanted.qp_state);
    Advance();
  }
  return 0;
}

int QueuePair::Connect(const ibv_qp_attr& wanted) {
  const ibv_ah_attr& route = wanted.ah_attr;
  const Gid gid = route.is_global != 0 ? std::bit_cast<Gid>(route.grh.dgid) : Gid{};
  const std::optional<Name> peer = hub_.identity.Locate(gid, route.dlid, wanted.dest_qp_num);
  if (!peer) {
    return Fail(EINVAL,
                "ibv_modify_qp: ah_attr.dlid is 0; give the peer's LID, which only the GID of an "
                "IPv4 address can stand in for");
  }
  link_.Open({*peer, gid == Gid{}, TrafficClassOf(route)});
  return 0;
}

template <typename WorkRequest>
int QueuePair::PostAll(WorkQueue& queue, bool allowed, WorkRequest* first, WorkRequest** bad) {
  int error = 0;
  if (!allowed) {
    error = Fail(EINVAL, "a work request came too early; receives need INIT, and sends RTS");
  }
  while (error == 0 && first != nullptr) {
    error = queue.Post(pd, shape_, *first);
    if (error == 0) first = first->next;
  }
  Advance();
  if (error == 0) return 0;
  if (bad != nullptr) *bad = first;
  return errno = error;
}

int QueuePair::Post(ibv_send_wr* first, ibv_send_wr** bad) {
  return PostAll(sends_, state == IBV_QPS_RTS || state == IBV_QPS_ERR, first, bad);
}

int QueuePair::Post(ibv_recv_wr* first, ibv_recv_wr** bad) {
  return PostAll(receives_, state != IBV_QPS_RESET, first, bad);
}

void QueuePair::Stop() {
  Enter(IBV_QPS_ERR);
  link_.Close(InError());
  Advance();
}

void QueuePair::Discard() {
  sends_.Mute();
  receives_.Mute();
  Stop();
}

void QueuePair::Reset() {
  sends_.Clear();
  receives_.Clear();
  link_.Reset();
  attributes_ = {};
  Enter(IBV_QPS_RESET);
}

void QueuePair::Query(ibv_qp_attr& attributes, ibv_qp_init_attr& shape) const {
  attributes = attributes_;
  attributes.cap = shape_.cap;
  shape = shape_;
}

void QueuePair::OnEvent(const mprud_event& event) {
  if (event.kind == MPRUD_CONNECTED || event.kind == MPRUD_CLOSED) {
    link_.OnEvent(event);
  } else if (event.kind == MPRUD_RECEIVE || event.kind == MPRUD_NOTIFIED) {
    receives_.OnEvent(event);
  } else {
    sends_.OnEvent(event);
  }
  Advance();
}

void QueuePair::Advance() {
  link_.Advance(!sends_.empty());
  sends_.Issue();
  receives_.Issue();
  RetireSends();
  if (state != IBV_QPS_ERR && receives_.Retire(std::nullopt)) {
    // Gracefully, so that the sender learns what was wrong with its message.
    Enter(IBV_QPS_ERR);
    link_.Close(InError());
    RetireSends();
  }
  if (state == IBV_QPS_ERR) receives_.Retire(IBV_WC_WR_FLUSH_ERR);
}

void QueuePair::RetireSends() {
  if (state != IBV_QPS_ERR) {
    const ibv_wc_status stranded = link_.broken() ? IBV_WC_GENERAL_ERR : IBV_WC_RETRY_EXC_ERR;
    const std::optional<ibv_wc_status> failure =
        sends_.Retire(link_.ended() ? std::optional(stranded) : std::nullopt);
    // Receives would wait in vain for a peer that is still there.
    const bool is_useless = link_.broken() && sends_.empty();
    if (!failure && !is_useless) return;
    if (failure == stranded || is_useless) Say(link_.cause());
    Enter(IBV_QPS_ERR);
    link_.Abort(InError());
  }
  sends_.Retire(IBV_WC_WR_FLUSH_ERR);
}

}  // namespace mprud::preload
