// Makes address handles on threads of its own. On RoCE the kernel first looks for the neighbour,
// which takes a second if the path is dead. Places that have failed before may occupy only half of
// the threads, so that they hold up no other. A driver that makes handles in turn would hold up all
// for that second, so it is asked only once the neighbour has answered.

#ifndef MPRUD_BACKENDS_IBVERBS_RESOLVER_H_
#define MPRUD_BACKENDS_IBVERBS_RESOLVER_H_

#include <infiniband/verbs.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "backends/ibverbs/neighbour.h"
#include "backends/ibverbs/nic.h"
#include "backends/ibverbs/owned.h"
#include "backends/os/sleep.h"

namespace mprud::ibverbs {

class Resolver {
 public:
  using Clock = std::chrono::steady_clock;

  struct Job {
    uint64_t ticket = 0;
    const Nic* nic = nullptr;
    Hop hop;
    ibv_ah_attr route{};
    bool is_retry = false;
    Clock::time_point not_before;
  };

  struct Outcome {
    uint64_t ticket = 0;
    uint32_t flow_label = 0;
    Owned<ibv_ah> handle;
    int error = 0;  // An errno, if there is no handle.
  };

  Resolver() = default;
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;

  // Waits for the calls that are in the kernel.
  ~Resolver();

  void Submit(const Job& job);

  // A job that has begun still has its outcome.
  void Cancel(uint64_t ticket);

  // Returns once that job has an outcome, or at the deadline.
  void Await(uint64_t ticket, Clock::time_point deadline);

  // The descriptor is readable exactly while there are outcomes.
  bool has_outcomes() const { return has_outcomes_.load(std::memory_order_relaxed); }
  int descriptor() const { return bell_.descriptor(); }
  int descriptor_error() const { return bell_error_; }  // The errno, if there is none.
  std::vector<Outcome> TakeOutcomes();

 private:
  static constexpr size_t kMaxThreads = 32;

  void StartThread();
  void Work();
  bool StaysSilent(const Job& job) const;
  void Run(std::list<Job>::iterator queued, std::unique_lock<std::mutex>& lock);

  os::Bell bell_;
  int bell_error_ = bell_.descriptor() < 0 ? errno : 0;
  std::atomic<bool> has_outcomes_ = false;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> threads_;

  std::mutex mutex_;  // Guards all below.
  std::condition_variable work_;
  std::condition_variable done_;
  std::list<Job> jobs_;
  std::vector<Outcome> outcomes_;
  size_t running_ = 0;
  size_t retries_running_ = 0;
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_RESOLVER_H_
