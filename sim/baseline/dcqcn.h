// DCQCN's reaction point, as NVIDIA's NICs run it: the rate of one queue pair, and its pacing.
//
// A CNP cuts the rate by alpha / 2, where alpha follows how often CNPs come. A timer and a byte
// counter then take it back: halfway to the rate before the cuts at each step, with that target
// rising first slowly and then fast. Timers are caught up with on use, so an idle one costs
// nothing.

#ifndef MPRUD_SIM_BASELINE_DCQCN_H_
#define MPRUD_SIM_BASELINE_DCQCN_H_

#include <cstdint>

#include "core/base/units.h"

namespace mprud::sim::rc {

class Dcqcn {
 public:
  explicit Dcqcn(Rate line) : line_(line) {}

  void OnCnp(Time now);
  void OnSent(uint64_t wire_bytes, Time now);

  // The earliest time for the next packet.
  Time next_send() const { return next_send_; }

  // As a share of the line rate.
  double Share(Time now);

 private:
  void UpdateAlpha(Time now);
  void RunTimer(Time now);
  void Cut(Time now);
  void Increase();

  Rate line_;
  double rate_ = 1;
  double target_ = 1;
  Time next_send_;

  double alpha_ = 1;
  Time alpha_since_ = kNever;  // The start of its present interval, from the first CNP on.
  bool notified_ = false;      // In that interval.

  Time cut_due_ = kNever;
  Time cut_allowed_;

  // Since the last cut.
  Time increase_due_ = kNever;
  uint64_t bytes_ = 0;
  uint32_t steps_ = 0;
};

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_DCQCN_H_
