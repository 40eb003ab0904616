#include "frontends/verbs/work_queue.h"

#include <utility>

namespace mprud::preload {

WorkQueue::WorkQueue(Hub& hub, const Link& link, CompletionQueue& completions, uint32_t number,
                     uint32_t depth, uint32_t& all_open)
    : link_(link), completions_(completions), all_open_(all_open), stock_(hub, number, depth) {
  ++completions_.users;
}

WorkQueue::~WorkQueue() {
  Clear();
  --completions_.users;
}

void WorkQueue::Append(Request& request) {
  posted_.Push(&request);
  if (unissued_ == nullptr) unissued_ = &request;
}

void WorkQueue::TakeBackAfter(Request* last) {
  while (posted_.back() != last) {
    Request* request = posted_.RemoveAfter(last);
    if (unissued_ == request) unissued_ = nullptr;
    request->Strand();
    stock_.home().spare.Push(request);
  }
}

bool WorkQueue::MayIssue(const Request& request) const {
  if (!link_.up() || request.stage() != Request::Stage::kWaiting) return false;
  if (request.fenced() && fetching_ > 0) return false;
  return Hub::HasRoom(request.cost(), open_, all_open_);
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

void WorkQueue::SendDatagrams(uint32_t qkey) {
  for (; unissued_ != nullptr && unissued_->stage() == Request::Stage::kWaiting;
       unissued_ = unissued_->next) {
    unissued_->SendDatagram(qkey);
    if (unissued_->completion().status != IBV_WC_SUCCESS) return;
  }
}

void WorkQueue::TakeDatagram(const Datagram& datagram) {
  if (unissued_ != nullptr) std::exchange(unissued_, unissued_->next)->TakeDatagram(datagram);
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
      stock_.home().spare.Push(&request);
    }
  }
  return failure;
}

void WorkQueue::Clear() {
  while (!empty()) {
    posted_.front()->Strand();
    stock_.home().spare.Push(&PopOldest());
  }
  failed_ = muted_ = false;
  completions_.Purge(stock_.home());
}

}  // namespace mprud::preload
