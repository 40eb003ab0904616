#include "backends/os/sleep.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include <chrono>
#include <vector>

#include "backends/os/clock.h"

namespace mprud::os {

void SleepOn(std::span<const int> descriptors, Time until) {
  std::vector<pollfd> watched;
  watched.reserve(descriptors.size());
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  SleepOnEvents(watched, until);
}

void SleepOnEvents(std::span<pollfd> watched, Time until) {
  const Time now = Now();
  if (until <= now) return;
  const auto seconds = std::chrono::floor<std::chrono::seconds>(until - now);
  const timespec timeout{seconds.count(), (until - now - seconds).count()};
  ppoll(watched.data(), watched.size(), until == kNever ? nullptr : &timeout, nullptr);
}

void TightenTimers() {
  constexpr uint64_t kSlackNanoseconds = 1000;
  prctl(PR_SET_TIMERSLACK, kSlackNanoseconds);
}

Bell::Bell() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void Bell::Ring() { eventfd_write(descriptor_.get(), 1); }

void Bell::Silence() {
  eventfd_t rings = 0;
  eventfd_read(descriptor_.get(), &rings);
}

}  // namespace mprud::os
