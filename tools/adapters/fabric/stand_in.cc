#include "tools/adapters/fabric/stand_in.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>

#include "backends/host/signals.h"
#include "tools/adapters/fabric/object.h"

namespace mprud::fabric {
namespace {

constexpr std::chrono::microseconds kShortestNap(20);
constexpr std::chrono::microseconds kLongestNap(2000);

}  // namespace

StandIn::StandIn(Transport& transport, std::mutex& mutex)
    : transport_(transport), transport_mutex_(mutex) {
  const host::SignalBlock blocked;
  thread_ = std::thread([this] { Run(); });
}

StandIn::~StandIn() {
  {
    const std::lock_guard lock(stop_mutex_);
    stop_ = true;
  }
  stop_signal_.notify_one();
  thread_.join();
}

void StandIn::Run() {
  pthread_setname_np(pthread_self(), "mprud-fi");
  std::chrono::microseconds nap = kLongestNap;
  std::unique_lock lock(stop_mutex_);
  while (!stop_signal_.wait_for(lock, nap, [this] { return stop_; })) {
    if (program_polled_.exchange(false, std::memory_order_relaxed)) {
      nap = kLongestNap;
    } else {
      nap = Drive() ? kShortestNap : std::min(2 * nap, kLongestNap);
    }
  }
}

// Whether data is moving.
bool StandIn::Drive() {
  const std::unique_lock lock(transport_mutex_, std::try_to_lock);
  if (!lock.owns_lock()) return false;
  if (Guarded([this] { return static_cast<int>(transport_.Progress()); }) > 0) return true;
  const uint64_t before = traffic_;
  traffic_ = transport_.Traffic();
  return traffic_ != before;
}

}  // namespace mprud::fabric
