// A thread that drives a domain while the program does not. Programs stop polling to compute, to
// talk out of band, or after their last completion, and meanwhile their peers need acknowledgements
// and answers. A program that polls does all the work itself, with no hand-over between threads.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_STAND_IN_H_
#define MPRUD_FRONTENDS_LIBFABRIC_STAND_IN_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "frontends/libfabric/transport.h"

namespace mprud::fabric {

class StandIn {
 public:
  // `mutex` guards the transport. `program` is what one that does not poll counts as doing. Throws
  // std::system_error if there can be no thread.
  StandIn(Transport& transport, std::mutex& mutex, Program program);
  ~StandIn();

  void NoteProgramPolled() { program_polled_.store(true, std::memory_order_relaxed); }

 private:
  void Run();
  bool Drive();
  bool HasTraffic();

  Transport& transport_;
  std::mutex& transport_mutex_;
  Program program_;
  std::atomic<bool> program_polled_ = false;
  uint64_t traffic_ = 0;
  bool has_traffic_ = false;
  std::chrono::steady_clock::time_point next_count_;

  std::mutex stop_mutex_;
  std::condition_variable stop_signal_;
  bool stop_ = false;
  std::thread thread_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_STAND_IN_H_
