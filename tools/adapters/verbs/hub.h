// What all queue pairs of a process share. The adapter's lock guards it.

#ifndef MPRUD_TOOLS_ADAPTERS_VERBS_HUB_H_
#define MPRUD_TOOLS_ADAPTERS_VERBS_HUB_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>

#include "core/api/mprud/mprud.h"
#include "tools/adapters/verbs/bell.h"
#include "tools/adapters/verbs/identity.h"
#include "tools/adapters/verbs/memory.h"
#include "tools/adapters/verbs/staging.h"

namespace mprud::preload {

using Clock = std::chrono::steady_clock;
inline constexpr Clock::time_point kNever = Clock::time_point::max();

struct Hub {
  // The endpoint's pool. Programs post far more receives than that, so most wait in their queue
  // pairs. Half is for whoever comes first, and the rest keeps every work queue going.
  static constexpr uint32_t kOperations = 32768;
  static constexpr uint32_t kCommonOperations = kOperations / 2;

  Hub(mprud_endpoint* opened, mprud_queue* events, const Identity& own)
      : endpoint(opened), queue(events), identity(own), memory(opened), staging(opened) {}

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
  StagingPool staging;

  uint32_t open_operations = 0;
  std::map<Name, uint32_t> calls;  // Unanswered connect requests, by the peer's endpoint.
  bool starved = false;            // Some queue pair waits for room, which any event may bring.

  Clock::time_point last_connected;
  Clock::time_point next_tick = kNever;
  Bell alarm;  // Wakes the adapter's thread.
};

}  // namespace mprud::preload

#endif  // MPRUD_TOOLS_ADAPTERS_VERBS_HUB_H_
