#include "tools/adapters/verbs/completion_queue.h"

#include <utility>

namespace mprud::preload {

void Channel::Announce(CompletionQueue* queue) {
  announced_.push_back(queue);
  bell_.Ring();
}

void Channel::Forget(CompletionQueue* queue) {
  std::erase(announced_, queue);
  if (announced_.empty()) bell_.Clear();
}

CompletionQueue* Channel::Take() {
  if (announced_.empty()) return nullptr;
  CompletionQueue* queue = announced_.front();
  announced_.pop_front();
  if (announced_.empty()) bell_.Clear();
  ++queue->events_taken;
  return queue;
}

CompletionQueue::CompletionQueue(const ibv_cq& face, uint32_t& armed)
    : ibv_cq(face), all_armed_(armed) {
  pthread_mutex_init(&mutex, nullptr);
  pthread_cond_init(&cond, nullptr);
  if (channel != nullptr) ++channel->refcnt;
}

CompletionQueue::~CompletionQueue() {
  if (armed_) --all_armed_;
  if (channel != nullptr) --channel->refcnt;
  pthread_cond_destroy(&cond);
  pthread_mutex_destroy(&mutex);
}

void CompletionQueue::Push(const ibv_wc& completion, uint32_t& unpolled) {
  entries_.push_back({completion, &unpolled});
  ++unpolled;
  if (!std::exchange(armed_, false)) return;
  --all_armed_;
  static_cast<Channel*>(channel)->Announce(this);
}

void CompletionQueue::Purge(uint32_t& unpolled) {
  if (std::exchange(unpolled, 0) == 0) return;
  std::erase_if(entries_, [&](const Entry& entry) { return entry.unpolled == &unpolled; });
}

int CompletionQueue::Poll(std::span<ibv_wc> out) {
  size_t count = 0;
  for (; count < out.size() && !entries_.empty(); entries_.pop_front()) {
    out[count++] = entries_.front().completion;
    --*entries_.front().unpolled;
  }
  return static_cast<int>(count);
}

void CompletionQueue::Arm() {
  if (channel != nullptr && !std::exchange(armed_, true)) ++all_armed_;
}

}  // namespace mprud::preload
