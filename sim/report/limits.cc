#include "sim/report/limits.h"

#include "frontends/watch/explain.h"

namespace mprud::sim {

LimitTimes LimitsOf(const Outcome& outcome) {
  LimitTimes sum;
  for (const FlowOutcome& flow : outcome.flows) sum += flow.sender.counters.limited;
  return sum;
}

std::string ExplainRun(const Outcome& outcome) {
  const LimitTimes times = LimitsOf(outcome);
  if (times.total() == 0) return "";
  if (outcome.flows.size() == 1) return watch::ExplainLimits(times, outcome.flows[0].sender.paths);
  return watch::ExplainLimits(times);
}

}  // namespace mprud::sim
