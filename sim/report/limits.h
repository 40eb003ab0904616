// What limited a run, by the transport's own account.

#ifndef MPRUD_SIM_REPORT_LIMITS_H_
#define MPRUD_SIM_REPORT_LIMITS_H_

#include <string>

#include "core/base/limits.h"
#include "frontends/watch/explain.h"
#include "sim/run/outcome.h"

namespace mprud::sim {

// Of all senders together. A baseline keeps no account, so its times are zero.
LimitTimes LimitsOf(const Outcome& outcome);
watch::Sent SentIn(const Outcome& outcome);

// In a sentence. Empty for a baseline.
std::string ExplainRun(const Outcome& outcome);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_REPORT_LIMITS_H_
