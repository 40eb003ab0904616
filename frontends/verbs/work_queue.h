// One side of a queue pair: its work requests, from posting to completion.
//
// They are issued to MPRUD in order, as the link and the endpoint allow, and retired in order.
// Once one has failed, none after it is issued, and all are flushed. Only posting needs memory.

#ifndef MPRUD_FRONTENDS_VERBS_WORK_QUEUE_H_
#define MPRUD_FRONTENDS_VERBS_WORK_QUEUE_H_

#include <infiniband/verbs.h>

#include <cstdint>
#include <exception>
#include <forward_list>
#include <optional>

#include "core/base/fifo.h"
#include "frontends/include/mprud/mprud.h"
#include "frontends/verbs/completion_queue.h"
#include "frontends/verbs/hub.h"
#include "frontends/verbs/link.h"
#include "frontends/verbs/request.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {

class WorkQueue {
 public:
  // `all_open` counts what the work queues of this kind take of the endpoint's pool.
  WorkQueue(Hub& hub, const Link& link, CompletionQueue& completions, uint32_t number,
            uint32_t depth, uint32_t& all_open);
  ~WorkQueue();

  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;

  // Returns an errno.
  template <typename WorkRequest>
  int Post(const ibv_pd* domain, const ibv_qp_init_attr& shape, const WorkRequest& posted) {
    int error = 0;
    try {
      error = MakeRoom() ? home_.spare.front()->Fill(domain, shape, posted) : ENOMEM;
    } catch (const std::exception&) {
      error = FailWithException("posting a work request");
    }
    if (error == 0) {
      Commit();
    } else if (!home_.spare.empty()) {
      home_.spare.front()->Strand();
    }
    return error;
  }

  void Issue();
  void OnEvent(const mprud_event& event);

  // Completes what can be. A request that the link cannot carry any more ends with `stranded`, or
  // without that stays. Returns the status of the first to fail, if that is among them.
  std::optional<ibv_wc_status> Retire(std::optional<ibv_wc_status> stranded);

  // No more completions, until Clear().
  void Mute() { muted_ = true; }

  // Drops all requests, and completions not yet polled. None may be open.
  void Clear();

  bool empty() const { return posted_.empty(); }
  bool has_open() const { return open_ > 0; }  // Issued, with no event yet.

 private:
  bool MakeRoom();
  void Commit();
  bool MayIssue(const Request& request) const;
  Request& PopOldest();

  Hub& hub_;
  const Link& link_;
  CompletionQueue& completions_;
  const uint32_t number_;
  uint32_t& all_open_;

  std::forward_list<Request> made_;  // As many as have ever been needed at once.
  uint32_t unmade_;
  Request::Home home_;
  Fifo<Request> posted_;
  Request* unissued_ = nullptr;  // The first such among them.
  uint32_t open_ = 0;            // Their share of the endpoint's pool.
  uint32_t fetching_ = 0;        // Open reads and atomics, for which a fence waits.
  bool failed_ = false;
  bool muted_ = false;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_WORK_QUEUE_H_
