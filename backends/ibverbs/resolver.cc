#include "backends/ibverbs/resolver.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <iterator>
#include <new>
#include <system_error>
#include <utility>

#include "backends/os/signals.h"

namespace mprud::ibverbs {

Resolver::~Resolver() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Resolver::Submit(const Job& job) {
  std::unique_lock lock(mutex_);
  // So that the threads never allocate.
  outcomes_.reserve(std::bit_ceil(outcomes_.size() + running_ + jobs_.size() + 1));
  jobs_.push_back(job);
  if (threads_.size() < std::min(running_ + jobs_.size(), kMaxThreads)) StartThread();
  // Where the process may have no more threads, a slow answer is better than none.
  if (threads_.empty() && !job.is_retry) Run(std::prev(jobs_.end()), lock);
  lock.unlock();
  work_.notify_one();
}

void Resolver::Cancel(uint64_t ticket) {
  const std::lock_guard lock(mutex_);
  std::erase_if(jobs_, [&](const Job& job) { return job.ticket == ticket; });
}

void Resolver::Await(uint64_t ticket, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  done_.wait_until(lock, deadline, [&] {
    return std::ranges::find(outcomes_, ticket, &Outcome::ticket) != outcomes_.end();
  });
}

std::vector<Resolver::Outcome> Resolver::TakeOutcomes() {
  const std::lock_guard lock(mutex_);
  std::vector<Outcome> taken(std::make_move_iterator(outcomes_.begin()),
                             std::make_move_iterator(outcomes_.end()));
  outcomes_.clear();
  bell_.Silence();
  has_outcomes_ = false;
  return taken;
}

void Resolver::StartThread() {
  const os::SignalBlock block;
  try {
    threads_.emplace_back([this] { Work(); });
  } catch (const std::system_error&) {
    // The job waits for one of the threads that there are.
  }
}

void Resolver::Work() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const bool may_retry = retries_running_ < kMaxThreads / 2;
    const auto next = std::ranges::min_element(jobs_, {}, &Job::not_before);
    if (next == jobs_.end() || (next->is_retry && !may_retry)) {
      work_.wait(lock);
    } else if (const Clock::time_point due = next->not_before; due > Clock::now()) {
      work_.wait_until(lock, due);
    } else {
      Run(next, lock);
    }
  }
}

bool Resolver::StaysSilent(const Job& job) const {
  constexpr std::chrono::seconds kPatience(1);  // As the kernel's own.
  constexpr std::chrono::microseconds kFirstNap(50);
  constexpr std::chrono::microseconds kLongestNap(20'000);
  if (!job.nic->driver.makes_handles_in_turn) return false;
  const System& system = *job.nic->system;
  try {
    if (system.FindNeighbour(job.hop) != Neighbour::kAwaited || !system.CallNeighbour(job.hop)) {
      return false;
    }
    const Clock::time_point deadline = Clock::now() + kPatience;
    for (auto nap = kFirstNap; !stopping_ && Clock::now() < deadline;
         nap = std::min(2 * nap, kLongestNap)) {
      std::this_thread::sleep_for(nap);
      if (system.FindNeighbour(job.hop) != Neighbour::kAwaited) return false;
    }
    return true;
  } catch (const std::bad_alloc&) {
    return false;  // The driver's own call can still tell.
  }
}

void Resolver::Run(std::list<Job>::iterator queued, std::unique_lock<std::mutex>& lock) {
  Job job = *queued;
  jobs_.erase(queued);
  ++running_;
  retries_running_ += job.is_retry ? 1 : 0;
  // This thread may have been the one that watched the time for the next job.
  if (!jobs_.empty()) work_.notify_one();
  lock.unlock();
  Owned<ibv_ah> handle;
  int error = ETIMEDOUT;
  if (!StaysSilent(job)) {
    errno = 0;
    handle.reset(ibv_create_ah(job.nic->domain.get(), &job.route));
    error = errno;
  }
  lock.lock();
  --running_;
  retries_running_ -= job.is_retry ? 1 : 0;
  outcomes_.push_back({job.ticket, job.route.grh.flow_label, std::move(handle), error});
  has_outcomes_ = true;
  bell_.Ring();
  done_.notify_one();
}

}  // namespace mprud::ibverbs
