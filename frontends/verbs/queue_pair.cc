#include "frontends/verbs/queue_pair.h"

#include <bit>
#include <cerrno>
#include <chrono>
#include <optional>
#include <utility>

#include "frontends/verbs/attributes.h"
#include "frontends/verbs/device.h"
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

QueuePair::QueuePair(Hub& hub, ibv_pd* domain, const ibv_qp_init_attr& shape, const Name& name,
                     bool takes_batches)
    : ibv_qp_ex{.qp_base = {.context = domain->context,
                            .qp_context = shape.qp_context,
                            .pd = domain,
                            .send_cq = shape.send_cq,
                            .recv_cq = shape.recv_cq,
                            .srq = shape.srq,
                            .handle = name.number,
                            .qp_num = name.number,
                            .state = IBV_QPS_RESET,
                            .qp_type = shape.qp_type,
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .cond = PTHREAD_COND_INITIALIZER}},
      hub_(hub),
      shape_(shape),
      link_(hub, name, {static_cast<Domain*>(domain)->secret},
            shared() != nullptr ? shared()->pool() : uint16_t{0}),
      sends_(hub, link_, *CompletionQueue::Of(shape.send_cq), name.number, shape.cap.max_send_wr,
             hub.open_sends),
      receives_(hub, link_, *CompletionQueue::Of(shape.recv_cq), name.number, shape.cap.max_recv_wr,
                hub.open_receives),
      batch_(takes_batches ? std::make_unique<Batch>(*this) : nullptr),
      events_(EventsOf(domain->context)),
      source_{{.element = {.qp = &qp_base}}} {
  if (shared() != nullptr) {
    taker_ = Hub::Takers{{0, name.number}}.extract(0);
    ++shared()->users;
  }
  ++static_cast<Domain*>(domain)->users;
}

QueuePair::~QueuePair() {
  PurgeShared();
  if (shared() != nullptr) --shared()->users;
  --static_cast<Domain*>(qp_base.pd)->users;
}

int QueuePair::Modify(const ibv_qp_attr& wanted, int mask) {
  if (const int error = CheckChange(qp_base.qp_type, attributes_, wanted, mask)) return error;
  if ((mask & IBV_QP_STATE) && wanted.qp_state == IBV_QPS_RTR && !is_datagram()) {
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
int QueuePair::PostAll(WorkQueue& queue, bool allowed, WorkRequest* first, WorkRequest** bad,
                       Posting posting) {
  Request* const last = queue.newest();
  int error = 0;
  if (!allowed) {
    error = Fail(EINVAL, "a work request came too early; receives need INIT, and sends RTS");
  }
  while (error == 0 && first != nullptr) {
    error = queue.Post(qp_base.pd, shape_, *first);
    if (error == 0) first = first->next;
  }
  if (error != 0 && posting == Posting::kAllOrNone) queue.TakeBackAfter(last);
  Advance();
  if (error == 0) return 0;
  if (bad != nullptr) *bad = first;
  return errno = error;
}

int QueuePair::Post(ibv_send_wr* first, ibv_send_wr** bad, Posting posting) {
  return PostAll(sends_, qp_base.state == IBV_QPS_RTS || qp_base.state == IBV_QPS_ERR, first, bad,
                 posting);
}

int QueuePair::Post(ibv_recv_wr* first, ibv_recv_wr** bad) {
  if (shared() != nullptr) {
    if (bad != nullptr) *bad = first;
    return Fail(EINVAL, "ibv_post_recv: the queue pair has a shared receive queue; post to that");
  }
  return PostAll(receives_, qp_base.state != IBV_QPS_RESET, first, bad, Posting::kInTurn);
}

void QueuePair::Stop() {
  Enter(IBV_QPS_ERR);
  link_.Close(InError());
  Advance();
}

void QueuePair::Discard() {
  sends_.Mute();
  receives_.Mute();
  events_.Forget(source_);
  Stop();
}

void QueuePair::Reset() {
  sends_.Clear();
  receives_.Clear();
  PurgeShared();
  link_.Reset();
  raised_ = 0;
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
    if (event.status == MPRUD_OK && qp_base.state == IBV_QPS_RTR) RaiseOnce(IBV_EVENT_COMM_EST);
  } else {
    sends_.OnEvent(event);
  }
  Advance();
}

void QueuePair::OnSharedReceive(Request& request) {
  request.set_taker(qp_base.qp_num);
  CompletionQueue::Of(qp_base.recv_cq)->Push(request);
  if (qp_base.state == IBV_QPS_RTR) RaiseOnce(IBV_EVENT_COMM_EST);
  if (request.completion().status != IBV_WC_SUCCESS) Stop();
}

void QueuePair::OnDatagram(const Datagram& datagram) {
  const bool is_ready = qp_base.state == IBV_QPS_RTR || qp_base.state == IBV_QPS_RTS;
  if (!is_datagram() || !is_ready || datagram.qkey != attributes_.qkey) return;
  receives_.TakeDatagram(datagram);
  Advance();
}

void QueuePair::FollowConnection() {
  if (shared() == nullptr || taking_ == link_.in()) return;
  if (taking_ != 0) taker_ = hub_.takers.extract(taking_);
  taking_ = taker_.key() = link_.in();
  if (taking_ != 0) hub_.takers.insert(std::move(taker_));
}

void QueuePair::PurgeShared() {
  if (shared() == nullptr || shared()->home().unpolled == 0) return;
  CompletionQueue::Of(qp_base.recv_cq)->Purge(shared()->home(), qp_base.qp_num);
}

void QueuePair::RaiseOnce(ibv_event_type type) {
  if (is_discarded() || (raised_ & 1U << type) != 0) return;
  raised_ |= 1U << type;
  events_.Raise(source_, type);
}

void QueuePair::Advance() {
  FollowConnection();
  if (is_datagram() && qp_base.state == IBV_QPS_RTS) sends_.SendDatagrams(attributes_.qkey);
  link_.Advance(!sends_.empty());
  sends_.Issue();
  receives_.Issue();
  RetireSends();
  if (qp_base.state != IBV_QPS_ERR && receives_.Retire(std::nullopt)) {
    // Gracefully, so that the sender learns what was wrong with its message.
    Enter(IBV_QPS_ERR);
    link_.Close(InError());
    RetireSends();
  }
  if (qp_base.state != IBV_QPS_ERR) return;
  receives_.Retire(IBV_WC_WR_FLUSH_ERR);
  if (shared() != nullptr && link_.quiet()) RaiseOnce(IBV_EVENT_QP_LAST_WQE_REACHED);
}

void QueuePair::RetireSends() {
  if (qp_base.state != IBV_QPS_ERR) {
    const ibv_wc_status stranded = link_.broken() ? IBV_WC_GENERAL_ERR : IBV_WC_RETRY_EXC_ERR;
    const std::optional<ibv_wc_status> failure =
        sends_.Retire(link_.ended() ? std::optional(stranded) : std::nullopt);
    // Receives would wait in vain for a peer that is still there.
    const bool is_useless = link_.broken() && sends_.empty();
    if (!failure && !is_useless) return;
    if (failure == stranded || is_useless) Say(link_.cause());
    if (link_.broken()) RaiseOnce(IBV_EVENT_QP_FATAL);
    Enter(IBV_QPS_ERR);
    link_.Abort(InError());
  }
  sends_.Retire(IBV_WC_WR_FLUSH_ERR);
}

}  // namespace mprud::preload
