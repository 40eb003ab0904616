// A queue that is linked through its items' `next`, so that joining it cannot fail. An item is in
// at most one.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_CHAIN_H_
#define MPRUD_FRONTENDS_LIBFABRIC_CHAIN_H_

#include <utility>

namespace mprud::fabric {

template <typename Item>
class Chain {
 public:
  bool empty() const { return first_ == nullptr; }
  Item* front() const { return first_; }
  Item* back() const { return empty() ? nullptr : last_; }

  void PushFront(Item& item) {
    if (empty()) last_ = &item;
    item.next = std::exchange(first_, &item);
  }

  void PushBack(Item& item) {
    item.next = nullptr;
    (empty() ? first_ : last_->next) = &item;
    last_ = &item;
  }

  Item& Pop() { return *std::exchange(first_, first_->next); }

 private:
  Item* first_ = nullptr;
  Item* last_ = nullptr;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_CHAIN_H_
