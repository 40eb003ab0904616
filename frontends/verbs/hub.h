// What all queue pairs of a process share. The adapter's lock guards it.

#ifndef MPRUD_FRONTENDS_VERBS_HUB_H_
#define MPRUD_FRONTENDS_VERBS_HUB_H_

#include <chrono>
#include <cstdint>
#include <list>
#include <map>

#include "frontends/include/mprud/mprud.h"
#include "frontends/verbs/bell.h"
#include "frontends/verbs/datagrams.h"
#include "frontends/verbs/identity.h"
#include "frontends/verbs/limits.h"
#include "frontends/verbs/memory.h"
#include "frontends/verbs/traffic_class.h"

namespace mprud::preload {

using Clock = std::chrono::steady_clock;
inline constexpr Clock::time_point kNever = Clock::time_point::max();

class Link;

// Another endpoint, for as long as some link leads to it.
struct Peer {
  std::list<Link*> queued;  // They wait their turn to make a connect request.
  std::list<Link*> others;
  uint32_t calls = 0;    // Connect requests that it has yet to answer.
  bool answers = false;  // It answered the latest.

  // It has let a close run out of time, so until then other closes hardly wait for it.
  Clock::time_point slow_until;
};

struct Hub {
  // The endpoint's pool. Programs post far more than that, so most requests wait in their queue
  // pairs. Sends and receives each have a part for whoever comes first, and the rest keeps every
  // work queue going.
  static constexpr uint32_t kOperations = 106496;
  static constexpr uint32_t kCommonOperations = 12288;

  // What a work queue may always take of the pool, and what it may at most. One request may always
  // be open, though one with many entries takes more.
  static constexpr uint32_t kLeastOpen = 2;
  static constexpr uint32_t kMostOpen = 512;
  static_assert(2 * kCommonOperations + kMaxQueuePairs * (kLeastOpen + kMaxEntries) +
                    kMaxSharedQueues * kLeastOpen + Datagrams::kMostSends + Datagrams::kReceives <=
                kOperations);

  // `open` is what the work queue has of the pool, and `all_open` what those of its kind have.
  static bool HasRoom(uint32_t cost, uint32_t open, uint32_t all_open) {
    return open == 0 || open + cost <= kLeastOpen ||
           (open + cost <= kMostOpen && all_open + cost <= kCommonOperations);
  }

  Hub(mprud_endpoint* opened, mprud_queue* events, const Identity& own)
      : endpoint(opened),
        queue(events),
        identity(own),
        memory(opened),
        priorities(opened),
        datagrams(opened, events, identity) {}

  // Every queue pair's Tick() is called then, or earlier.
  void TickAt(Clock::time_point time) {
    if (time >= next_tick) return;
    next_tick = time;
    alarm.Ring();
  }

  mprud_endpoint* const endpoint;
  mprud_queue* const queue;
  const Identity identity;
  Memory memory;
  Priorities priorities;
  Datagrams datagrams;

  // What they take of the pool.
  uint32_t open_sends = 0;
  uint32_t open_receives = 0;

  std::map<Name, Peer> peers;  // By Identity::EndpointOf().

  // The numbers of the queue pairs with a shared receive queue, by their incoming connections.
  using Takers = std::map<mprud_connection, uint32_t>;
  Takers takers;

  Clock::time_point next_tick = kNever;
  Bell alarm;  // Wakes the adapter's thread.
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_HUB_H_
