// The verdict on a run. It passes when no checker objects, its work finishes before the limit and
// every expectation holds; unless `expect` says otherwise, no message may fail. A baseline is held
// to the checkers and the limit only.

#ifndef MPRUD_SIM_REPORT_REPORT_H_
#define MPRUD_SIM_REPORT_REPORT_H_

#include <optional>
#include <string>
#include <vector>

#include "sim/report/metrics.h"
#include "sim/run/outcome.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

struct Failure {
  // A checker's rule, "limit", "file", or the metric of an expectation.
  std::string kind;
  std::string text;  // One line that stands alone.
};

struct Judgement {
  Expectation expectation;
  std::optional<double> value;
  bool holds = false;
};

struct Report {
  Scenario scenario;
  Outcome outcome;
  std::vector<Metric> metrics;
  std::vector<Judgement> judgements;  // Of the scenario's own expectations.
  std::vector<Failure> failures;      // Causes before their consequences.

  bool baseline() const { return scenario.transport.kind != TransportKind::kMprud; }
  bool passed() const { return failures.empty(); }
};

Report Judge(Scenario scenario, Outcome outcome);

// Such as "at least 38.7", or "from 4 to 9".
std::string DescribeBounds(const Expectation& expectation);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_REPORT_REPORT_H_
