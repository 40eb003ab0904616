#include "tools/adapters/verbs/work_queue.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/adapters/verbs/limits.h"
#include "tools/adapters/verbs/say.h"

namespace mprud::preload {
namespace {

// Operations that a work queue may always have open, and that it may at most.
constexpr uint32_t kLeastOpen = 2;
constexpr uint32_t kMostOpen = 512;
static_assert(Hub::kCommonOperations + kMaxQueuePairs * 2 * kLeastOpen <= Hub::kOperations);

}  // namespace

WorkQueue::WorkQueue(Hub& hub, const Link& link, CompletionQueue& completions, uint32_t number,
                     uint32_t depth)
    : hub_(hub), link_(link), completions_(completions), number_(number), ring_(depth) {
  ++completions_.users;
}

WorkQueue::~WorkQueue() {
  Clear();
  --completions_.users;
}

Request* WorkQueue::Reserve() {
  return posted_ - retired_ + unpolled_ < ring_.size() ? &At(posted_) : nullptr;
}

bool WorkQueue::MayIssue(const Request& request) const {
  if (request.fenced() && fetching_ > 0) return false;
  return open_ < kLeastOpen || (open_ < kMostOpen && hub_.open_operations < Hub::kCommonOperations);
}

void WorkQueue::Issue() {
  for (; link_.up() && issued_ < posted_ && MayIssue(At(issued_)); ++issued_) {
    Request& request = At(issued_);
    std::optional<mprud_operation> operation = request.Prepare(link_.peer_terms());
    if (!operation) return;
    operation->connection = request.is_receive() ? link_.in() : link_.out();
    operation->context = issued_ % ring_.size() << 32 | number_;
    const mprud_status status = mprud_post(hub_.queue, &*operation);
    if (status == MPRUD_ERR_FULL) {
      hub_.starved = true;
    } else if (status != MPRUD_OK && status != MPRUD_ERR_NOT_CONNECTED) {
      Say(fmt::format("a work request was refused: {}", mprud_last_error()));
      request.End(IBV_WC_LOC_QP_OP_ERR);
    }
    if (status != MPRUD_OK) return;
    request.OnIssued();
    ++open_;
    ++hub_.open_operations;
    if (request.fetches()) ++fetching_;
  }
}

void WorkQueue::OnEvent(const mprud_event& event) {
  Request& request = At(event.context >> 32);
  --open_;
  --hub_.open_operations;
  if (request.fetches()) --fetching_;
  request.OnEvent(event);
}

std::optional<ibv_wc_status> WorkQueue::Retire(std::optional<ibv_wc_status> stranded) {
  std::optional<ibv_wc_status> failure;
  for (; !empty(); ++retired_) {
    Request& request = At(retired_);
    if (request.stage() == Request::Stage::kOpen) break;
    if (request.stage() != Request::Stage::kEnded) {
      if (!stranded) break;
      request.End(*stranded);
    }
    ibv_wc completion = request.completion();
    completion.qp_num = number_;
    if (failed_) {
      completion.status = IBV_WC_WR_FLUSH_ERR;
    } else if (completion.status != IBV_WC_SUCCESS) {
      failed_ = true;
      failure = completion.status;
    }
    if (!muted_ && (failed_ || request.signalled())) completions_.Push(completion, unpolled_);
    request.Release(hub_.staging);
  }
  issued_ = std::max(issued_, retired_);
  return failure;
}

void WorkQueue::Clear() {
  for (; !empty(); ++retired_) At(retired_).Release(hub_.staging);
  issued_ = retired_;
  failed_ = muted_ = false;
  completions_.Purge(unpolled_);
}

bool WorkQueue::Uses(const mprud_region* region) const {
  for (uint64_t position = retired_; position < posted_; ++position) {
    if (ring_[position % ring_.size()].Uses(region)) return true;
  }
  return false;
}

}  // namespace mprud::preload
