#include "core/transport/queues/shared_queue.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "core/wire/format.h"

namespace mprud {
namespace {

constexpr Duration kRetryInterval = std::chrono::microseconds(500);

}  // namespace

SharedQueue::SharedQueue(std::unique_ptr<verbs::QueuePair> queue_pair, uint32_t port, uint32_t mtu,
                         std::span<std::byte> memory, uint32_t key, EndpointCounters& counters)
    : queue_pair_(std::move(queue_pair)),
      counters_(counters),
      id_(ReceiveId::OfSharedQueue(port)),
      memory_(memory.data()),
      stride_(BufferPool::Stride(mtu)),
      number_(queue_pair_->number()),
      key_(key),
      buffer_bytes_(mtu + verbs::kGrhBytes),
      depth_(static_cast<uint32_t>(memory.size() / stride_)) {}

std::optional<std::span<const std::byte>> SharedQueue::Take(const verbs::Completion& completion) {
  if (completion.id != id_.value() || posted_ == 0) return std::nullopt;
  const std::byte* buffer = BufferAt(oldest_);
  if (++oldest_ == depth_) oldest_ = 0;
  --posted_;
  if (completion.status != verbs::CompletionStatus::kOk) {
    broken_ = true;
    return std::nullopt;
  }
  return std::span(buffer, std::min(completion.length, buffer_bytes_));
}

void SharedQueue::PostFree(Time now) {
  if (now < next_try_) return;
  next_try_ = kAtOnce;
  if (broken_) {
    ++counters_.queue_pair_resets;
    counters_.rare.Note("shared_queue_reset");
    broken_ = !queue_pair_->Reset(wire::kSharedQKey).ok();
    id_ = id_.NextLife();
    posted_ = 0;
    if (!broken_ && queue_pair_->number() != number_) {
      counters_.rare.Note("shared_queue_lost");
      next_try_ = kNever;
      return;
    }
  }
  std::array<verbs::ReceiveRequest, 64> burst;  // NOLINT(*-member-init): filled before use.
  bool was_refused = false;
  while (posted_ < depth_ && !broken_) {
    const auto requests = std::span(burst).first(std::min<size_t>(burst.size(), depth_ - posted_));
    uint32_t index = (oldest_ + posted_) % depth_;
    for (verbs::ReceiveRequest& request : requests) {
      request.id = id_.value();
      request.entry_count = 1;
      request.entries[0] = {BufferAt(index), buffer_bytes_, key_};
      if (++index == depth_) index = 0;
    }
    const size_t accepted = queue_pair_->PostReceives(requests);
    posted_ += static_cast<uint32_t>(accepted);
    // All connections are deaf until a reset, so the device must refuse the same receive twice.
    broken_ = was_refused && accepted == 0;
    was_refused = accepted < requests.size();
  }
  if (broken_) next_try_ = now + kRetryInterval;
}

}  // namespace mprud
