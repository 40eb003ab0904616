// Tells a forked child from the process that made an object, with no system call. The child has
// none of that process's threads, and the object's locks and state may be as they were in mid-call.

#ifndef MPRUD_FRONTENDS_COMMON_FORK_WATCH_H_
#define MPRUD_FRONTENDS_COMMON_FORK_WATCH_H_

#include <pthread.h>

#include <cstdint>
#include <new>

namespace mprud::adapters {

class ForkWatch {
 public:
  ForkWatch() {
    // A lack of memory is its only failure, and then the next object tries again.
    [[maybe_unused]] static const bool is_counting = [] {
      if (pthread_atfork(nullptr, nullptr, [] { ++Generation(); }) != 0) throw std::bad_alloc();
      return true;
    }();
  }

  bool is_inherited() const { return born_ != Generation(); }

 private:
  // It changes only in a new child, which has one thread.
  static uint32_t& Generation() {
    static uint32_t generation = 0;
    return generation;
  }

  uint32_t born_ = Generation();
};

}  // namespace mprud::adapters

#endif  // MPRUD_FRONTENDS_COMMON_FORK_WATCH_H_
