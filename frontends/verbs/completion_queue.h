// Completion queues, and the channels that announce their entries.
//
// A work request keeps its place in its queue pair until its completion is polled. That bounds a
// completion queue, which therefore never overruns, and needs no memory of its own.
//
// Verbs promise an event only for an entry that comes after the queue was armed. But NICs also make
// one for older entries, and UCX and perftest rely on that. So those are announced too when the
// program arms the queue or is about to sleep, unless it has yet to poll for the last event.

#ifndef MPRUD_FRONTENDS_VERBS_COMPLETION_QUEUE_H_
#define MPRUD_FRONTENDS_VERBS_COMPLETION_QUEUE_H_

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "core/base/fifo.h"
#include "frontends/verbs/bell.h"
#include "frontends/verbs/request.h"

namespace mprud::preload {

class CompletionQueue;

class Channel : public ibv_comp_channel {
 public:
  // A part of a queue, for when a poll has left entries in it.
  struct Reminder {
    CompletionQueue* queue;
    bool is_noted = false;
    Reminder* next = nullptr;
  };

  explicit Channel(ibv_context* owner) : ibv_comp_channel{owner, -1, 0} { fd = bell_.descriptor(); }

  // Until the next Take() it does not ring, which spares the one who will take it two system calls.
  void Hush() { hushed_ = true; }

  void Announce(CompletionQueue* queue);
  void Forget(CompletionQueue* queue);

  void Note(Reminder& reminder);
  void AnnounceOverlooked();

  // Null if nothing is announced.
  CompletionQueue* Take();

  Bell& bell() { return bell_; }

  // The program waits for it in ibv_get_cq_event(), and does the work there.
  bool is_attended = false;

  // The program's hold on it. A thread that waits has one too, and outlasts the program's asleep.
  std::shared_ptr<Channel> self;

 private:
  Bell bell_;
  Fifo<CompletionQueue> announced_;
  Fifo<Reminder> reminders_;
  bool hushed_ = false;
};

// An ibv_cq_ex begins like an ibv_cq, and programs cast the one to the other.
class CompletionQueue : public ibv_cq_ex {
 public:
  static CompletionQueue* Of(ibv_cq* queue) {
    return static_cast<CompletionQueue*>(reinterpret_cast<ibv_cq_ex*>(queue));
  }

  explicit CompletionQueue(const ibv_cq_ex& face);
  ~CompletionQueue();

  CompletionQueue(const CompletionQueue&) = delete;
  CompletionQueue& operator=(const CompletionQueue&) = delete;

  // A request goes home once it is polled or purged.
  void Push(Request& request);
  void Purge(Request::Home& home);
  void Purge(Request::Home& shared, uint32_t taker);
  int Poll(std::span<ibv_wc> out);

  void Arm();
  void AnnounceIfOverlooked();

  uint32_t users = 0;         // Work queues.
  uint32_t events_taken = 0;  // From the channel. The program acknowledges each.

  // From ibv_start_poll() to ibv_end_poll(), the program holds the one and reads the other.
  std::mutex reader;
  ibv_wc current{};

  // The channel's.
  uint32_t events_waiting = 0;
  CompletionQueue* next = nullptr;
  Channel::Reminder reminder{this};

 private:
  void Announce();

  Fifo<Request> entries_;
  bool armed_ = false;
  bool awaits_poll_ = false;  // It has been announced since the last one.
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_COMPLETION_QUEUE_H_
