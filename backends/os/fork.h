// What a forked child must not share with its parent.

#ifndef MPRUD_BACKENDS_OS_FORK_H_
#define MPRUD_BACKENDS_OS_FORK_H_

#include <atomic>
#include <cstdint>
#include <functional>

#include "backends/os/descriptor.h"

namespace mprud::os {

// From here on every forked child calls it first. Returns true, or throws std::bad_alloc.
bool CallInChildren(void (*function)());

// Tells an object whether a fork has copied it.
class Birthmark {
 public:
  Birthmark();

  bool is_inherited() const { return forks_ != all_forks.load(std::memory_order_relaxed); }

 private:
  friend class OpenDescriptors;

  static inline std::atomic<uint32_t> all_forks = 0;  // Between the first process and this one.

  uint32_t forks_;
};

// Is closed in a forked child before fork() returns there. So a child cannot take its parent's
// datagrams, or hold its ports open.
class UnsharedDescriptor {
 public:
  // No fork comes between `open` and the keeping of its result.
  explicit UnsharedDescriptor(const std::function<int()>& open);
  UnsharedDescriptor(const UnsharedDescriptor&) = delete;
  UnsharedDescriptor& operator=(const UnsharedDescriptor&) = delete;
  ~UnsharedDescriptor();

  bool valid() const { return descriptor_.valid(); }
  int get() const { return descriptor_.get(); }
  int error() const { return error_; }  // The errno of an `open` that failed.

 private:
  friend class OpenDescriptors;

  Descriptor descriptor_;
  int error_ = 0;
  UnsharedDescriptor* older_ = nullptr;
  UnsharedDescriptor* newer_ = nullptr;
};

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_FORK_H_
