#include "backends/os/crew.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <utility>

#include "backends/os/clock.h"
#include "backends/os/signals.h"

namespace mprud::os {
namespace {

// Helpers are woken by work that takes about a tenth of a core, and sleep at a tenth of that.
constexpr size_t kBytesToWake = 256 << 10;
constexpr Duration kTimeToWake = std::chrono::microseconds(250);
constexpr size_t kBytesLikeRequest = 512;
constexpr Duration kShift = std::chrono::milliseconds(2);
constexpr uint64_t kLeastInShift = 48;  // Copies and errands.

// Taking several copies at once spares the cores a fight over the ring.
constexpr uint64_t kMostInClaim = 8;

constexpr uint32_t kTurnsToGiveUp = 64;

// For a wait on another thread, which may have lost its core.
class Spinner {
 public:
  // True now and then.
  bool Spin() {
    if (++spins_ % kSpinsToYield == 0) return sched_yield(), true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
    return false;
  }

 private:
  static constexpr uint32_t kSpinsToYield = 1024;

  uint32_t spins_ = 0;
};

}  // namespace

uint32_t CountCores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

Crew::Crew(uint32_t cores)
    : jobs_(cores > 1 ? kMostCopies : 0), errands_(kMostErrands), helpers_(cores - 1) {
  const SignalBlock block;
  try {
    for (uint32_t i = 0; i < helpers_; ++i) {
      std::thread& thread = threads_.emplace_back([this, i] { Help(i == 0); });
      pthread_setname_np(thread.native_handle(), "mprud-helper");
    }
  } catch (const std::exception&) {
    Dismiss();
    throw;
  }
}

void Crew::Dismiss() {
  state_ = State::kDismissed;
  state_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Crew::Copy(Memory to, Memory from, size_t bytes) {
  if (bytes <= kAtOnceBytes) return HostCopier::Copy(to, from, bytes);
  MakeDue(Crew::CopyLater(to, from, bytes, 0));
}

void Crew::Publish(Memory to, Memory from, size_t bytes) {
  AwaitDue();
  HostCopier::Publish(to, from, bytes);
}

Copier::Ticket Crew::CopyLater(Memory to, Memory from, size_t bytes, Ticket after) {
  const bool has_help = Recruit(bytes);
  known_ = Scan(known_, after);
  if (after <= known_ && (!has_help || bytes <= kAtOnceBytes || IsBehind())) {
    HostCopier::Copy(to, from, bytes);
    return 0;
  }
  if (latest() - known_ == kMostCopies) Await(known_ + 1);
  const Ticket ticket = TakeTicket();
  Job& job = jobs_[ticket % kMostCopies];
  job.to = to;
  job.from = from;
  job.bytes = bytes;
  job.after = after <= known_ ? 0 : after;
  queued_.store(ticket, std::memory_order_release);
  __builtin_prefetch(&jobs_[(ticket + kMostInClaim) % kMostCopies], 1);
  return ticket;
}

bool Crew::IsBehind() {
  const uint64_t most = uint64_t{kWaitingForHelper} * helpers_;
  if (latest() - seen_claimed_ >= most) seen_claimed_ = claimed_.load(std::memory_order_relaxed);
  return latest() - seen_claimed_ >= most;
}

bool Crew::Recruit(size_t bytes) {
  if (helpers_ == 0) return false;
  if (state_.load(std::memory_order_relaxed) == State::kAwake) return true;
  bytes_alone_ += bytes;
  if (bytes_alone_ < kBytesToWake) return false;
  bytes_alone_ = 0;
  const Time now = Now();
  if (now - std::exchange(alone_since_, now) > kTimeToWake) return false;
  state_ = State::kAwake;
  state_.notify_all();
  return false;  // They take a while to come.
}

// How far all copies have finished, up to `most`.
Copier::Ticket Crew::Scan(Ticket known, Ticket most) const {
  while (known < most &&
         jobs_[(known + 1) % kMostCopies].finished.load(std::memory_order_acquire) > known) {
    ++known;
  }
  return known;
}

// Takes the oldest copies that nobody has, up to that ticket, and returns how many.
uint32_t Crew::RunCopies(Ticket most, Ticket& known) {
  Ticket before = claimed_.load(std::memory_order_relaxed);
  Ticket last = 0;
  do {
    if (before >= most) return 0;
    last = before + std::clamp<uint64_t>((most - before) / (2 * (helpers_ + 1)), 1, kMostInClaim);
  } while (!claimed_.compare_exchange_weak(before, last, std::memory_order_relaxed));

  for (Ticket ticket = before + 1; ticket <= last; ++ticket) {
    __builtin_prefetch(&jobs_[ticket % kMostCopies], 1);
  }
  for (Ticket ticket = before + 1; ticket <= last; ++ticket) {
    Job& job = jobs_[ticket % kMostCopies];
    if (job.after > known) {
      // Whatever it waits for has been claimed, and is under way.
      known = std::max(known, ticket - std::min<Ticket>(ticket, kMostCopies + 1));
      for (Spinner spinner; (known = Scan(known, job.after)) < job.after;) spinner.Spin();
    }
    HostCopier::Copy(job.to, job.from, job.bytes);
    job.finished.store(ticket, std::memory_order_release);
  }
  return static_cast<uint32_t>(last - before);
}

Copier::Ticket Crew::Finish(Ticket ticket) {
  while (RunCopies(ticket, known_) > 0) continue;
  for (Spinner spinner; (known_ = Scan(known_, latest())) < ticket;) spinner.Spin();
  return known_;
}

bool Crew::WouldPost(size_t requests) {
  return Recruit(requests * kBytesLikeRequest) &&
         next_errand() - ran_.load(std::memory_order_acquire) <= kMostErrands;
}

// Each side writes its word before it reads the other's, so no errand is left to a sleeper.
void Crew::Hand(Errand& errand) {
  const uint64_t number = next_errand();
  errands_[number % kMostErrands] = &errand;
  handed_ = number;
  if (state_ != State::kAwake) AwaitErrand(number);
}

bool Crew::RunErrands() {
  if (HasRun(handed_) || is_on_errand_.exchange(true, std::memory_order_acquire)) return false;
  for (uint64_t next = ran_.load(std::memory_order_relaxed) + 1; next <= handed_; ++next) {
    errands_[next % kMostErrands]->Run();
    ran_.store(next, std::memory_order_release);
  }
  is_on_errand_.store(false, std::memory_order_release);
  return true;
}

void Crew::AwaitErrand(uint64_t errand) {
  for (Spinner spinner; !HasRun(errand);) {
    if (!RunErrands()) spinner.Spin();
  }
}

void Crew::Supervise() {
  const uint64_t handed = next_errand() - 1;
  if (supervised_ == handed) return;
  const uint64_t ran = ran_.load(std::memory_order_relaxed);
  turns_stuck_ = std::exchange(supervised_, ran) == ran ? turns_stuck_ + 1 : 0;
  if (turns_stuck_ >= kTurnsToGiveUp) RunErrands();
}

void Crew::Help(bool is_first) {
  Ticket known = 0;
  for (state_.wait(State::kAsleep); state_ != State::kDismissed; state_.wait(State::kAsleep)) {
    Time shift_ends = Now() + kShift;
    uint64_t work_before = queued_ + handed_;
    for (Spinner spinner; state_.load(std::memory_order_relaxed) == State::kAwake;) {
      if (is_first) RunErrands();
      if (const uint32_t count = RunCopies(queued_.load(std::memory_order_acquire), known)) {
        copies_made_.fetch_add(count, std::memory_order_relaxed);
      } else if (spinner.Spin() && is_first && Now() >= shift_ends) {
        shift_ends = Now() + kShift;
        const uint64_t work = queued_ + handed_;
        if (work - std::exchange(work_before, work) >= kLeastInShift) continue;
        State awake = State::kAwake;
        state_.compare_exchange_strong(awake, State::kAsleep);
      }
    }
    if (is_first) AwaitErrand(handed_);
  }
}

}  // namespace mprud::os
