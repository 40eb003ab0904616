// The one endpoint that stands behind all contexts of a process, and its queue pairs.
//
// One lock guards everything, and the endpoint has no engine. Whoever polls a completion queue,
// posts a send or waits for a channel's event does the transport's work. While nobody does so
// steadily, a thread of the adapter's does. That half of the class is in progress.cc.

#ifndef MPRUD_FRONTENDS_VERBS_ADAPTER_H_
#define MPRUD_FRONTENDS_VERBS_ADAPTER_H_

#include <infiniband/verbs.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <unordered_map>

#include "frontends/common/uncancellable.h"
#include "frontends/include/mprud/mprud.h"
#include "frontends/verbs/async_events.h"
#include "frontends/verbs/attention.h"
#include "frontends/verbs/completion_queue.h"
#include "frontends/verbs/hub.h"
#include "frontends/verbs/queue_pair.h"
#include "frontends/verbs/shared_queue.h"

namespace mprud::preload {

// What returns a pointer returns null with errno, and what returns an int returns an errno.
// Only what makes an object, and Modify(), may throw. All else works without memory, or fails.
class Adapter {
 public:
  // It takes the UDP port if that is free, and with zero any.
  static std::unique_ptr<Adapter> Open(uint16_t port);
  ~Adapter();

  // In place of the destructor, in a forked child.
  void CloseInChild() { hub_.alarm.Close(); }

  // For a process that exits with the device open: peers learn that their last messages arrived.
  void Leave();

  // As the kernel does for a NIC, it ends the context's queue pairs and regions.
  void Close(const ibv_context* context);

  const Identity& identity() const { return hub_.identity; }

  // Whether it was opened before this process was forked. Then it has no threads here, and its lock
  // and its objects may be in the middle of anything.
  bool is_inherited() const { return mprud_endpoint_is_inherited(hub_.endpoint) != 0; }

  // The endpoint has run out of memory, and every queue pair has failed.
  bool has_stopped() const { return has_stopped_; }

  ibv_pd* NewDomain(ibv_context* context);
  int Destroy(Domain* domain);

  ibv_mr* Register(Domain& domain, void* data, size_t length, uint64_t iova, uint32_t access);
  int Destroy(Region* region);

  ibv_ah* NewAddressHandle(Domain& domain, const ibv_ah_attr& route);
  int Destroy(AddressHandle* handle);

  int Destroy(Channel* channel);
  CompletionQueue* AwaitEvent(Channel& channel);

  bool AwaitEvent(AsyncEvents& events, ibv_async_event& out);

  ibv_cq_ex* NewCompletionQueue(const ibv_cq_ex& face);
  int Destroy(CompletionQueue* queue);
  int Poll(CompletionQueue& queue, std::span<ibv_wc> out);  // Returns how many.
  int Take(CompletionQueue& queue, std::span<ibv_wc> out);  // The same, but it does no work.
  void Arm(CompletionQueue& queue);

  ibv_srq* NewSharedQueue(ibv_pd* domain, const ibv_srq_init_attr& shape);
  int Destroy(SharedQueue* queue);
  int Modify(SharedQueue& queue, const ibv_srq_attr& wanted, int mask);
  ibv_srq_attr Query(const SharedQueue& queue);

  // It rounds the shape's capacities up.
  ibv_qp* NewQueuePair(ibv_pd* domain, ibv_qp_init_attr& shape, bool takes_batches);
  int Destroy(QueuePair* queue_pair);
  int Modify(QueuePair& queue_pair, const ibv_qp_attr& wanted, int mask);
  void Query(const QueuePair& queue_pair, ibv_qp_attr& attributes, ibv_qp_init_attr& shape);

  int Post(QueuePair& queue_pair, ibv_send_wr* first, ibv_send_wr** bad,
           Posting posting = Posting::kInTurn);

  template <typename Queue>
  int Post(Queue& queue, ibv_recv_wr* first, ibv_recv_wr** bad) {
    const Lock lock(mutex_);
    return queue.Post(first, bad);
  }

 private:
  struct Lock : adapters::Uncancellable, std::unique_lock<std::mutex> {
    using unique_lock::unique_lock;
  };
  using Endpoint = std::unique_ptr<mprud_endpoint, decltype(&mprud_endpoint_close)>;

  Adapter(Endpoint endpoint, mprud_queue* queue, const Identity& identity);

  QueuePair* Find(uint32_t number);
  SharedQueue* FindShared(uint32_t number);
  void Pump();
  CompletionQueue* WorkForEvent(Channel& channel);
  void ExpectSleep();
  void Dispatch(const mprud_event& event);
  void OnRequestEnded(const mprud_event& event);
  void OnCall(const mprud_event& event);
  void OnStopped();
  void Evict(const Region::Users& users);
  void Serve();
  int Watch(bool wanted);
  void Sleep(int descriptor, bool naps, Clock::time_point until);
  template <typename Done>
  void Await(Lock& lock, const Done& done, Clock::time_point limit = kNever);
  void Finish(Lock& lock, Clock::time_point limit = kNever);

  std::atomic<bool> has_stopped_ = false;

  std::mutex mutex_;
  Endpoint endpoint_;
  Hub hub_;
  std::unordered_map<uint32_t, std::unique_ptr<QueuePair>> queue_pairs_;
  uint16_t next_index_;
  std::unordered_map<uint32_t, std::unique_ptr<SharedQueue>> shared_queues_;

  std::condition_variable pumped_;
  uint32_t sleepers_ = 0;  // Threads in Await().
  uint64_t chunks_ = 0;    // That had come when WorkForEvent() last looked.
  Attention attention_;
  mprud_queue* watched_ = nullptr;  // The thread's, unless it naps.
  bool has_sent_ = false;           // Since the latest turn that no post has made.
  bool expects_sleep_ = false;      // Of the program, since the thread last looked.
  bool napping_ = false;            // The thread leaves the events to those who poll.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_ADAPTER_H_
