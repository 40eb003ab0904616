#include "sim/nic/completion_queue.h"

#include <algorithm>
#include <string>
#include <utility>

namespace mprud::sim {

void CompletionRing::Add(const verbs::Completion& completion) {
  if (closed_) return;
  if (completions_.size() < depth_) {
    completions_.Push(completion);
    ++nic_->waiting_completions;
    nic_->AnnouncePollable();
  } else if (!std::exchange(overrun_reported_, true)) {
    nic_->Report(Violation::Kind::kCompletionOverrun,
                 "a completion queue of depth " + std::to_string(depth_) +
                     " overran; make it deep enough for every request that can complete on it");
  }
}

size_t CompletionRing::Take(std::span<verbs::Completion> out) {
  const size_t count = std::min(out.size(), completions_.size());
  for (verbs::Completion& completion : out.first(count)) completion = completions_.Pop();
  nic_->waiting_completions -= count;
  nic_->SpendHalves(std::ranges::count(out.first(count), true, &verbs::Completion::has_immediate));
  return count;
}

void CompletionRing::Close() {
  nic_->waiting_completions -= completions_.size();
  completions_ = {};
  closed_ = true;
}

SimCompletionQueue::~SimCompletionQueue() {
  ring_->Close();
  if (ring_.use_count() > 1) {
    nic_->Report(Violation::Kind::kDestroyedInUse,
                 "a completion queue was destroyed while a queue pair uses it; destroy the queue "
                 "pair first");
  }
}

}  // namespace mprud::sim
