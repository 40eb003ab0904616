// One group of a job's ranks, which runs its collectives one after another. A subclass says how.

#ifndef MPRUD_SIM_RUN_COMMUNICATOR_H_
#define MPRUD_SIM_RUN_COMMUNICATOR_H_

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/units.h"
#include "sim/check/findings.h"
#include "sim/collective/values.h"
#include "sim/nic/clock.h"
#include "sim/run/outcome.h"
#include "sim/scenario/graph.h"
#include "sim/scenario/job.h"

namespace mprud::sim {

// What a communicator is part of. All of it must outlive the communicator.
struct Group {
  const JobSpec& job;
  std::vector<uint32_t> hosts;          // By rank.
  std::vector<Collective> collectives;  // Of one repeat.
  uint64_t seed;
  const Topology& topology;
  const Clock& clock;
  Findings& findings;
  std::function<void(uint64_t number, Time end)> on_end;  // Of each collective, counted from 0.
  std::function<void(std::string failure)> on_failure;
};

class Communicator {
 public:
  explicit Communicator(Group group) : group_(std::move(group)) {}
  virtual ~Communicator() = default;

  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  // One rank is ready for that collective at `at`, which may be to come.
  void Arrive(uint64_t number, Time at) {
    if (number - current_ >= arrivals_.size()) arrivals_.resize(number - current_ + 1);
    Arrivals& arrivals = arrivals_[number - current_];
    ++arrivals.count;
    arrivals.latest = std::max(arrivals.latest, at);
    if (number == current_) BeginIfAllHaveCome();
  }

  // Fails all that is not done.
  virtual void Abandon() = 0;

  // Adds the flows that it has in place of connections.
  virtual void Observe(Time /*origin*/, std::vector<FlowOutcome>& /*flows*/) const {}

  const Group& group() const { return group_; }
  const CollectiveFigures& figures() const { return figures_; }

 protected:
  uint32_t ranks() const { return static_cast<uint32_t>(group_.hosts.size()); }
  uint64_t current() const { return current_; }
  const Collective& collective() const {
    return group_.collectives[current_ % group_.collectives.size()];
  }
  Values* values() { return values_.get(); }  // Null between collectives.
  Time began() const { return began_; }

  // Every rank has its result, the last one at `end`.
  void End(Time end) {
    figures_ += {1, end - began_, BusBytesOf(collective(), ranks())};
    values_.reset();
    arrivals_.pop_front();
    ended_ = end;
    const uint64_t number = current_++;
    BeginIfAllHaveCome();
    group_.on_end(number, end);
  }

 private:
  struct Arrivals {
    uint32_t count = 0;
    Time latest = kAtOnce;
  };

  virtual void Begin() = 0;

  void BeginIfAllHaveCome() {
    if (arrivals_.empty() || arrivals_.front().count < ranks()) return;
    began_ = std::max(arrivals_.front().latest, ended_);
    values_ = std::make_unique<Values>(collective(), ranks(), group_.seed + current_);
    Begin();
  }

  Group group_;
  uint64_t current_ = 0;
  std::deque<Arrivals> arrivals_;  // From the current collective on.
  std::unique_ptr<Values> values_;
  Time began_;
  Time ended_ = kAtOnce;
  CollectiveFigures figures_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_COMMUNICATOR_H_
