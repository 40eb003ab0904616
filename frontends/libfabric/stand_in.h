// A thread that drives a domain while the program does not. Programs stop polling to compute, to
// talk out of band, or after their last completion, and meanwhile their peers need acknowledgements
// and answers. A program that polls does all the work itself, with no hand-over between threads.
// It keeps putting off the thread's alarm, so that the thread does not even wake.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_STAND_IN_H_
#define MPRUD_FRONTENDS_LIBFABRIC_STAND_IN_H_

#include <chrono>
#include <cstdint>
#include <mutex>
#include <thread>

#include "backends/os/descriptor.h"
#include "frontends/libfabric/transport.h"

namespace mprud::fabric {

class StandIn {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // How soon it takes over from a program that has polled, and from one whose post is held.
  static constexpr std::chrono::microseconds kAfterPoll{4000};
  static constexpr std::chrono::microseconds kAfterHeldPost{100};

  // `mutex` guards the transport and this. `program` is what one that does not poll counts as
  // doing. Throws std::system_error if there can be no thread or timer.
  StandIn(Transport& transport, std::mutex& mutex, Program program);
  ~StandIn();

  // Under the lock. It takes over after between half of `delay` and all of it.
  void TakeOverWithin(std::chrono::microseconds delay, Time now) {
    if (due_ < now + delay / 2 || due_ > now + delay) SetAlarm(delay, now);
  }
  bool IsDueWithin(std::chrono::microseconds time, Time now) const { return due_ < now + time; }

 private:
  void Run();
  void SetAlarm(std::chrono::microseconds delay, Time now);
  bool HasTraffic(Time now);

  Transport& transport_;
  std::mutex& transport_mutex_;
  Program program_;
  uint64_t traffic_ = 0;
  bool has_traffic_ = false;
  Time next_count_;

  os::Descriptor alarm_;
  Time due_;
  bool stop_ = false;
  std::thread thread_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_STAND_IN_H_
