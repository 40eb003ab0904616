// The figures by which a run is judged. They come from the checkers and the fabric, never from
// the transport's own counters.

#ifndef MPRUD_SIM_REPORT_METRICS_H_
#define MPRUD_SIM_REPORT_METRICS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/units.h"
#include "sim/run/outcome.h"

namespace mprud::sim {

// Null where the run gives the metric no meaning, such as a latency with no delivery.
using MetricValue = std::variant<std::monostate, uint64_t, double>;

struct Metric {
  std::string_view name;
  MetricValue value;
};

// Those of kMetricNames, in that order.
std::vector<Metric> ComputeMetrics(const Outcome& outcome);

// Nothing if the metric is null or unknown.
std::optional<double> ValueOf(const std::vector<Metric>& metrics, std::string_view name);

double Microseconds(Duration time);

// From the flow's first post to its last delivery.
std::optional<Duration> DurationOf(const FlowOutcome& flow);
double GoodputGbps(const FlowOutcome& flow);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_REPORT_METRICS_H_
