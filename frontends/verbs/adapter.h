// The one endpoint that stands behind all contexts of a process, and its queue pairs.
//
// One lock guards everything. Whoever polls a completion queue hands out the endpoint's events.
// While nobody does, or someone sleeps on a channel, a thread of the adapter's does.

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
#include "frontends/verbs/completion_queue.h"
#include "frontends/verbs/hub.h"
#include "frontends/verbs/queue_pair.h"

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

  int Destroy(Channel* channel);
  CompletionQueue* AwaitEvent(Channel& channel);

  ibv_cq* NewCompletionQueue(const ibv_cq& face);
  int Destroy(CompletionQueue* queue);
  int Poll(CompletionQueue& queue, std::span<ibv_wc> out);  // Returns how many.
  void Arm(CompletionQueue& queue);

  ibv_qp* NewQueuePair(ibv_pd* domain, const ibv_qp_init_attr& shape);
  int Destroy(QueuePair* queue_pair);
  int Modify(QueuePair& queue_pair, const ibv_qp_attr& wanted, int mask);
  void Query(const QueuePair& queue_pair, ibv_qp_attr& attributes, ibv_qp_init_attr& shape);

  template <typename WorkRequest>
  int Post(QueuePair& queue_pair, WorkRequest* first, WorkRequest** bad) {
    const Lock lock(mutex_);
    return queue_pair.Post(first, bad);
  }

 private:
  struct Lock : adapters::Uncancellable, std::unique_lock<std::mutex> {
    using unique_lock::unique_lock;
  };
  using Endpoint = std::unique_ptr<mprud_endpoint, decltype(&mprud_endpoint_close)>;

  Adapter(Endpoint endpoint, mprud_queue* queue, const Identity& identity);

  QueuePair* Find(uint32_t number);
  void Pump();
  void Dispatch(const mprud_event& event);
  void OnStopped();
  void Evict(const Region::Users& users);
  void Serve(int descriptor);
  template <typename Done>
  void Await(Lock& lock, const Done& done, Clock::time_point limit = kNever);
  void Finish(Lock& lock, Clock::time_point limit = kNever);

  std::atomic<bool> has_stopped_ = false;

  std::mutex mutex_;
  Endpoint endpoint_;
  Hub hub_;
  std::unordered_map<uint32_t, std::unique_ptr<QueuePair>> queue_pairs_;
  uint16_t next_index_;

  std::condition_variable pumped_;
  uint32_t sleepers_ = 0;  // Armed completion queues, and threads in Await().
  uint32_t empty_polls_ = 0;
  bool polled_ = false;   // Since the thread last looked.
  bool napping_ = false;  // The thread leaves the events to those who poll.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_ADAPTER_H_
