// The metrics of a report. `expect` may name these and no others.

#ifndef MPRUD_SIM_SCENARIO_METRIC_NAMES_H_
#define MPRUD_SIM_SCENARIO_METRIC_NAMES_H_

#include <array>
#include <string_view>

namespace mprud::sim {

// In the report's order. A name that ends in a unit (_us, _gbps, _percent) is given in it.
inline constexpr auto kMetricNames = std::to_array<std::string_view>({
    "messages_posted", "messages_delivered", "messages_failed",
    "bytes_delivered", "bytes_wrong",        "duration_us",
    "goodput_gbps",    "in_place_percent",   "sent_per_needed",
    "message_p50_us",  "message_p99_us",     "message_max_us",
    "flow_max_us",     "fairness",           "failover_us",
    "reuse_us",        "switch_drops",       "queue_pairs_max",
    "packets",         "collective_us",      "bus_gbps",
    "step_us",         "cpu_percent",
});

// These have a value even if nothing happened.
inline constexpr auto kNeverNullMetrics = std::to_array<std::string_view>(
    {"messages_posted", "messages_delivered", "messages_failed", "bytes_delivered", "bytes_wrong",
     "goodput_gbps", "switch_drops", "queue_pairs_max", "packets", "cpu_percent"});

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_METRIC_NAMES_H_
