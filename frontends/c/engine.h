// The thread that works an endpoint on behalf of all others.
//
// Operations and slow calls reach it through one ring, so they take effect in the order made, over
// all queues. Submitting takes no lock, and enters the kernel only to wake the thread.

#ifndef MPRUD_FRONTENDS_C_ENGINE_H_
#define MPRUD_FRONTENDS_C_ENGINE_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "frontends/c/entry.h"
#include "frontends/c/platform.h"
#include "frontends/c/router.h"
#include "frontends/c/submission_ring.h"

namespace mprud::library {

class Engine {
 public:
  // No more than `operations` may be open at once.
  Engine(Platform& platform, Router& router, uint32_t operations, bool yields);

  // Afterwards the router is the caller's, and has all that was submitted.
  ~Engine();

  void Submit(Entry* entry) {
    ring_.Push(entry);
    if (asleep_.load() && asleep_.exchange(false)) platform_.Wake();
  }

  // Runs it on the thread, and waits.
  void Call(const std::function<void()>& function);

 private:
  void Run();
  bool TakeSubmissions();
  void Answer();
  void Sleep(Time until);

  Platform& platform_;
  Router& router_;
  bool yields_;
  SubmissionRing<Entry> ring_;
  alignas(kCacheLine) std::atomic<bool> asleep_ = false;

  alignas(kCacheLine) std::mutex one_caller_;
  Entry call_marker_;  // Stands in the ring for `call_`.
  std::mutex call_mutex_;
  std::condition_variable answered_;
  const std::function<void()>* call_ = nullptr;
  std::exception_ptr thrown_;

  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_ENGINE_H_
