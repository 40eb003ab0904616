// One side of a queue pair: its work requests, from posting to completion.
//
// They are issued to MPRUD in order, as the link and the endpoint allow, and retired in order.
// Once one has failed, all after it are flushed.

#ifndef MPRUD_TOOLS_ADAPTERS_VERBS_WORK_QUEUE_H_
#define MPRUD_TOOLS_ADAPTERS_VERBS_WORK_QUEUE_H_

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/api/mprud/mprud.h"
#include "tools/adapters/verbs/completion_queue.h"
#include "tools/adapters/verbs/hub.h"
#include "tools/adapters/verbs/link.h"
#include "tools/adapters/verbs/request.h"

namespace mprud::preload {

class WorkQueue {
 public:
  WorkQueue(Hub& hub, const Link& link, CompletionQueue& completions, uint32_t number,
            uint32_t depth);
  ~WorkQueue();

  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;

  // The queue pair's number is in the low bits of every event's context.
  static uint32_t NumberOf(const mprud_event& event) {
    return static_cast<uint32_t>(event.context);
  }

  // Null if the queue is full. Otherwise the caller fills it in, and may then commit it.
  Request* Reserve();
  void Commit() { ++posted_; }

  void Issue();
  void OnEvent(const mprud_event& event);

  // Completes what can be. A request that the link cannot carry any more ends with `stranded`, or
  // without that stays. Returns the status of the first to fail, if that is among them.
  std::optional<ibv_wc_status> Retire(std::optional<ibv_wc_status> stranded);

  // No more completions, until Clear().
  void Mute() { muted_ = true; }

  // Drops all requests, and completions not yet polled. None may be open.
  void Clear();

  bool empty() const { return retired_ == posted_; }
  uint32_t open() const { return open_; }  // Issued, with no event yet.
  bool Uses(const mprud_region* region) const;

 private:
  Request& At(uint64_t position) { return ring_[position % ring_.size()]; }
  bool MayIssue(const Request& request) const;

  Hub& hub_;
  const Link& link_;
  CompletionQueue& completions_;
  const uint32_t number_;

  std::vector<Request> ring_;
  uint64_t retired_ = 0;
  uint64_t issued_ = 0;
  uint64_t posted_ = 0;
  uint32_t open_ = 0;
  uint32_t fetching_ = 0;  // Open reads and atomics, for which a fence waits.
  uint32_t unpolled_ = 0;
  bool failed_ = false;
  bool muted_ = false;
};

}  // namespace mprud::preload

#endif  // MPRUD_TOOLS_ADAPTERS_VERBS_WORK_QUEUE_H_
