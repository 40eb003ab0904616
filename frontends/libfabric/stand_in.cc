#include "frontends/libfabric/stand_in.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "backends/os/signals.h"

namespace mprud::fabric {
namespace {

constexpr std::chrono::microseconds kShortestNap(20);
constexpr std::chrono::microseconds kLongestNap(2000);

// Counting traffic visits every connection. Done this seldom, it costs the same for any number.
constexpr std::chrono::microseconds kRestPerConnection(10);

}  // namespace

StandIn::StandIn(Transport& transport, std::mutex& mutex, Program program)
    : transport_(transport), transport_mutex_(mutex), program_(program) {
  const os::SignalBlock blocked;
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
  return transport_.Progress(program_) || HasTraffic();
}

bool StandIn::HasTraffic() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_count_) return has_traffic_;
  next_count_ = now + kRestPerConnection * static_cast<int64_t>(transport_.connections());
  const uint64_t traffic = transport_.Traffic();
  has_traffic_ = std::exchange(traffic_, traffic) != traffic;
  return has_traffic_;
}

}  // namespace mprud::fabric
