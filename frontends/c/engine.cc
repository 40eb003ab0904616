#include "frontends/c/engine.h"

#include <pthread.h>

#include <chrono>
#include <utility>

#include "backends/os/signals.h"
#include "backends/os/sleep.h"

namespace mprud::library {
namespace {

constexpr int kSubmissionsInTurn = 256;

// Once the router has stopped, the device is no longer fit to wait on.
constexpr std::chrono::milliseconds kNapWhenStopped(1);

}  // namespace

Engine::Engine(Platform& platform, Router& router, uint32_t operations, bool yields)
    : platform_(platform), router_(router), yields_(yields), ring_(operations + 1) {
  const os::SignalBlock block;
  thread_ = std::thread([this] { Run(); });
}

Engine::~Engine() {
  Call([this] { stopping_ = true; });
  thread_.join();
}

void Engine::Call(const std::function<void()>& function) {
  const std::lock_guard turn(one_caller_);
  call_ = &function;
  Submit(&call_marker_);
  std::unique_lock lock(call_mutex_);
  answered_.wait(lock, [this] { return call_ == nullptr; });
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
}

void Engine::Answer() {
  try {
    (*call_)();
  } catch (const std::exception&) {
    thrown_ = std::current_exception();
  }
  {
    const std::lock_guard lock(call_mutex_);
    call_ = nullptr;
  }
  answered_.notify_one();
}

void Engine::Run() {
  pthread_setname_np(pthread_self(), "mprud-engine");
  os::TightenTimers();
  const Duration patience = platform_.patience();
  Time busy_at = platform_.Now();
  while (!stopping_) {
    const bool any_submission = TakeSubmissions();
    const bool works = router_.Attempt([&] {
      if (yields_) router_.YieldIfIdle();
      const Time now = platform_.Now();
      if (router_.Turn(now) || any_submission) busy_at = now;
      if (now - busy_at <= patience) return;
      if (const Time deadline = router_.deadline(); deadline > now) Sleep(deadline);
      // Peers' one-sided operations make no events, and one is often followed by another.
      busy_at = platform_.Now();
    });
    if (!works && !any_submission) std::this_thread::sleep_for(kNapWhenStopped);
  }
}

bool Engine::TakeSubmissions() {
  int count = 0;
  for (; count < kSubmissionsInTurn; ++count) {
    Entry* entry = ring_.Pop();
    if (entry == nullptr) break;
    if (entry == &call_marker_) {
      Answer();
    } else {
      Queue& queue = *entry->queue;  // The entry may be the caller's again at once.
      router_.Admit(entry);
      queue.OnAdmitted();
    }
  }
  return count > 0;
}

// Each side writes its word before it reads the other's, so one of them always sees.
void Engine::Sleep(Time until) {
  asleep_.store(true);
  if (ring_.empty()) platform_.Wait(until);
  asleep_.store(false);
}

}  // namespace mprud::library
