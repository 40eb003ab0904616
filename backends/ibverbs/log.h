// A queue whose capacity is set at run time, and whose items are numbered as they are pushed. The
// numbers wrap at 2^32. Memory is touched only as the items reach it.

#ifndef MPRUD_BACKENDS_IBVERBS_LOG_H_
#define MPRUD_BACKENDS_IBVERBS_LOG_H_

#include <bit>
#include <cassert>
#include <cstdint>
#include <memory>

namespace mprud::ibverbs {

template <typename T>
class Log {
 public:
  explicit Log(uint32_t capacity)
      : items_(std::make_unique_for_overwrite<T[]>(std::bit_ceil(capacity))),
        mask_(std::bit_ceil(capacity) - 1),
        capacity_(capacity) {}

  uint32_t head() const { return head_; }  // The number of the oldest item.
  uint32_t tail() const { return tail_; }  // The number that the next will get.
  uint32_t size() const { return tail_ - head_; }
  uint32_t room() const { return capacity_ - size(); }
  bool empty() const { return head_ == tail_; }
  bool Holds(uint32_t number) const { return number - head_ < size(); }

  T& operator[](uint32_t number) { return items_[number & mask_]; }

  void Push(const T& item) {
    assert(room() > 0);
    (*this)[tail_++] = item;
  }
  T Pop() {
    assert(!empty());
    return (*this)[head_++];
  }

  // Numbers start again, so that a log which is seldom long stays within its first pages.
  void Restart() { head_ = tail_ = 0; }

 private:
  std::unique_ptr<T[]> items_;
  uint32_t mask_;
  uint32_t capacity_;
  uint32_t head_ = 0;
  uint32_t tail_ = 0;
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_LOG_H_
