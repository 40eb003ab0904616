// Completion queues, and the channels that announce their entries.
//
// A work request keeps its place in its queue pair until its completion is polled. That bounds a
// completion queue, which therefore never overruns.

#ifndef MPRUD_TOOLS_ADAPTERS_VERBS_COMPLETION_QUEUE_H_
#define MPRUD_TOOLS_ADAPTERS_VERBS_COMPLETION_QUEUE_H_

#include <infiniband/verbs.h>

#include <cstdint>
#include <deque>
#include <span>

#include "tools/adapters/verbs/bell.h"

namespace mprud::preload {

class CompletionQueue;

class Channel : public ibv_comp_channel {
 public:
  explicit Channel(ibv_context* owner) : ibv_comp_channel{owner, -1, 0} { fd = bell_.descriptor(); }

  void Announce(CompletionQueue* queue);
  void Forget(CompletionQueue* queue);

  // Null if nothing is announced.
  CompletionQueue* Take();

  const Bell& bell() const { return bell_; }

 private:
  Bell bell_;
  std::deque<CompletionQueue*> announced_;
};

class CompletionQueue : public ibv_cq {
 public:
  // `armed` counts the device's queues that someone may be sleeping on.
  CompletionQueue(const ibv_cq& face, uint32_t& armed);
  ~CompletionQueue();

  CompletionQueue(const CompletionQueue&) = delete;
  CompletionQueue& operator=(const CompletionQueue&) = delete;

  // `unpolled` counts the entry for as long as it is here.
  void Push(const ibv_wc& completion, uint32_t& unpolled);
  void Purge(uint32_t& unpolled);
  int Poll(std::span<ibv_wc> out);

  // The next entry is announced.
  void Arm();

  uint32_t users = 0;         // Work queues.
  uint32_t events_taken = 0;  // From the channel. The program acknowledges each.

 private:
  struct Entry {
    ibv_wc completion;
    uint32_t* unpolled;
  };

  std::deque<Entry> entries_;
  uint32_t& all_armed_;
  bool armed_ = false;
};

}  // namespace mprud::preload

#endif  // MPRUD_TOOLS_ADAPTERS_VERBS_COMPLETION_QUEUE_H_
