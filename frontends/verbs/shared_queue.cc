#include "frontends/verbs/shared_queue.h"

#include <cerrno>
#include <utility>

#include "frontends/verbs/device.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {

SharedQueue::SharedQueue(Hub& hub, ibv_pd* domain, const ibv_srq_init_attr& shape, uint32_t number)
    : ibv_srq{.context = domain->context,
              .srq_context = shape.srq_context,
              .pd = domain,
              .handle = number,
              .mutex = PTHREAD_MUTEX_INITIALIZER,
              .cond = PTHREAD_COND_INITIALIZER},
      hub_(hub),
      shape_{.cap = {.max_recv_wr = shape.attr.max_wr, .max_recv_sge = shape.attr.max_sge}},
      events_(EventsOf(domain->context)),
      source_{{.element = {.srq = this}}},
      stock_(hub, number, shape.attr.max_wr) {
  ++static_cast<Domain*>(pd)->users;
}

SharedQueue::~SharedQueue() {
  for (Request& request : stock_.all()) request.Strand();
  --static_cast<Domain*>(pd)->users;
}

int SharedQueue::Post(ibv_recv_wr* first, ibv_recv_wr** bad) {
  int error = 0;
  for (; first != nullptr; first = first->next) {
    Request* request = stock_.Fill(pd, shape_, *first);
    if (request == nullptr) {
      error = errno;
      if (bad != nullptr) *bad = first;
      break;
    }
    waiting_.Push(request);
    ++posted_;
  }
  Issue();
  return error == 0 ? 0 : errno = error;
}

int SharedQueue::Modify(const ibv_srq_attr& wanted, int mask) {
  if (mask & ~IBV_SRQ_LIMIT) return Refuse("resizing a shared receive queue");
  if (mask == 0) return 0;
  if (wanted.srq_limit > shape_.cap.max_recv_wr) {
    return Fail(EINVAL, "ibv_modify_srq: srq_limit is {}; give at most max_wr, which is {}",
                wanted.srq_limit, shape_.cap.max_recv_wr);
  }
  limit_ = wanted.srq_limit;
  return 0;
}

void SharedQueue::Issue() {
  while (!stopped_ && !waiting_.empty() && Hub::HasRoom(1, open_, hub_.open_receives)) {
    if (!waiting_.Pop()->Issue(0, {}, pool())) return Break();
    ++open_;
    ++hub_.open_receives;
  }
}

bool SharedQueue::OnEvent(const mprud_event& event, bool is_wanted) {
  Request& request = Request::Of(event);
  --open_;
  --hub_.open_receives;
  const bool ends = is_wanted && (event.status == MPRUD_OK || event.status == MPRUD_ERR_TRUNCATED);
  if (ends) {
    request.OnEvent(event);
    if (--posted_ < limit_) {
      limit_ = 0;
      events_.Raise(source_, IBV_EVENT_SRQ_LIMIT_REACHED);
    }
  } else {
    request.Withdraw();
    waiting_.PushFront(&request);
    if (event.status == MPRUD_ERR_DEVICE && event.connection == 0) Break();
  }
  Issue();
  return ends;
}

void SharedQueue::Break() {
  if (!std::exchange(stopped_, true)) events_.Raise(source_, IBV_EVENT_SRQ_ERR);
}

// It fails if a message has taken the receive.
void SharedQueue::Cancel(const Request& request) const {
  mprud_cancel(hub_.queue, 0, reinterpret_cast<uintptr_t>(&request));
}

void SharedQueue::Recall() {
  for (Request& request : stock_.all()) {
    if (!request.names_leaving_region()) continue;
    request.stage() == Request::Stage::kOpen ? Cancel(request) : request.Withdraw();
  }
}

void SharedQueue::Discard() {
  stopped_ = true;
  events_.Forget(source_);
  for (const Request& request : stock_.all()) {
    if (request.stage() == Request::Stage::kOpen) Cancel(request);
  }
}

}  // namespace mprud::preload
