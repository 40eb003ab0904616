#include "frontends/verbs/work_queue.h"

#include "frontends/verbs/limits.h"

namespace mprud::preload {
namespace {

// What a work queue may always take of the endpoint's pool, and what it may at most. One request
// may always be open, though one with many entries takes more.
constexpr uint32_t kLeastOpen = 2;
constexpr uint32_t kMostOpen = 512;
static_assert(2 * Hub::kCommonOperations + kMaxQueuePairs * (kLeastOpen + kMaxEntries) <=
              Hub::kOperations);

}  // namespace

WorkQueue::WorkQueue(Hub& hub, const Link& link, CompletionQueue& completions, uint32_t number,
                     uint32_t depth, uint32_t& all_open)
    : hub_(hub),
      link_(link),
      completions_(completions),
      number_(number),
      all_open_(all_open),
      unmade_(depth) {
  ++completions_.users;
}

WorkQueue::~WorkQueue() {
  Clear();
  --completions_.users;
}

bool WorkQueue::MakeRoom() {
  if (home_.spare.empty() && unmade_ > 0) {
    home_.spare.Push(&made_.emplace_front(hub_, home_, number_));
    --unmade_;
  }
  return !home_.spare.empty();
}

void WorkQueue::Commit() {
  posted_.Push(home_.spare.Pop());
  if (unissued_ == nullptr) unissued_ = posted_.back();
}

bool WorkQueue::MayIssue(const Request& request) const {
  if (!link_.up() || request.stage() != Request::Stage::kWaiting) return false;
  if (request.fenced() && fetching_ > 0) return false;
  const uint32_t cost = request.cost();
  return open_ == 0 || open_ + cost <= kLeastOpen ||
         (open_ + cost <= kMostOpen && all_open_ + cost <= Hub::kCommonOperations);
}

void WorkQueue::Issue() {
  for (; unissued_ != nullptr && link_.ended(); unissued_ = unissued_->next) unissued_->Strand();
  for (; unissued_ != nullptr && MayIssue(*unissued_); unissued_ = unissued_->next) {
    Request& request = *unissued_;
    if (!request.Issue(request.is_receive() ? link_.in() : link_.out(), link_.peer_terms())) return;
    open_ += request.cost();
    all_open_ += request.cost();
    if (request.fetches()) ++fetching_;
  }
}

void WorkQueue::OnEvent(const mprud_event& event) {
  Request& request = Request::Of(event);
  open_ -= request.cost();
  all_open_ -= request.cost();
  if (request.fetches()) --fetching_;
  request.OnEvent(event);
}

Request& WorkQueue::PopOldest() {
  if (unissued_ == posted_.front()) unissued_ = unissued_->next;
  return *posted_.Pop();
}

std::optional<ibv_wc_status> WorkQueue::Retire(std::optional<ibv_wc_status> stranded) {
  std::optional<ibv_wc_status> failure;
  while (!empty()) {
    const Request::Stage stage = posted_.front()->stage();
    if (stage == Request::Stage::kOpen || (stage != Request::Stage::kEnded && !stranded)) break;
    Request& request = PopOldest();
    if (failed_) {
      request.End(IBV_WC_WR_FLUSH_ERR);
    } else if (stage != Request::Stage::kEnded) {
      request.End(*stranded);
    }
    if (!failed_ && request.completion().status != IBV_WC_SUCCESS) {
      failed_ = true;
      failure = request.completion().status;
    }
    if (!muted_ && (failed_ || request.signalled())) {
      completions_.Push(request);
    } else {
      home_.spare.Push(&request);
    }
  }
  return failure;
}

void WorkQueue::Clear() {
  while (!empty()) {
    posted_.front()->Strand();
    home_.spare.Push(&PopOldest());
  }
  failed_ = muted_ = false;
  completions_.Purge(home_);
}

}  // namespace mprud::preload
