#include "sim/baseline/dcqcn.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sim/baseline/parameters.h"

namespace mprud::sim::rc {

void Dcqcn::OnCnp(Time now) {
  Share(now);
  alpha_since_ = std::min(alpha_since_, now);
  UpdateAlpha(now);
  notified_ = true;
  cut_due_ = std::max(now, cut_allowed_);
}

void Dcqcn::OnSent(uint64_t wire_bytes, Time now) {
  if (Share(now) == 1) return;  // The wire does the pacing.
  const Duration gap(
      std::llround(static_cast<double>(wire_bytes) / (rate_ * line_.BytesIn(Duration(1)))));
  // A packet that had to wait for the port does not delay the next, by up to one gap.
  next_send_ = std::max(next_send_ + gap, now);
  bytes_ += wire_bytes;
  if (bytes_ >= kIncreaseBytes) {
    bytes_ = 0;
    Increase();
  }
}

double Dcqcn::Share(Time now) {
  if (cut_due_ <= now) Cut(std::exchange(cut_due_, kNever));
  RunTimer(now);
  return rate_;
}

void Dcqcn::UpdateAlpha(Time now) {
  const int64_t intervals = (now - alpha_since_) / kAlphaInterval;
  if (intervals == 0) return;
  alpha_ = (1 - kAlphaGain) * alpha_ + (std::exchange(notified_, false) ? kAlphaGain : 0);
  alpha_ *= std::pow(1 - kAlphaGain, static_cast<double>(intervals - 1));
  alpha_since_ += intervals * kAlphaInterval;
}

// The timer stops at the line rate, which bounds the loop.
void Dcqcn::RunTimer(Time now) {
  while (increase_due_ <= now) {
    increase_due_ += kIncreaseInterval;
    Increase();
  }
}

void Dcqcn::Cut(Time now) {
  RunTimer(now);
  UpdateAlpha(now);
  // Cuts in a row keep the target, or one burst of marks would take very long to get over.
  if (steps_ > 0) target_ = rate_;
  rate_ = std::max(kMinRate, rate_ * (1 - alpha_ / 2));
  cut_allowed_ = now + kCutInterval;
  increase_due_ = now + kIncreaseInterval;
  bytes_ = 0;
  steps_ = 0;
}

void Dcqcn::Increase() {
  if (++steps_ > kFastRecoverySteps) {
    const double step = steps_ == kFastRecoverySteps + 1 ? kAdditiveStep : kHyperStep;
    target_ = std::min(1.0, target_ + step);
  }
  rate_ = (rate_ + target_) / 2;
  if (1 - rate_ < kAdditiveStep) {
    rate_ = target_ = 1;
    increase_due_ = kNever;
  }
}

}  // namespace mprud::sim::rc
