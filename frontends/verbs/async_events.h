// The asynchronous events of a context. The adapter's lock guards them, and they need no memory.

#ifndef MPRUD_FRONTENDS_VERBS_ASYNC_EVENTS_H_
#define MPRUD_FRONTENDS_VERBS_ASYNC_EVENTS_H_

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>

#include "core/base/fifo.h"
#include "frontends/verbs/bell.h"

namespace mprud::preload {

class AsyncEvents {
 public:
  // A part of a queue pair or a shared receive queue. One event of each type can wait in it.
  struct Source {
    ibv_async_event about;
    uint32_t waiting = 0;  // A bit for each type.
    uint32_t taken = 0;    // The program acknowledges each.
    Source* next = nullptr;
  };

  void Raise(Source& source, ibv_event_type type);
  void Forget(Source& source);
  std::optional<ibv_async_event> Take();

  const Bell& bell() const { return bell_; }

 private:
  Bell bell_;
  Fifo<Source> sources_;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_ASYNC_EVENTS_H_
