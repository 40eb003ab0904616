#include "tools/program/perf_table.h"

#include <fmt/core.h>

namespace mprud::tool {

std::string FormatColumns(const PerfPlan& plan) {
  if (plan.latency) {
    return " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    "
           "t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec]\n";
  }
  return fmt::format(
      " #bytes     #iterations    BW peak[{0}/sec]    BW average[{0}/sec]   MsgRate[Mpps]\n",
      plan.gigabits ? "Gb" : "MB");
}

std::string FormatRow(const PerfPlan& plan, uint64_t size, const Figures& figures) {
  if (plan.latency) {
    const LatencyFigures& latency = figures.latency;
    return fmt::format(
        " {:<7} {:<13} {:<14.2f} {:<12.2f} {:<18.2f} {:<14.2f} {:<15.2f} {:<22.2f} {:.2f}\n", size,
        latency.samples, latency.min, latency.max, latency.p50, latency.mean, latency.deviation,
        latency.p99, latency.p999);
  }
  // perftest's MB is 2^20 bytes, and it counts the iterations of one direction.
  const double unit_bytes = plan.gigabits ? 1e9 / 8 : 1 << 20;
  const uint64_t messages = figures.messages_delivered();
  return fmt::format(
      " {:<10} {:<14} {:<18.2f} {:<20.2f} {:.6f}\n", size, plan.both_ways ? messages / 2 : messages,
      figures.peak_bytes_per_second / unit_bytes,
      figures.PerSecond(figures.bytes_delivered()) / unit_bytes, figures.PerSecond(messages) / 1e6);
}

}  // namespace mprud::tool
