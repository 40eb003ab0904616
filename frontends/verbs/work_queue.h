// One side of a queue pair: its work requests, from posting to completion.
//
// They are issued to MPRUD in order, as the link and the endpoint allow, and retired in order.
// Once one has failed, none after it is issued, and all are flushed. Only posting needs memory.

#ifndef MPRUD_FRONTENDS_VERBS_WORK_QUEUE_H_
#define MPRUD_FRONTENDS_VERBS_WORK_QUEUE_H_

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstdint>
#include <optional>

#include "core/base/fifo.h"
#include "frontends/include/mprud/mprud.h"
#include "frontends/verbs/completion_queue.h"
#include "frontends/verbs/hub.h"
#include "frontends/verbs/link.h"
#include "frontends/verbs/request.h"
#include "frontends/verbs/stock.h"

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
    Request* request = stock_.Fill(domain, shape, posted);
    if (request == nullptr) return errno;
    Append(*request);
    return 0;
  }

  // Undoes the posts since newest() was `last`, before any is issued.
  Request* newest() const { return posted_.back(); }
  void TakeBackAfter(Request* last);

  void Issue();
  void OnEvent(const mprud_event& event);

  // On UD. A datagram that finds no receive is dropped.
  void SendDatagrams(uint32_t qkey);
  void TakeDatagram(const Datagram& datagram);

  // Completes what can be. A request that the link cannot carry any more ends with `stranded`, or
  // without that stays. Returns the status of the first to fail, if that is among them.
  std::optional<ibv_wc_status> Retire(std::optional<ibv_wc_status> stranded);

  // No more completions, until Clear().
  void Mute() { muted_ = true; }
  bool muted() const { return muted_; }

  // Drops all requests, and completions not yet polled. None may be open.
  void Clear();

  bool empty() const { return posted_.empty(); }
  bool has_open() const { return open_ > 0; }  // Issued, with no event yet.

 private:
  void Append(Request& request);
  bool MayIssue(const Request& request) const;
  Request& PopOldest();

  const Link& link_;
  CompletionQueue& completions_;
  uint32_t& all_open_;

  Stock stock_;
  Fifo<Request> posted_;
  Request* unissued_ = nullptr;  // The first such among them.
  uint32_t open_ = 0;            // Their share of the endpoint's pool.
  uint32_t fetching_ = 0;        // Open reads and atomics, for which a fence waits.
  bool failed_ = false;
  bool muted_ = false;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_WORK_QUEUE_H_
