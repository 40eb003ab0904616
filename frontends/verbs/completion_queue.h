// Completion queues, and the channels that announce their entries.
//
// A work request keeps its place in its queue pair until its completion is polled. That bounds a
// completion queue, which therefore never overruns, and needs no memory of its own.

#ifndef MPRUD_FRONTENDS_VERBS_COMPLETION_QUEUE_H_
#define MPRUD_FRONTENDS_VERBS_COMPLETION_QUEUE_H_

#include <infiniband/verbs.h>

#include <cstdint>
#include <span>

#include "core/base/fifo.h"
#include "frontends/verbs/bell.h"
#include "frontends/verbs/request.h"

namespace mprud::preload {

class CompletionQueue;

class Channel : public ibv_comp_channel {
 public:
  explicit Channel(ibv_context* owner) : ibv_comp_channel{owner, -1, 0} { fd = bell_.descriptor(); }

  void Announce(CompletionQueue* queue);
  void Forget(CompletionQueue* queue);

  // Null if nothing is announced.
  CompletionQueue* Take();

  Bell& bell() { return bell_; }

 private:
  Bell bell_;
  Fifo<CompletionQueue> announced_;
};

class CompletionQueue : public ibv_cq {
 public:
  // `armed` counts the device's queues that someone may be sleeping on.
  CompletionQueue(const ibv_cq& face, uint32_t& armed);
  ~CompletionQueue();

  CompletionQueue(const CompletionQueue&) = delete;
  CompletionQueue& operator=(const CompletionQueue&) = delete;

  // A request goes home once it is polled or purged.
  void Push(Request& request);
  void Purge(Request::Home& home);
  int Poll(std::span<ibv_wc> out);

  // The next entry is announced.
  void Arm();

  uint32_t users = 0;         // Work queues.
  uint32_t events_taken = 0;  // From the channel. The program acknowledges each.

  // The channel's.
  uint32_t events_waiting = 0;
  CompletionQueue* next = nullptr;

 private:
  Fifo<Request> entries_;
  uint32_t& all_armed_;
  bool armed_ = false;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_COMPLETION_QUEUE_H_
