#include "frontends/verbs/completion_queue.h"

#include <utility>

namespace mprud::preload {
namespace {

void SendHome(Request& request) {
  --request.home().unpolled;
  request.home().spare.Push(&request);
}

}  // namespace

void Channel::Announce(CompletionQueue* queue) {
  if (queue->events_waiting++ == 0) announced_.Push(queue);
  if (!hushed_) bell_.Ring();
}

void Channel::Forget(CompletionQueue* queue) {
  if (std::exchange(queue->events_waiting, 0) == 0) return;
  CompletionQueue* previous = nullptr;
  for (CompletionQueue* one = announced_.front(); one != queue; one = one->next) previous = one;
  announced_.RemoveAfter(previous);
  if (announced_.empty()) bell_.Clear();
}

CompletionQueue* Channel::Take() {
  hushed_ = false;
  if (announced_.empty()) return nullptr;
  CompletionQueue* queue = announced_.Pop();
  if (--queue->events_waiting > 0) announced_.Push(queue);
  announced_.empty() ? bell_.Clear() : bell_.Ring();
  ++queue->events_taken;
  return queue;
}

CompletionQueue::CompletionQueue(const ibv_cq_ex& face) : ibv_cq_ex(face) {
  pthread_mutex_init(&mutex, nullptr);
  pthread_cond_init(&cond, nullptr);
  if (channel != nullptr) ++channel->refcnt;
}

CompletionQueue::~CompletionQueue() {
  if (channel != nullptr) --channel->refcnt;
  pthread_cond_destroy(&cond);
  pthread_mutex_destroy(&mutex);
}

void CompletionQueue::Push(Request& request) {
  entries_.Push(&request);
  ++request.home().unpolled;
  if (!std::exchange(armed_, false)) return;
  static_cast<Channel*>(channel)->Announce(this);
}

void CompletionQueue::Purge(Request::Home& home) {
  for (Request* previous = nullptr; home.unpolled > 0;) {
    Request* entry = previous != nullptr ? previous->next : entries_.front();
    if (&entry->home() == &home) {
      SendHome(*entries_.RemoveAfter(previous));
    } else {
      previous = entry;
    }
  }
}

void CompletionQueue::Purge(Request::Home& shared, uint32_t taker) {
  Request* previous = nullptr;
  while (Request* entry = previous != nullptr ? previous->next : entries_.front()) {
    if (&entry->home() == &shared && entry->completion().qp_num == taker) {
      SendHome(*entries_.RemoveAfter(previous));
    } else {
      previous = entry;
    }
  }
}

int CompletionQueue::Poll(std::span<ibv_wc> out) {
  size_t count = 0;
  while (count < out.size() && !entries_.empty()) {
    out[count++] = entries_.front()->completion();
    SendHome(*entries_.Pop());
  }
  return static_cast<int>(count);
}

}  // namespace mprud::preload
