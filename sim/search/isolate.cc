#include "sim/search/isolate.h"

#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace mprud::sim {
namespace {

struct Worker {
  uint64_t job = 0;
  pid_t process = -1;
  int pipe = -1;
  std::string output;
};

void Limit(std::optional<std::chrono::seconds> time_limit) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  if (!time_limit) return;
  const auto seconds = static_cast<rlim_t>(time_limit->count());
  const rlimit processor{seconds, seconds + 1};
  setrlimit(RLIMIT_CPU, &processor);
  alarm(static_cast<unsigned>(10 * seconds));
}

// It never returns into the parent's frames: an exception ends the process, as a crash.
[[noreturn]] void Serve(const std::function<std::string(uint64_t)>& job, uint64_t number,
                        int pipe) noexcept {
  const std::string output = job(number);
  for (std::string_view rest = output; !rest.empty();) {
    const ssize_t written = write(pipe, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) _exit(1);
    if (written > 0) rest.remove_prefix(written);
  }
  _exit(0);
}

Result<Worker> Start(const std::function<std::string(uint64_t)>& job, uint64_t number,
                     const Isolation& isolation) {
  std::array<int, 2> ends{-1, -1};
  const pid_t process = pipe(ends.data()) == 0 ? fork() : -1;
  const std::error_code error(errno, std::generic_category());
  if (process == 0) {
    close(ends[0]);
    Limit(isolation.time_limit);
    Serve(job, number, ends[1]);
  }
  close(ends[1]);
  if (process > 0) return Worker{.job = number, .process = process, .pipe = ends[0]};
  close(ends[0]);
  return Error{Code::kExhausted, "cannot start a worker process: " + error.message()};
}

// Takes what the worker has written, and returns false once there will be no more.
bool Read(Worker& worker) {
  std::array<char, 4096> bytes{};
  const ssize_t got = read(worker.pipe, bytes.data(), bytes.size());
  if (got > 0) worker.output.append(bytes.data(), got);
  return got > 0 || (got < 0 && errno == EINTR);
}

JobResult Reap(Worker& worker) {
  close(worker.pipe);
  int status = 0;
  while (waitpid(worker.process, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFEXITED(status)) {
    if (WEXITSTATUS(status) == 0) return {JobResult::End::kReturned, std::move(worker.output)};
    return {JobResult::End::kCrashed, fmt::format("exited with code {}", WEXITSTATUS(status))};
  }
  if (WTERMSIG(status) == SIGXCPU || WTERMSIG(status) == SIGALRM) {
    return {JobResult::End::kHung, "did not end within its time limit"};
  }
  return {JobResult::End::kCrashed,
          fmt::format("died of signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)))};
}

// Waits for news from any worker, and removes those that have ended.
void Collect(std::vector<Worker>& workers,
             const std::function<void(uint64_t, JobResult)>& on_result) {
  std::vector<pollfd> pipes;
  pipes.reserve(workers.size());
  for (const Worker& worker : workers) pipes.push_back({.fd = worker.pipe, .events = POLLIN});
  poll(pipes.data(), pipes.size(), -1);
  for (size_t i = workers.size(); i-- > 0;) {
    if (pipes[i].revents == 0 || Read(workers[i])) continue;
    on_result(workers[i].job, Reap(workers[i]));
    workers.erase(workers.begin() + static_cast<ptrdiff_t>(i));
  }
}

}  // namespace

uint32_t CountCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Status RunIsolated(uint64_t first, uint64_t last, const Isolation& isolation,
                   const std::function<std::string(uint64_t)>& job,
                   const std::function<void(uint64_t, JobResult)>& on_result) {
  std::vector<Worker> workers;
  uint64_t next = first;
  bool more = first <= last;
  while (more || !workers.empty()) {
    if (more && workers.size() < isolation.workers) {
      Result<Worker> worker = Start(job, next, isolation);
      if (worker.ok()) {
        workers.push_back(*std::move(worker));
        more = next++ != last;
        continue;
      }
      if (workers.empty()) return worker.error();
    }
    Collect(workers, on_result);
  }
  return {};
}

}  // namespace mprud::sim
