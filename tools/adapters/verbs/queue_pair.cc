#include "tools/adapters/verbs/queue_pair.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <chrono>
#include <optional>

#include "tools/adapters/verbs/attributes.h"
#include "tools/adapters/verbs/say.h"

namespace mprud::preload {
namespace {

// Longer than the peer timeout, so that an endpoint that cannot be reached is named as such.
constexpr std::chrono::seconds kPatience{10};

constexpr const char* kInError = "the queue pair is in error";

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
      link_(hub, name),
      sends_(hub, link_, *static_cast<CompletionQueue*>(send_cq), qp_num, shape.cap.max_send_wr),
      receives_(hub, link_, *static_cast<CompletionQueue*>(recv_cq), qp_num,
                shape.cap.max_recv_wr) {
  ++static_cast<Domain*>(pd)->users;
}

QueuePair::~QueuePair() { --static_cast<Domain*>(pd)->users; }

int QueuePair::Modify(const ibv_qp_attr& wanted, int mask) {
  if (const int error = CheckChange(attributes_, wanted, mask)) return error;
  if ((mask & IBV_QP_STATE) && wanted.qp_state == IBV_QPS_RTR) {
    if (const int error = Connect(wanted, mask)) return error;
  }
  ApplyChange(attributes_, wanted, mask);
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

int QueuePair::Connect(const ibv_qp_attr& wanted, int mask) {
  const ibv_ah_attr& route = wanted.ah_attr;
  const Gid gid = route.is_global != 0 ? std::bit_cast<Gid>(route.grh.dgid) : Gid{};
  const std::optional<Name> peer = hub_.identity.Locate(gid, route.dlid, wanted.dest_qp_num);
  if (!peer) {
    return Fail(EINVAL,
                "ibv_modify_qp: ah_attr.dlid is 0; give the peer's LID, which only the GID of an "
                "IPv4 address can stand in for");
  }
  const uint32_t access = (mask & IBV_QP_ACCESS_FLAGS ? wanted : attributes_).qp_access_flags;
  link_.Open(*peer, gid == Gid{}, {static_cast<Domain*>(pd)->secret, access});
  return 0;
}

template <typename WorkRequest>
int QueuePair::PostAll(WorkQueue& queue, bool allowed, WorkRequest* first, WorkRequest** bad) {
  int error = 0;
  if (!allowed) {
    error = Fail(EINVAL, "a work request came too early; receives need INIT, and sends RTS");
  }
  while (error == 0 && first != nullptr) {
    Request* request = queue.Reserve();
    error = request == nullptr ? ENOMEM : request->Fill(hub_, pd, shape_, *first);
    if (error != 0) break;
    queue.Commit();
    first = first->next;
  }
  Advance();
  if (error == 0) return 0;
  if (bad != nullptr) *bad = first;
  return errno = error;
}

int QueuePair::Post(ibv_send_wr* first, ibv_send_wr** bad) {
  const int error = PostAll(sends_, state == IBV_QPS_RTS || state == IBV_QPS_ERR, first, bad);
  if (!link_.up() && !sends_.empty() && give_up_at_ == kNever) {
    give_up_at_ = Clock::now() + kPatience;
    hub_.TickAt(give_up_at_);
  }
  return error;
}

int QueuePair::Post(ibv_recv_wr* first, ibv_recv_wr** bad) {
  return PostAll(receives_, state != IBV_QPS_RESET, first, bad);
}

void QueuePair::Stop() {
  Enter(IBV_QPS_ERR);
  link_.Close(kInError);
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
  give_up_at_ = kNever;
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

void QueuePair::Tick(Clock::time_point now) {
  link_.Tick(now);
  if (link_.up() || link_.ended()) give_up_at_ = kNever;
  // While others connect, this one may only be waiting its turn.
  give_up_at_ = std::max(give_up_at_, hub_.last_connected + kPatience);
  if (now < give_up_at_) return hub_.TickAt(give_up_at_);
  link_.Abort(
      fmt::format("a send has waited {} s for the peer's queue pair to reach RTR with this "
                  "one's GID, LID and number",
                  kPatience.count()));
  Advance();
}

void QueuePair::Advance() {
  link_.Advance();
  sends_.Issue();
  receives_.Issue();
  RetireSends();
  if (state != IBV_QPS_ERR && receives_.Retire(std::nullopt)) {
    // Gracefully, so that the sender learns what was wrong with its message.
    Enter(IBV_QPS_ERR);
    link_.Close(kInError);
    RetireSends();
  }
  if (state == IBV_QPS_ERR) receives_.Retire(IBV_WC_WR_FLUSH_ERR);
}

void QueuePair::RetireSends() {
  if (state == IBV_QPS_ERR) {
    sends_.Retire(IBV_WC_WR_FLUSH_ERR);
    return;
  }
  const std::optional<ibv_wc_status> failure =
      sends_.Retire(link_.ended() ? std::optional(IBV_WC_RETRY_EXC_ERR) : std::nullopt);
  if (!failure) return;
  if (failure == IBV_WC_RETRY_EXC_ERR) Say(link_.cause());
  Enter(IBV_QPS_ERR);
  link_.Abort(kInError);
  sends_.Retire(IBV_WC_WR_FLUSH_ERR);
}

}  // namespace mprud::preload
