#include "core/path/relabeller.h"

#include <utility>

namespace mprud {
namespace {

constexpr uint32_t kTriesBeforeDoubling = 3;
constexpr uint32_t kMostDoublings = 10;
constexpr double kGainInRate = 1.08;
constexpr double kRise = 1.04;
constexpr double kAlike = 0.85;  // Weights.

}  // namespace

std::optional<uint32_t> Relabeller::Look(const Load& load, IndexSet usable, Duration between,
                                         Time now) {
  next_look_ = now + between;
  const bool is_held = load.IsHeldByNetwork() && !usable.empty();
  const bool is_rising = load.rate() > kRise * std::exchange(last_rate_, load.rate());
  if (!std::exchange(was_held_, is_held) || !is_held || is_rising) return std::nullopt;
  if (load.rate() > kGainInRate * best_rate_) {
    best_rate_ = load.rate();
    tries_ = 0;
  }
  // Among paths that are alike, each gets its turn.
  uint32_t path = latest_ = usable.After(latest_);
  for (const uint32_t other : usable) {
    if (load.weight(other) < kAlike * load.weight(path)) path = other;
  }
  resting_.Insert(path);
  next_look_ = kAtOnce;
  return Rest(load, usable, between, now);
}

std::optional<uint32_t> Relabeller::Rest(const Load& load, IndexSet usable, Duration between,
                                         Time now) {
  const uint32_t path = *resting_.begin();
  if (usable.Contains(path) && load.in_flight(path) > 0) return std::nullopt;
  resting_ = {};
  const uint32_t doublings = std::min(tries_++ / kTriesBeforeDoubling, kMostDoublings);
  next_look_ = now + between * (1 << doublings);
  return usable.Contains(path) ? std::optional(path) : std::nullopt;
}

}  // namespace mprud
