// Calls back at the earliest time asked for. The fabric cannot cancel a callback, so a new one is
// scheduled only ahead of all that are waiting: a deadline renewed on every turn costs nothing.

#ifndef MPRUD_SIM_RUN_ALARM_H_
#define MPRUD_SIM_RUN_ALARM_H_

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "core/base/units.h"
#include "sim/fabric/fabric.h"

namespace mprud::sim {

class Alarm {
 public:
  // It must stay where it is for as long as the fabric runs.
  Alarm(Fabric& fabric, std::function<void()> ring) : fabric_(fabric), ring_(std::move(ring)) {}

  // Rings once, at `at` or at an earlier time that was asked for since it last rang.
  void Set(Time at) {
    due_ = std::min(due_, std::max(at, fabric_.now()));
    if (due_ >= (scheduled_.empty() ? kNever : scheduled_.back())) return;
    scheduled_.push_back(due_);
    fabric_.Schedule(due_, [this] { Fire(); });
  }

 private:
  void Fire() {
    scheduled_.pop_back();
    if (due_ > fabric_.now()) {
      Set(due_);
      return;
    }
    due_ = kNever;
    ring_();
  }

  Fabric& fabric_;
  std::function<void()> ring_;
  Time due_ = kNever;
  std::vector<Time> scheduled_;  // Latest first.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_ALARM_H_
