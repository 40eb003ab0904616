#include "core/path/laggards.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace mprud {
namespace {

// Among equal paths, a sender with little posted leaves one idle while another drains its queue.
constexpr uint64_t kLead = 2;
constexpr int kIdleRoundTrips = 2;
constexpr int kDoubt = 4;

// A rest is so many times the wait, or the rest before if the path has not proved itself since.
constexpr int kRestFactor = 8;
constexpr uint64_t kBytesOfProof = 16 << 20;
constexpr Duration kLongestTerm = std::chrono::seconds(2);

}  // namespace

bool Laggards::OnArrival(uint32_t path, Time sent, IndexSet idle, Time now) {
  Path& heard = paths_[path];
  heard.heard_at = now;
  heard.round_trip = now - sent;
  Duration waited{};
  for (const uint32_t index : idle) {
    const Path& other = paths_[index];
    if (other.heard_at == kNever || other.bytes < kLead * heard.bytes) continue;
    const Duration wait = now - std::max(other.heard_at, sent);
    if (wait > kIdleRoundTrips * other.round_trip) waited = std::max(waited, wait);
  }
  heard.late_since = waited > least_wait_ ? std::min(heard.late_since, now) : kNever;
  // A receiver that has just woken may take a while to read one path's backlog.
  const bool is_known = heard.term > Duration::zero() && heard.since_rest < kBytesOfProof;
  const Duration trickle = is_known ? least_wait_ / 2 : kDoubt * least_wait_;
  return heard.late_since <= now - trickle && Rest(path, waited, now);
}

bool Laggards::Rest(uint32_t path, Duration waited, Time now) {
  Path& heard = paths_[path];
  if (now < heard.rests_until) return false;
  if (std::exchange(heard.since_rest, 0) >= kBytesOfProof) heard.term = {};
  heard.term = std::min(kRestFactor * std::max(heard.term, waited), kLongestTerm);
  heard.rests_until = now + heard.term;
  heard.late_since = kNever;
  return true;
}

IndexSet Laggards::Resting(Time now) const {
  IndexSet resting;
  for (uint32_t path = 0; path < paths_.size(); ++path) {
    if (now < paths_[path].rests_until) resting.Insert(path);
  }
  return resting;
}

}  // namespace mprud
