// How many more operations an endpoint may take. Any thread draws on it before it submits, so
// neither the submission ring nor the core's pool is ever found full.

#ifndef MPRUD_FRONTENDS_C_BUDGET_H_
#define MPRUD_FRONTENDS_C_BUDGET_H_

#include <atomic>
#include <cstdint>

#include "frontends/c/submission_ring.h"

namespace mprud::library {

class alignas(kCacheLine) Budget {
 public:
  explicit Budget(uint32_t size) : size_(size), left_(size) {}

  uint32_t size() const { return size_; }

  // Until then it does without the cost of atomic changes.
  void ShareAmongThreads() { is_shared_ = true; }

  bool Take(uint32_t amount) {
    uint32_t left = left_.load(std::memory_order_relaxed);
    while (left >= amount) {
      if (!is_shared_) [[likely]] {
        left_.store(left - amount, std::memory_order_relaxed);
        return true;
      }
      if (left_.compare_exchange_weak(left, left - amount)) return true;
    }
    return false;
  }

  void Give(uint32_t amount) {
    if (is_shared_) [[unlikely]] {
      left_.fetch_add(amount);
    } else {
      left_.store(left_.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
    }
  }

 private:
  uint32_t size_;
  bool is_shared_ = false;
  std::atomic<uint32_t> left_;
};

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_BUDGET_H_
