#include "sim/report/limits.h"

namespace mprud::sim {

LimitTimes LimitsOf(const Outcome& outcome) {
  LimitTimes sum;
  for (const FlowOutcome& flow : outcome.flows) sum += flow.sender.counters.limited;
  return sum;
}

watch::Sent SentIn(const Outcome& outcome) {
  watch::Sent sum;
  for (const FlowOutcome& flow : outcome.flows) {
    const watch::Sent sent = watch::SentBy(flow.sender.counters, flow.sender.paths);
    sum.messages += sent.messages;
    sum.bytes += sent.bytes;
  }
  return sum;
}

std::string ExplainRun(const Outcome& outcome) {
  const LimitTimes times = LimitsOf(outcome);
  if (times.total() == 0) return "";
  if (outcome.flows.size() > 1) return watch::ExplainLimits(times, SentIn(outcome));
  return watch::ExplainLimits(times, SentIn(outcome), outcome.flows[0].sender.paths);
}

}  // namespace mprud::sim
