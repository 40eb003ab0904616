#include "sim/search/isolate.h"

#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/time.h>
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

// Whatever a job leaks, or the heap cannot use again, adds up to no more than this many times.
constexpr uint64_t kJobsInALife = 2000;

// Worker i of n has jobs i, i + n and so on, and answers each with a length and that many bytes.
class Crew {
 public:
  Crew(uint64_t last, const Isolation& isolation, const IsolatedJob& job, const OnResult& on_result)
      : last_(last), isolation_(isolation), job_(job), on_result_(on_result) {}

  Status Run(uint64_t first) {
    for (uint32_t i = 0; i < isolation_.workers && i <= last_ - first; ++i) Start(first + i);
    while (!workers_.empty()) Collect();
    return status_;
  }

 private:
  struct Worker {
    std::optional<uint64_t> job;  // That it owes next.
    pid_t process = -1;
    int pipe = -1;
    uint64_t answers = 0;
    std::string output;
  };

  std::optional<uint64_t> After(uint64_t job) const {
    if (last_ - job < isolation_.workers) return std::nullopt;
    return job + isolation_.workers;
  }

  void Start(uint64_t job) {
    std::array<int, 2> ends{-1, -1};
    const pid_t process = pipe(ends.data()) == 0 ? fork() : -1;
    const std::error_code error(errno, std::generic_category());
    if (process == 0) {
      close(ends[0]);
      for (const Worker& other : workers_) close(other.pipe);
      Serve(job, ends[1]);
    }
    close(ends[1]);
    if (process > 0) return workers_.push_back({.job = job, .process = process, .pipe = ends[0]});
    close(ends[0]);
    status_ = Error{Code::kExhausted, "cannot start a worker process: " + error.message() +
                                          "; ask for fewer with --jobs"};
  }

  // It never returns into the parent's frames: an exception ends the process, as a crash.
  [[noreturn]] void Serve(std::optional<uint64_t> job, int pipe) const noexcept {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    const itimerval limit{.it_value = {isolation_.time_limit ? isolation_.time_limit->count() : 0}};
    for (uint64_t done = 0; job && done < kJobsInALife; ++done, job = After(*job)) {
      setitimer(ITIMER_PROF, &limit, nullptr);
      std::string answer = job_(*job);
      const size_t length = answer.size();
      answer.insert(0, reinterpret_cast<const char*>(&length), sizeof(length));
      for (std::string_view rest = answer; !rest.empty();) {
        const ssize_t written = write(pipe, rest.data(), rest.size());
        if (written < 0 && errno != EINTR) _exit(1);
        if (written > 0) rest.remove_prefix(written);
      }
    }
    _exit(0);
  }

  // Waits for news from any worker, and replaces those that have ended with jobs left.
  void Collect() {
    std::vector<pollfd> pipes;
    pipes.reserve(workers_.size());
    for (const Worker& worker : workers_) pipes.push_back({.fd = worker.pipe, .events = POLLIN});
    poll(pipes.data(), pipes.size(), -1);
    for (size_t i = pipes.size(); i-- > 0;) {
      if (pipes[i].revents == 0 || Read(workers_[i])) continue;
      const std::optional<uint64_t> next = Reap(workers_[i]);
      workers_.erase(workers_.begin() + static_cast<ptrdiff_t>(i));
      if (next && status_.ok()) Start(*next);
    }
  }

  // Hands over the answers that are whole, and returns false once there will be no more.
  bool Read(Worker& worker) {
    std::array<char, 4096> bytes{};
    const ssize_t got = read(worker.pipe, bytes.data(), bytes.size());
    if (got <= 0) return got < 0 && errno == EINTR;
    worker.output.append(bytes.data(), got);
    for (size_t length = 0; worker.job && worker.output.size() >= sizeof(length);) {
      std::memcpy(&length, worker.output.data(), sizeof(length));
      if (worker.output.size() - sizeof(length) < length) break;
      on_result_(*worker.job, {.text = worker.output.substr(sizeof(length), length)});
      worker.output.erase(0, sizeof(length) + length);
      worker.job = After(*worker.job);
      ++worker.answers;
    }
    return true;
  }

  // Returns the job with which a successor begins.
  std::optional<uint64_t> Reap(const Worker& worker) {
    close(worker.pipe);
    int status = 0;
    while (waitpid(worker.process, &status, 0) < 0 && errno == EINTR) continue;
    if (!worker.job || worker.answers == kJobsInALife) return worker.job;
    on_result_(*worker.job, Explain(status));
    return After(*worker.job);
  }

  static JobResult Explain(int status) {
    if (WIFEXITED(status) && WEXITSTATUS(status) == kWorkerOutOfMemory) {
      return {JobResult::End::kCrashed,
              "ran out of memory; ask for less work, or for fewer --jobs"};
    }
    if (WIFEXITED(status)) {
      return {JobResult::End::kCrashed, fmt::format("exited with code {}", WEXITSTATUS(status))};
    }
    const int signal = WTERMSIG(status);
    if (signal == SIGPROF) return {JobResult::End::kHung, "did not end within its time limit"};
    return {JobResult::End::kCrashed,
            fmt::format("died of signal {} ({})", signal, strsignal(signal))};
  }

  uint64_t last_;
  const Isolation& isolation_;
  const IsolatedJob& job_;
  const OnResult& on_result_;
  std::vector<Worker> workers_;
  Status status_;
};

}  // namespace

uint32_t CountCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Status RunIsolated(uint64_t first, uint64_t last, const Isolation& isolation,
                   const IsolatedJob& job, const OnResult& on_result) {
  return first <= last ? Crew(last, isolation, job, on_result).Run(first) : Status();
}

}  // namespace mprud::sim
