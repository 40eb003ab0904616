#include "frontends/verbs/completion_queue.h"

#include <utility>

namespace mprud::preload {
namespace {

void SendHome(Request& request) {
  --request.home().unpolled;
  request.home().spare.Push(&request);
}

template <typename Item>
void Unlink(Fifo<Item>& items, const Item* item) {
  Item* previous = nullptr;
  for (Item* one = items.front(); one != item; one = one->next) previous = one;
  items.RemoveAfter(previous);
}

}  // namespace

void Channel::Announce(CompletionQueue* queue) {
  if (queue->events_waiting++ == 0) announced_.Push(queue);
  if (!hushed_) bell_.Ring();
}

void Channel::Forget(CompletionQueue* queue) {
  if (std::exchange(queue->reminder.is_noted, false)) Unlink(reminders_, &queue->reminder);
  if (std::exchange(queue->events_waiting, 0) == 0) return;
  Unlink(announced_, queue);
  if (announced_.empty()) bell_.Clear();
}

void Channel::Note(Reminder& reminder) {
  if (!std::exchange(reminder.is_noted, true)) reminders_.Push(&reminder);
}

void Channel::AnnounceOverlooked() {
  while (!reminders_.empty()) {
    Reminder& reminder = *reminders_.Pop();
    reminder.is_noted = false;
    reminder.queue->AnnounceIfOverlooked();
  }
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
  if (armed_) Announce();
}

void CompletionQueue::Arm() {
  armed_ = channel != nullptr;
  AnnounceIfOverlooked();
}

void CompletionQueue::AnnounceIfOverlooked() {
  if (armed_ && !awaits_poll_ && !entries_.empty()) Announce();
}

void CompletionQueue::Announce() {
  armed_ = false;
  awaits_poll_ = true;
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
  awaits_poll_ = false;
  if (armed_ && !entries_.empty()) static_cast<Channel*>(channel)->Note(reminder);
  return static_cast<int>(count);
}

}  // namespace mprud::preload
