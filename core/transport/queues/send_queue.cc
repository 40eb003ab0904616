#include "core/transport/queues/send_queue.h"

#include <algorithm>
#include <utility>

#include "core/wire/format.h"

namespace mprud {

SendQueue::SendQueue(std::unique_ptr<verbs::QueuePair> queue_pair, uint32_t index, uint32_t depth,
                     std::span<std::byte> headers, uint32_t header_key, Shared& shared)
    : queue_pair_(std::move(queue_pair)),
      shared_(shared),
      headers_(headers),
      id_(index),
      header_key_(header_key),
      depth_(depth),
      reserve_(std::min(depth / 4, 32U)) {
  for (verbs::SendRequest& request : burst_) request.id = id_;
  bursts_.Reserve();
}

void SendQueue::Post(bool has_sequel) {
  const std::span<verbs::SendRequest> requests(burst_.data(), std::exchange(staged_, 0));
  bursts_.Push({posted_, header_head_, shared_.epoch});
  if (broken_) return;
  if (stage_.is_open()) stage_.Fetch(requests, posted_ - requests.size(), shared_.copier);
  shared_.copier.AwaitDue();
  requests.back().signalled = true;
  requests.back().has_sequel = has_sequel;
  // After a refusal nothing will signal the end of the burst.
  broken_ = queue_pair_->PostSends(requests) != requests.size();
  requests.back().signalled = false;
}

void SendQueue::OnCompletion(const verbs::Completion& completion) {
  if (completion.id != id_) return;
  if (completion.status != verbs::CompletionStatus::kOk || bursts_.empty()) {
    broken_ = true;
    return;
  }
  completed_ = bursts_.front().posted_end;
  header_tail_ = bursts_.front().header_end;
  bursts_.Pop();
}

void SendQueue::Reset() {
  shared_.copier.AwaitDue();  // Headers are about to be used again.
  broken_ = !queue_pair_->Reset(wire::kSharedQKey).ok();
  id_ += uint64_t{1} << 32;
  for (verbs::SendRequest& request : burst_) request.id = id_;
  staged_ = 0;
  completed_ = posted_;
  header_tail_ = header_head_;
  while (!bursts_.empty()) bursts_.Pop();
}

}  // namespace mprud
