#include "core/path/health.h"

#include <algorithm>
#include <bit>
#include <chrono>

namespace mprud {
namespace {

// Bounds how long a repaired path stays unused.
constexpr Duration kProbeInterval = std::chrono::microseconds(500);

// A path that is merely very slow keeps being mistaken for dead, so each mistake doubles the wait.
constexpr uint32_t kMostStrikes = 5;

// A new address handle stalls the endpoint, and does nothing for a route that is fixed.
bool ShouldRelabel(uint32_t probes) {
  return probes >= 4 && (std::has_single_bit(probes) || probes % 64 == 0);
}

}  // namespace

void Health::OnEcho(Time sent, bool more_in_flight, Time now, Duration timeout) {
  if (state_ == State::kUp ? !more_in_flight : sent >= since_) Clear(more_in_flight, now, timeout);
}

void Health::OnPeerHeard(Time sent, Time now) {
  if (state_ != State::kSuspect || others_heard_ || sent < since_) return;
  others_heard_ = true;
  deadline_ = now;
}

void Health::Fail(Time now) {
  state_ = State::kDown;
  since_ = now;
  probes_ = 0;
  deadline_ = now;
}

void Health::Shun(Time now, Duration timeout) {
  Fail(now);
  since_ += timeout * (1 << kMostStrikes);
}

void Health::ProbeAtOnce() {
  if (state_ != State::kDown) return;
  probes_ = 0;
  deadline_ = kAtOnce;
}

void Health::OnRelabelled(Time now) {
  if (state_ == State::kDown) since_ = std::max(since_, now);
}

Health::Actions Health::OnDeadline(Time now, Duration timeout, Duration sparse) {
  if (state_ == State::kUp) {
    state_ = State::kSuspect;
    since_ = now;
    others_heard_ = false;
    probes_ = 1;
    deadline_ = kNever;
    return {.probe = true};
  }
  if (state_ == State::kSuspect) {
    // The peer is there. A second probe allows for the loss of the first.
    if (++probes_ == 2) {
      deadline_ = now + timeout * (1 << strikes_);
      return {.probe = true, .is_outrun = strikes_ == 0};
    }
    strikes_ = std::min(strikes_ + 1, kMostStrikes);
    Fail(now);
  }
  const Duration backed_off = timeout * (1 << std::min(probes_, 10U));
  deadline_ = now + std::min(backed_off, std::max({kProbeInterval, 2 * timeout, sparse}));
  return {.probe = true, .relabel = ShouldRelabel(++probes_)};
}

}  // namespace mprud
