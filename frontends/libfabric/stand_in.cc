#include "frontends/libfabric/stand_in.h"

#include <pthread.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <utility>

#include "backends/os/signals.h"

namespace mprud::fabric {
namespace {

constexpr std::chrono::microseconds kShortestNap(64);
constexpr std::chrono::microseconds kLongestNap(2000);

// Counting traffic visits every connection. Done this seldom, it costs the same for any number.
constexpr std::chrono::microseconds kRestPerConnection(10);

}  // namespace

StandIn::StandIn(Transport& transport, std::mutex& mutex, Program program)
    : transport_(transport),
      transport_mutex_(mutex),
      program_(program),
      alarm_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
  if (!alarm_.valid()) throw std::system_error(errno, std::generic_category());
  SetAlarm(kLongestNap, std::chrono::steady_clock::now());
  const os::SignalBlock blocked;
  thread_ = std::thread([this] { Run(); });
}

StandIn::~StandIn() {
  {
    const std::lock_guard lock(transport_mutex_);
    stop_ = true;
    SetAlarm(std::chrono::microseconds(1), {});
  }
  thread_.join();
}

void StandIn::SetAlarm(std::chrono::microseconds delay, Time now) {
  due_ = now + delay;
  const itimerspec once = {.it_value = {.tv_nsec = std::chrono::nanoseconds(delay).count()}};
  timerfd_settime(alarm_.get(), 0, &once, nullptr);
}

void StandIn::Run() {
  pthread_setname_np(pthread_self(), "mprud-fi");
  std::chrono::microseconds nap = kLongestNap;
  while (true) {
    // A program may have closed all its descriptors.
    if (uint64_t rings = 0; read(alarm_.get(), &rings, sizeof rings) <= 0) {
      std::this_thread::sleep_for(kLongestNap);
    }
    const std::lock_guard lock(transport_mutex_);
    if (stop_) return;
    const Time now = std::chrono::steady_clock::now();
    if (now < due_) continue;  // The program has come back meanwhile.
    const bool is_moving = transport_.Progress(program_) || HasTraffic(now);
    nap = is_moving ? kShortestNap : std::min(2 * nap, kLongestNap);
    SetAlarm(nap, std::chrono::steady_clock::now());
  }
}

bool StandIn::HasTraffic(Time now) {
  if (now < next_count_) return has_traffic_;
  next_count_ = now + kRestPerConnection * static_cast<int64_t>(transport_.connections());
  const uint64_t traffic = transport_.Traffic();
  has_traffic_ = std::exchange(traffic_, traffic) != traffic;
  return has_traffic_;
}

}  // namespace mprud::fabric
