// The time at which the checkers see things happen.
//
// A process's turn is simulated in an instant, but where hosts cost time its program sees the
// results only when the work is done. So for the rest of that turn this clock is ahead of the
// fabric's.

#ifndef MPRUD_SIM_RUN_RUN_CLOCK_H_
#define MPRUD_SIM_RUN_RUN_CLOCK_H_

#include <algorithm>

#include "core/base/units.h"
#include "sim/fabric/fabric.h"
#include "sim/nic/clock.h"

namespace mprud::sim {

class RunClock final : public Clock {
 public:
  RunClock(const Fabric& fabric, bool hosts_cost_time)
      : fabric_(fabric), hosts_cost_time_(hosts_cost_time) {}

  Time now() const override { return std::max(fabric_.now(), work_done_); }

  void AwaitWork(Time done) { work_done_ = hosts_cost_time_ ? done : kAtOnce; }
  void EndTurn() { work_done_ = kAtOnce; }

 private:
  const Fabric& fabric_;
  bool hosts_cost_time_;
  Time work_done_ = kAtOnce;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_RUN_CLOCK_H_
