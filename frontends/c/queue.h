// A caller's queue: the entries of its operations, and the events that wait for it.
//
// An operation's entry comes from the queue's pool and returns as its own event, so delivery never
// allocates or finds the queue full. From an engine thread, events come through a lock-free list,
// which also has room for those of any number of connections.

#ifndef MPRUD_FRONTENDS_C_QUEUE_H_
#define MPRUD_FRONTENDS_C_QUEUE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "backends/os/descriptor.h"
#include "core/base/fifo.h"
#include "core/base/pool.h"
#include "core/base/result.h"
#include "frontends/c/doorbell.h"
#include "frontends/c/entry.h"
#include "frontends/c/submission_ring.h"

namespace mprud::library {

class Queue {
 public:
  // The router's own.
  struct Usage {
    uint32_t operations = 0;
    uint32_t connections = 0;
    bool has_news = false;
    Queue* next_with_news = nullptr;
  };

  // With an engine thread, `catch_up` returns once that has taken all that was submitted.
  // Without one it is empty.
  Queue(Instance& owner, verbs::Device& device, uint32_t depth, std::function<void()> catch_up);
  ~Queue();

  // ---- The caller's side ----

  Instance& owner() const { return owner_; }
  uint32_t depth() const { return pool_.capacity(); }

  bool has_room() const { return pool_.available() > 0; }

  // A copy of the operation, but not of its parts. There must be room.
  Entry* Copy(const mprud_operation& operation) {
    Entry* entry = pool_.Take();
    entry->queue = this;
    entry->operation = operation;
    return entry;
  }

  // A copy of all of it, or null if the queue is full.
  Entry* Prepare(const mprud_operation& operation);

  // For one that IsStaged(). If it fails or throws, the entry has been given back.
  Status Stage(Entry* entry);

  void Give(Entry* entry) {
    if (entry->staged) [[unlikely]] {
      staging_.Return(entry->staged);
    }
    pool_.Give(entry);
  }
  void OnSubmitted() { ++submitted_; }

  // Frees the private data of the events taken so far.
  void ForgetTaken() {
    while (!lent_.empty()) delete lent_.Pop();
  }
  size_t Take(std::span<mprud_event> out);

  // The bell rings at an event or a Wake(). The next three need it.
  Status MakeBell();
  int descriptor() const { return poller_.valid() ? poller_.get() : bell_->descriptor(); }
  bool Arm();  // False if there is such news already.
  void Disarm() { bell_->Disarm(); }

  // From now on descriptor() is also readable when one of `others` is, and a poll that finds
  // nothing must arm.
  Status Watch(std::vector<int> others);
  bool is_watched() const { return is_watched_; }

  // Any thread may call Wake().
  void Wake() {
    is_woken_ = true;
    Notify();
  }
  bool TakeWake() { return is_woken_ && is_woken_.exchange(false); }

  // ---- The router's side ----

  Usage& usage() { return usage_; }
  uint32_t unread_notices() const { return notices_.load(std::memory_order_relaxed); }

  // An entry that is no operation's was made with `new`, and the queue deletes it.
  void Deliver(Entry* entry);
  void OnNotice() { notices_.fetch_add(1, std::memory_order_relaxed); }
  void Notify() {
    if (has_bell_) bell_->Ring();
  }
  void OnAdmitted() {
    admitted_.store(admitted_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

 private:
  void Collect();
  void Keep(Entry* entry);
  bool HasLateEvents(mprud_connection connection);

  Instance& owner_;
  std::function<void()> catch_up_;
  StagingPool staging_;
  Pool<Entry> pool_;
  Fifo<Entry> ready_;
  Fifo<Entry> lent_;
  uint64_t submitted_ = 0;
  bool has_late_ = false;  // `ready_` may hold an entry that came late.
  bool is_watched_ = false;
  os::Descriptor poller_;  // Joins the bell and the other descriptors, if there are any.

  alignas(kCacheLine) std::atomic<Entry*> arrived_ = nullptr;  // The newest first.
  std::optional<Doorbell> bell_;
  std::atomic<bool> has_bell_ = false;
  std::atomic<bool> is_woken_ = false;
  std::atomic<uint32_t> notices_ = 0;

  alignas(kCacheLine) std::atomic<uint64_t> admitted_ = 0;
  Usage usage_;
};

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_QUEUE_H_
