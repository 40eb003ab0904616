#include "backends/os/fork.h"

#include <pthread.h>

#include <cerrno>
#include <mutex>
#include <new>
#include <utility>

namespace mprud::os {

namespace {

bool AtFork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  if (pthread_atfork(before, in_parent, in_child) != 0) throw std::bad_alloc();
  return true;
}

}  // namespace

bool CallInChildren(void (*function)()) { return AtFork(nullptr, nullptr, function); }

class OpenDescriptors {
 public:
  static bool WatchForks() {
    return AtFork([] { mutex.lock(); }, [] { mutex.unlock(); }, InChild);
  }

  static inline std::mutex mutex;
  static inline UnsharedDescriptor* newest = nullptr;

 private:
  static void InChild() {
    ++Birthmark::all_forks;
    for (; newest != nullptr; newest = newest->older_) newest->descriptor_ = {};
    mutex.unlock();
  }
};

// At loading, since a fork could come in the middle of a first use.
[[maybe_unused]] const bool kWatchesForks = OpenDescriptors::WatchForks();

Birthmark::Birthmark() : forks_(all_forks) {}

UnsharedDescriptor::UnsharedDescriptor(const std::function<int()>& open) {
  const std::lock_guard lock(OpenDescriptors::mutex);
  descriptor_ = Descriptor(open());
  if (!valid()) {
    error_ = errno;
    return;
  }
  older_ = std::exchange(OpenDescriptors::newest, this);
  if (older_ != nullptr) older_->newer_ = this;
}

UnsharedDescriptor::~UnsharedDescriptor() {
  if (!valid()) return;
  const std::lock_guard lock(OpenDescriptors::mutex);
  (newer_ != nullptr ? newer_->older_ : OpenDescriptors::newest) = older_;
  if (older_ != nullptr) older_->newer_ = newer_;
  descriptor_ = {};
}

}  // namespace mprud::os
