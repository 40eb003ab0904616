#include "tools/program/interrupt.h"

#include <atomic>
#include <chrono>
#include <csignal>

#include "backends/os/clock.h"

namespace mprud::tool {
namespace {

// `timeout` signals its child and then the whole group, which is one request and not two.
constexpr Duration kEcho = std::chrono::milliseconds(100);

std::atomic<Time> interrupted_at = kNever;
static_assert(std::atomic<Time>::is_always_lock_free);

void OnInterrupt(int number) {
  const Time now = os::Now();
  Time first = kNever;
  if (interrupted_at.compare_exchange_strong(first, now) || now < first + kEcho) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void CatchInterrupts() {
  struct sigaction action {};
  action.sa_handler = OnInterrupt;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before {};
    sigaction(number, nullptr, &before);
    // Whoever runs this under nohup wants it to outlive the terminal.
    if (number != SIGHUP || before.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

bool Interrupted() { return interrupted_at.load(std::memory_order_relaxed) != kNever; }

}  // namespace mprud::tool
