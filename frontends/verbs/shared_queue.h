// A shared receive queue: one pool of MPRUD's shared receives.
//
// A receive that a message has taken but not filled, since its queue pair ended, is posted again.

#ifndef MPRUD_FRONTENDS_VERBS_SHARED_QUEUE_H_
#define MPRUD_FRONTENDS_VERBS_SHARED_QUEUE_H_

#include <infiniband/verbs.h>

#include <cstdint>

#include "core/base/fifo.h"
#include "frontends/include/mprud/mprud.h"
#include "frontends/verbs/async_events.h"
#include "frontends/verbs/hub.h"
#include "frontends/verbs/request.h"
#include "frontends/verbs/stock.h"

namespace mprud::preload {

class SharedQueue : public ibv_srq {
 public:
  // With its pool, that makes its number, which is above those of queue pairs.
  static constexpr uint32_t kFirstNumber = 1 << 24;

  // It is destroyed only when quiet.
  SharedQueue(Hub& hub, ibv_pd* domain, const ibv_srq_init_attr& shape, uint32_t number);
  ~SharedQueue();

  SharedQueue(const SharedQueue&) = delete;
  SharedQueue& operator=(const SharedQueue&) = delete;

  // These return an errno.
  int Post(ibv_recv_wr* first, ibv_recv_wr** bad);
  int Modify(const ibv_srq_attr& wanted, int mask);

  ibv_srq_attr Query() const { return {shape_.cap.max_recv_wr, shape_.cap.max_recv_sge, limit_}; }

  // True if the request has a completion, which it can only if a queue pair wants it.
  bool OnEvent(const mprud_event& event, bool is_wanted);

  // Receives let go of the regions that are leaving, but for those that a message has taken.
  void Recall();

  // Cancels all, and raises no more events.
  void Discard();

  uint16_t pool() const { return static_cast<uint16_t>(handle - kFirstNumber); }
  bool quiet() const { return open_ == 0; }
  Request::Home& home() { return stock_.home(); }
  uint32_t events_taken() const { return source_.taken; }

  uint32_t users = 0;  // Queue pairs.

 private:
  void Issue();
  void Cancel(const Request& request) const;
  void Break();

  Hub& hub_;
  const ibv_qp_init_attr shape_;
  AsyncEvents& events_;
  AsyncEvents::Source source_;
  Stock stock_;
  Fifo<Request> waiting_;
  uint32_t posted_ = 0;  // Those that wait, and those that are open.
  uint32_t open_ = 0;
  uint32_t limit_ = 0;
  bool stopped_ = false;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_SHARED_QUEUE_H_
