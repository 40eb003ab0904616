#include "sim/report/metrics.h"

#include <algorithm>

namespace mprud::sim {
namespace {

MetricValue InMicroseconds(std::optional<Duration> time) {
  if (!time) return {};
  return Microseconds(*time);
}

MetricValue Ratio(uint64_t part, uint64_t whole, double scale = 1) {
  if (whole == 0) return {};
  return scale * static_cast<double>(part) / static_cast<double>(whole);
}

// All flows as if they were one.
FlowOutcome Total(const std::vector<FlowOutcome>& flows) {
  FlowOutcome total;
  for (const FlowOutcome& flow : flows) {
    total.messages_posted += flow.messages_posted;
    total.messages_delivered += flow.messages_delivered;
    total.messages_failed += flow.messages_failed;
    total.bytes_delivered += flow.bytes_delivered;
    total.bytes_wrong += flow.bytes_wrong;
    total.bytes_in_place += flow.bytes_in_place;
    if (flow.first_post && (!total.first_post || flow.first_post < total.first_post)) {
      total.first_post = flow.first_post;
    }
    total.last_delivery = std::max(total.last_delivery, flow.last_delivery);
    total.latencies.Merge(flow.latencies);
  }
  return total;
}

struct JobMetrics {
  MetricValue collective_us;
  MetricValue bus_gbps;
  MetricValue step_us;
};

// Nothing unless every job is complete: the collectives before a failure would flatter it.
JobMetrics MeasureJobs(const std::vector<JobOutcome>& jobs) {
  CollectiveFigures all;
  uint64_t steps = 0;
  Duration training{};
  for (const JobOutcome& job : jobs) {
    if (!job.is_complete) return {};
    all += job.collectives;
    steps += job.is_training ? job.repeats : 0;
    training += job.is_training ? job.time : Duration();
  }
  JobMetrics metrics{.collective_us = Ratio(all.time.count(), all.count, 1e-3),
                     .step_us = Ratio(training.count(), steps, 1e-3)};
  if (all.time > Duration::zero()) metrics.bus_gbps = 8 * all.bus_bytes / Nanoseconds(all.time);
  return metrics;
}

// Jain's index. A flow of empty messages has no goodput to be fair about; a starved one counts.
MetricValue Fairness(const std::vector<FlowOutcome>& flows) {
  double sum = 0;
  double squares = 0;
  double counted = 0;
  for (const FlowOutcome& flow : flows) {
    if (flow.bytes_delivered == 0 && flow.messages_delivered == flow.count) continue;
    const double goodput = GoodputGbps(flow);
    sum += goodput;
    squares += goodput * goodput;
    ++counted;
  }
  if (squares == 0) return {};
  return std::min(1.0, sum * sum / (counted * squares));
}

}  // namespace

double Microseconds(Duration time) { return static_cast<double>(time.count()) / 1e3; }

std::optional<Duration> DurationOf(const FlowOutcome& flow) {
  if (!flow.first_post || !flow.last_delivery) return std::nullopt;
  return *flow.last_delivery - *flow.first_post;
}

double GoodputGbps(const FlowOutcome& flow) {
  const Duration duration = DurationOf(flow).value_or(Duration::zero());
  if (duration <= Duration::zero()) return 0;
  return 8 * static_cast<double>(flow.bytes_delivered) / static_cast<double>(duration.count());
}

std::vector<Metric> ComputeMetrics(const Outcome& outcome) {
  const FlowOutcome total = Total(outcome.flows);
  const FabricFigures& fabric = outcome.fabric;
  std::optional<Duration> slowest_flow;
  for (const FlowOutcome& flow : outcome.flows) {
    slowest_flow = std::max(slowest_flow, DurationOf(flow));
  }
  uint64_t queue_pairs = 0;
  double busy_share = 0;
  for (const HostOutcome& host : outcome.hosts) {
    queue_pairs = std::max<uint64_t>(queue_pairs, host.nic.queue_pairs.peak);
    busy_share = std::max(busy_share, host.busy_share);
  }
  const JobMetrics jobs = MeasureJobs(outcome.jobs);
  return {
      {"messages_posted", total.messages_posted},
      {"messages_delivered", total.messages_delivered},
      {"messages_failed", total.messages_failed},
      {"bytes_delivered", total.bytes_delivered},
      {"bytes_wrong", total.bytes_wrong},
      {"duration_us", InMicroseconds(DurationOf(total))},
      {"goodput_gbps", GoodputGbps(total)},
      {"in_place_percent", Ratio(total.bytes_in_place, total.bytes_delivered, 100)},
      {"sent_per_needed", Ratio(fabric.payload_bytes_sent, total.bytes_delivered)},
      {"message_p50_us", InMicroseconds(total.latencies.Percentile(50))},
      {"message_p99_us", InMicroseconds(total.latencies.Percentile(99))},
      {"message_max_us", InMicroseconds(total.latencies.Percentile(100))},
      {"flow_max_us", InMicroseconds(slowest_flow)},
      {"fairness", Fairness(outcome.flows)},
      {"failover_us", InMicroseconds(fabric.failover)},
      {"reuse_us", InMicroseconds(fabric.reuse)},
      {"switch_drops", fabric.switch_drops},
      {"queue_pairs_max", queue_pairs},
      {"packets", fabric.packets},
      {"collective_us", jobs.collective_us},
      {"bus_gbps", jobs.bus_gbps},
      {"step_us", jobs.step_us},
      {"cpu_percent", 100 * busy_share},
  };
}

std::optional<double> ValueOf(const std::vector<Metric>& metrics, std::string_view name) {
  const auto metric = std::ranges::find(metrics, name, &Metric::name);
  if (metric == metrics.end()) return std::nullopt;
  if (const auto* count = std::get_if<uint64_t>(&metric->value)) return static_cast<double>(*count);
  if (const auto* number = std::get_if<double>(&metric->value)) return *number;
  return std::nullopt;
}

}  // namespace mprud::sim
