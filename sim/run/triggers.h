// The workload's triggers: counters that flows raise as they end, and that others wait for.

#ifndef MPRUD_SIM_RUN_TRIGGERS_H_
#define MPRUD_SIM_RUN_TRIGGERS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "sim/scenario/scenario.h"

namespace mprud::sim {

class Triggers {
 public:
  // Before the first Raise(). Those that wait for one count are called in this order.
  void Wait(TriggerWait wait, std::function<void()> start) {
    triggers_[wait.trigger].waiting.emplace(wait.count, std::move(start));
  }

  void Raise(uint32_t number) {
    Trigger& trigger = triggers_[number];
    const auto [first, last] = trigger.waiting.equal_range(++trigger.count);
    for (auto entry = first; entry != last; ++entry) entry->second();
  }

 private:
  struct Trigger {
    uint32_t count = 0;
    std::multimap<uint32_t, std::function<void()>> waiting;  // By count.
  };

  std::map<uint32_t, Trigger> triggers_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_TRIGGERS_H_
