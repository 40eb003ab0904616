#include "tools/program/threads.h"

#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <iostream>
#include <system_error>
#include <utility>

#include "backends/os/signals.h"

namespace mprud::tool {
namespace {

// Empty until a core is pinned, which happens before any worker starts.
cpu_set_t& WorkerCores() {
  static cpu_set_t cores{};
  return cores;
}

void StandAside() {
  // With these blocked, a background job's use of the terminal would not stop the job.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTTIN, SIGTTOU}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  if (CPU_COUNT(&WorkerCores()) > 0 &&
      sched_setaffinity(0, sizeof(cpu_set_t), &WorkerCores()) != 0) {
    std::cerr << "warning: --cpu: file I/O stays on the poll loop's core: " +
                     std::generic_category().message(errno) + "\n";
  }
}

Error PinningError(int cause) {
  return {Code::kDeviceFailure, "--cpu: the system does not let this process choose its cores: " +
                                    std::generic_category().message(cause)};
}

}  // namespace

Status PinToCore(uint32_t core) {
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return PinningError(errno);
  cpu_set_t chosen{};
  CPU_SET(core, &chosen);
  if (sched_setaffinity(0, sizeof(chosen), &chosen) != 0) {
    if (errno != EINVAL) return PinningError(errno);
    return Error{Code::kInvalidArgument,
                 fmt::format("--cpu: this process may not run on core {}; choose one that "
                             "`taskset -cp $$` lists",
                             core)};
  }
  CPU_CLR(core, &allowed);
  WorkerCores() = allowed;
  return {};
}

Cancellation::Cancellation() : event_(eventfd(0, EFD_CLOEXEC)) {
  if (!event_.valid()) {
    throw std::system_error(errno, std::generic_category(), "cannot make an eventfd for file I/O");
  }
}

// NOLINTNEXTLINE(readability-make-member-function-const): the state is the kernel's.
void Cancellation::Cancel() { eventfd_write(event_.get(), 1); }

int Cancellation::Poll(int descriptor, int16_t events, int milliseconds) const {
  std::array<pollfd, 2> waits{{{event_.get(), POLLIN, 0}, {descriptor, events, 0}}};
  while (poll(waits.data(), waits.size(), milliseconds) < 0) {
    if (errno != EINTR) return errno;
  }
  return waits[0].revents == 0 ? 0 : ECANCELED;
}

Worker::Worker(std::function<void()> notify) : notify_(std::move(notify)) {
  const os::SignalBlock blocked;
  try {
    thread_ = std::thread([this] { Run(); });
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(),
                            "cannot start a thread for file I/O (see `ulimit -u` and `ulimit -v`)");
  }
}

Worker::~Worker() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  cancellation_.Cancel();
  thread_.join();
}

void Worker::Post(Job job) {
  ++posted_;
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  changed_.notify_one();
}

void Worker::Run() {
  StandAside();
  while (!failed_) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
    if (stopping_) return;
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();

    if (Status status = job(cancellation_); status.ok()) {
      done_.fetch_add(1, std::memory_order_release);
    } else {
      failure_ = std::move(status);
      failed_.store(true, std::memory_order_release);
    }
    notify_();
  }
}

}  // namespace mprud::tool
