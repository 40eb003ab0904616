// One object for each process, which is never destroyed. A forked child gets a new one, since its
// parent's may be locked, and has threads that the child lacks.

#ifndef MPRUD_FRONTENDS_WATCH_PER_PROCESS_H_
#define MPRUD_FRONTENDS_WATCH_PER_PROCESS_H_

#include <unistd.h>

#include <atomic>
#include <memory>

namespace mprud::watch {

template <typename T>
T& PerProcess() {
  struct Owned {
    pid_t process = getpid();
    T object;
  };
  static std::atomic<Owned*> current = nullptr;
  Owned* found = current.load();
  if (found != nullptr && found->process == getpid()) return found->object;
  auto made = std::make_unique<Owned>();
  return current.compare_exchange_strong(found, made.get()) ? made.release()->object
                                                            : found->object;
}

}  // namespace mprud::watch

#endif  // MPRUD_FRONTENDS_WATCH_PER_PROCESS_H_
