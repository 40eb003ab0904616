#include "sim/app/process.h"

#include <algorithm>
#include <exception>
#include <stdexcept>

namespace mprud::sim {
namespace {

// A stopped process that makes so many more calls is not going to return.
constexpr uint32_t kMostRefusals = 10'000;

thread_local Process* current_process = nullptr;

}  // namespace

Process::Process(const NicConfig& nic, TransportSpec transport, const HostsSpec& hosts, Time origin,
                 std::function<void()> main)
    : origin_(origin),
      now_(origin),
      nic_(nic, *this),
      transport_(std::move(transport)),
      hosts_(hosts),
      random_(Mix(nic.seed)),
      coroutine_([this, main = std::move(main)] { Main(main); }) {}

Process* Process::Current() { return current_process; }

void Process::Main(const std::function<void()>& main) {
  if (!stop_cause_.empty()) return;
  current_process = this;
  try {
    main();
  } catch (const std::exception& error) {
    if (stop_cause_.empty()) misconduct_ = std::string("ended with an exception: ") + error.what();
  } catch (...) {
    if (stop_cause_.empty()) misconduct_ = "ended with an exception that is no std::exception";
  }
  current_process = nullptr;
  if (stop_cause_.empty()) stop_cause_ = "the simulated process that opened the endpoint has ended";
}

Time Process::due() const { return std::max(has_news_ ? earliest_ : latest_, nic_.busy_until()); }

void Process::Resume() { coroutine_.Resume(); }

void Process::Stop(std::string cause) {
  if (finished()) return;
  stop_cause_ = std::move(cause);
  coroutine_.Resume();
}

void Process::CheckRunning() {
  if (stop_cause_.empty() && current_process == this) return;
  if (stop_cause_.empty()) {
    throw std::runtime_error(
        "the endpoint belongs to another simulated process; use it only there");
  }
  if (current_process == this && ++refusals_ == kMostRefusals) {
    misconduct_ = "went on after it was stopped; return when a poll or a sleep fails";
    coroutine_.Yield();
  }
  throw std::runtime_error(stop_cause_);
}

bool Process::Wait(Time earliest, Time latest) {
  CheckRunning();
  earliest_ = earliest;
  latest_ = std::max(earliest, latest);
  coroutine_.Yield();
  CheckRunning();
  return std::exchange(has_news_, false);
}

void Process::Sleep(Duration time) {
  const Time until = time < kNever - now_ ? now_ + time : kNever;
  do {
    CheckRunning();
    if (engine_) {
      in_engine_ = true;
      const Time next = engine_();
      in_engine_ = false;
      Wait(now_, std::min(next, until));
    } else {
      Wait(until, until);
    }
  } while (now_ < until);
}

void Process::CloseEndpoint() {
  has_endpoint_ = false;
  engine_ = nullptr;
}

}  // namespace mprud::sim
