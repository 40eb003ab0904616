// A queue threaded through its items' `next` members, so that queueing never allocates. It owns
// nothing, and an item is in one queue at a time.

#ifndef MPRUD_CORE_BASE_FIFO_H_
#define MPRUD_CORE_BASE_FIFO_H_

#include <cassert>

namespace mprud {

template <typename T>
class Fifo {
 public:
  bool empty() const { return head_ == nullptr; }
  T* front() const { return head_; }
  T* back() const { return empty() ? nullptr : tail_; }

  void Push(T* item) {
    item->next = nullptr;
    (empty() ? head_ : tail_->next) = item;
    tail_ = item;
  }

  void PushFront(T* item) { InsertAfter(nullptr, item); }

  T* Pop() {
    assert(!empty());
    T* item = head_;
    head_ = item->next;
    return item;
  }

  // In both, a null `previous` means the front.
  void InsertAfter(T* previous, T* item) {
    T*& link = previous != nullptr ? previous->next : head_;
    item->next = link;
    link = item;
    if (item->next == nullptr) tail_ = item;
  }
  T* RemoveAfter(T* previous) {
    T*& link = previous != nullptr ? previous->next : head_;
    T* item = link;
    link = item->next;
    if (link == nullptr) tail_ = previous;
    return item;
  }

 private:
  T* head_ = nullptr;
  T* tail_ = nullptr;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_FIFO_H_
