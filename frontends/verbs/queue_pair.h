// A queue pair: two work queues over one link. On UD the link stays idle.
//
// As on RC, a peer that leaves changes nothing here until the next send, which fails with
// IBV_WC_RETRY_EXC_ERR. Any failure moves the queue pair to ERR, where everything is flushed.

#ifndef MPRUD_FRONTENDS_VERBS_QUEUE_PAIR_H_
#define MPRUD_FRONTENDS_VERBS_QUEUE_PAIR_H_

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>

#include "frontends/include/mprud/mprud.h"
#include "frontends/verbs/async_events.h"
#include "frontends/verbs/batch.h"
#include "frontends/verbs/hub.h"
#include "frontends/verbs/link.h"
#include "frontends/verbs/shared_queue.h"
#include "frontends/verbs/work_queue.h"

namespace mprud::preload {

// What becomes of the work requests before one that is refused.
enum class Posting : uint8_t { kInTurn, kAllOrNone };

class QueuePair : public ibv_qp_ex {
 public:
  static QueuePair* Of(ibv_qp* face) {
    return static_cast<QueuePair*>(reinterpret_cast<ibv_qp_ex*>(face));
  }

  // The shape has passed CheckShape(). It is destroyed only when quiet.
  QueuePair(Hub& hub, ibv_pd* domain, const ibv_qp_init_attr& shape, const Name& name,
            bool takes_batches);
  ~QueuePair();

  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;

  // These return an errno. A change to RESET leads to ERR, and Reset() does the rest once quiet.
  // Only Modify() throws, and has then changed nothing.
  int Modify(const ibv_qp_attr& wanted, int mask);
  int Post(ibv_send_wr* first, ibv_send_wr** bad, Posting posting);
  int Post(ibv_recv_wr* first, ibv_recv_wr** bad);

  // To ERR, with no completion for what is left.
  void Discard();
  void Reset();
  void Query(ibv_qp_attr& attributes, ibv_qp_init_attr& shape) const;

  void OnEvent(const mprud_event& event);

  void OnSharedReceive(Request& request);
  void OnDatagram(const Datagram& datagram);

  // Issues and completes what it can.
  void Advance();

  Link& link() { return link_; }
  Batch* batch() { return batch_.get(); }  // Null unless it takes the ibv_wr_* calls.
  SharedQueue* shared() const { return static_cast<SharedQueue*>(qp_base.srq); }
  bool is_datagram() const { return qp_base.qp_type == IBV_QPT_UD; }
  bool is_discarded() const { return receives_.muted(); }
  uint32_t events_taken() const { return source_.taken; }

  // Nothing of MPRUD's touches its buffers, and no event is to come.
  bool quiet() const { return link_.quiet() && !sends_.has_open() && !receives_.has_open(); }

 private:
  template <typename WorkRequest>
  int PostAll(WorkQueue& queue, bool allowed, WorkRequest* first, WorkRequest** bad,
              Posting posting);
  int Connect(const ibv_qp_attr& wanted);
  void Enter(ibv_qp_state next) {
    qp_base.state = attributes_.qp_state = attributes_.cur_qp_state = next;
  }
  void Stop();
  void RetireSends();
  void FollowConnection();
  void PurgeShared();
  void RaiseOnce(ibv_event_type type);

  Hub& hub_;
  const ibv_qp_init_attr shape_;
  ibv_qp_attr attributes_{};
  Link link_;
  WorkQueue sends_;
  WorkQueue receives_;
  std::unique_ptr<Batch> batch_;

  AsyncEvents& events_;
  AsyncEvents::Source source_;
  uint32_t raised_ = 0;  // A bit for each type, since RESET.

  // Its entry among the hub's takers, which it keeps here while it has no connection.
  Hub::Takers::node_type taker_;
  mprud_connection taking_ = 0;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_QUEUE_PAIR_H_
