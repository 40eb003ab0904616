// An RC queue pair: two work queues over one link.
//
// As on RC, a peer that leaves changes nothing here until the next send, which fails with
// IBV_WC_RETRY_EXC_ERR. Any failure moves the queue pair to ERR, where everything is flushed.

#ifndef MPRUD_FRONTENDS_VERBS_QUEUE_PAIR_H_
#define MPRUD_FRONTENDS_VERBS_QUEUE_PAIR_H_

#include <infiniband/verbs.h>

#include "frontends/include/mprud/mprud.h"
#include "frontends/verbs/hub.h"
#include "frontends/verbs/link.h"
#include "frontends/verbs/work_queue.h"

namespace mprud::preload {

class QueuePair : public ibv_qp {
 public:
  // The shape has passed CheckShape(). It is destroyed only when quiet.
  QueuePair(Hub& hub, ibv_pd* domain, const ibv_qp_init_attr& shape, const Name& name);
  ~QueuePair();

  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;

  // These return an errno. A change to RESET leads to ERR, and Reset() does the rest once quiet.
  // Only Modify() throws, and has then changed nothing.
  int Modify(const ibv_qp_attr& wanted, int mask);
  int Post(ibv_send_wr* first, ibv_send_wr** bad);
  int Post(ibv_recv_wr* first, ibv_recv_wr** bad);

  // To ERR, with no completion for what is left.
  void Discard();
  void Reset();
  void Query(ibv_qp_attr& attributes, ibv_qp_init_attr& shape) const;

  void OnEvent(const mprud_event& event);

  // Issues and completes what it can.
  void Advance();

  Link& link() { return link_; }

  // Nothing of MPRUD's touches its buffers, and no event is to come.
  bool quiet() const { return link_.quiet() && !sends_.has_open() && !receives_.has_open(); }

 private:
  template <typename WorkRequest>
  int PostAll(WorkQueue& queue, bool allowed, WorkRequest* first, WorkRequest** bad);
  int Connect(const ibv_qp_attr& wanted);
  void Enter(ibv_qp_state next) { state = attributes_.qp_state = attributes_.cur_qp_state = next; }
  void Stop();
  void RetireSends();

  Hub& hub_;
  const ibv_qp_init_attr shape_;
  ibv_qp_attr attributes_{};
  Link link_;
  WorkQueue sends_;
  WorkQueue receives_;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_QUEUE_PAIR_H_
