#include "core/congestion/weights.h"

#include <algorithm>

namespace mprud {
namespace {

constexpr double kLeastWeight = 1.0 / 1024;
constexpr double kMostFall = 0.5;
constexpr double kWeightGain = 1;

constexpr double kWeightGrowth = 0.25;

}  // namespace

void Weights::OnReading(uint32_t path, const Reading& reading) {
  double excess_ns = reading.price_ns - usual_price_ns_;
  usual_price_ns_ += std::min(reading.part, 0.5) * excess_ns;
  excess_ns -= std::clamp(excess_ns, -reading.noise_ns, reading.noise_ns);
  // A long path needs more of the window to fill it, so growth does not shrink with distance.
  const double change = excess_ns > 0
                            ? -kWeightGain * excess_ns / reading.round_trip_ns
                            : -kWeightGrowth * excess_ns /
                                  std::max(reading.price_ns - excess_ns, reading.tolerance_ns);
  const double weight = weights_[path] * std::max(kMostFall, 1 + change - reading.lost);
  Set(path, weight + reading.pull * (1 - weight));
}

void Weights::Spread(IndexSet paths, IndexSet idle, double pull) {
  if (paths.empty()) return;
  double sum = 0;
  for (const uint32_t path : paths) {
    double& weight = weights_[path];
    if (idle.Contains(path) && weight < 1) weight += pull * (1 - weight);
    sum += weight;
  }
  sharing_ = paths;
  sum_ = paths.size();
  scale_ = 1 / sum_;
  for (const uint32_t path : paths) weights_[path] *= sum_ / sum;
}

void Weights::Set(uint32_t path, double weight) {
  weight = std::max(weight, kLeastWeight);
  if (sharing_.Contains(path)) {
    sum_ += weight - weights_[path];
    scale_ = 1 / sum_;
  }
  weights_[path] = weight;
}

}  // namespace mprud
