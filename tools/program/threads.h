// The poll loop keeps its core and its signals to itself, and leaves all that may block to workers.

#ifndef MPRUD_TOOLS_PROGRAM_THREADS_H_
#define MPRUD_TOOLS_PROGRAM_THREADS_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "backends/os/descriptor.h"
#include "core/base/result.h"

namespace mprud::tool {

// Pins the calling thread. Workers started later run on the other cores, if there are any.
Status PinToCore(uint32_t core);

// Ends a wait for a pipe that may never be ready.
class Cancellation {
 public:
  Cancellation();

  void Cancel();

  // Each returns zero, or an errno: ECANCELED if it was cancelled. `events` are those of poll().
  int AwaitReady(int descriptor, int16_t events) const { return Poll(descriptor, events, -1); }
  int Pause(int milliseconds) const { return Poll(-1, 0, milliseconds); }

 private:
  int Poll(int descriptor, int16_t events, int milliseconds) const;

  os::Descriptor event_;
};

// A thread that does jobs in order, and none after one has failed. The caller bounds how many wait.
class Worker {
 public:
  using Job = std::function<Status(const Cancellation&)>;

  // `notify` is called on the worker's thread after each job.
  explicit Worker(std::function<void()> notify);

  // Cancels the job at hand, waits for it, and drops the rest.
  ~Worker();

  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  void Post(Job job);

  // How many jobs have succeeded. What they wrote is visible to the caller.
  uint64_t done() const { return done_.load(std::memory_order_acquire); }
  uint64_t pending() const { return posted_ - done(); }
  bool idle() const { return done() == posted_; }
  Status status() const { return failed_.load(std::memory_order_acquire) ? failure_ : Status(); }

 private:
  void Run();

  std::function<void()> notify_;
  Cancellation cancellation_;
  uint64_t posted_ = 0;
  std::atomic<uint64_t> done_ = 0;
  Status failure_;  // Written once, before failed_.
  std::atomic<bool> failed_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_THREADS_H_
