#include "sim/report/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string_view>

#include "sim/report/section.h"
#include "sim/report/wording.h"
#include "sim/scenario/names.h"

namespace mprud::sim {
namespace {

struct MetricRow {
  std::string_view label;
  std::string_view metric;
  int decimals;
  bool is_optional = false;  // Left out if no run has it.
};

constexpr auto kRows = std::to_array<MetricRow>({
    {"training step, us", "step_us", 1, true},
    {"bus bandwidth, Gb/s", "bus_gbps", 2, true},
    {"collective, us", "collective_us", 1, true},
    {"goodput, Gb/s", "goodput_gbps", 2},
    {"message, median, us", "message_p50_us", 1},
    {"message, 99th percentile, us", "message_p99_us", 1},
    {"message, longest, us", "message_max_us", 1},
    {"slowest flow, us", "flow_max_us", 1},
    {"messages delivered", "messages_delivered", 0},
    {"messages failed", "messages_failed", 0},
    {"queue pairs on a host, most", "queue_pairs_max", 0},
    {"bytes sent for each delivered", "sent_per_needed", 3},
    {"bytes in place, %", "in_place_percent", 1},
    {"drops at full buffers", "switch_drops", 0},
});

Lines Table(const Comparison& comparison) {
  FigureRow heading;
  for (const Report& report : comparison.reports) {
    heading.cells.emplace_back(NameOf(report.scenario.transport.kind));
  }
  Lines lines;
  const auto add = [&](const FigureRow& row) {
    lines.push_back(fmt::format("{:<30}", row.label));
    for (const std::string& cell : row.cells) lines.back() += fmt::format(" {:>12}", cell);
  };
  add(heading);
  for (const FigureRow& row : Tabulate(comparison.reports)) add(row);
  return lines;
}

}  // namespace

std::vector<FigureRow> Tabulate(std::span<const Report> reports) {
  std::vector<FigureRow> rows;
  const auto add = [&](std::string_view label,
                       const std::function<std::string(const Report&)>& cell) {
    rows.push_back({std::string(label)});
    for (const Report& report : reports) rows.back().cells.push_back(cell(report));
  };
  const auto add_metric = [&](const MetricRow& row) {
    const auto has_value = [&row](const Report& report) {
      return ValueOf(report.metrics, row.metric).has_value();
    };
    if (row.is_optional && std::ranges::none_of(reports, has_value)) return;
    add(row.label, [&](const Report& report) {
      const std::optional<double> value = ValueOf(report.metrics, row.metric);
      return value ? fmt::format("{:.{}f}", *value, row.decimals) : "-";
    });
  };
  std::ranges::for_each(kRows, add_metric);
  if (!reports.front().scenario.hosts.is_free()) {
    add_metric({"busiest host's cores, %", "cpu_percent", 1});
  }
  const FabricSpec& fabric = reports.front().scenario.fabric;
  if (reports.back().scenario.fabric != fabric ||
      reports[reports.size() / 2].scenario.fabric != fabric) {
    add("routing",
        [](const Report& report) { return std::string(NameOf(report.scenario.fabric.routing)); });
    add("PFC", [](const Report& report) { return report.scenario.fabric.pfc ? "on" : "off"; });
  }
  if (reports.back().scenario.fabric.pfc) {
    add("PFC pauses",
        [](const Report& report) { return std::to_string(report.outcome.fabric.pauses); });
  }
  if (fabric.queue_pair_cache) {
    add("cache misses (a model)",
        [](const Report& report) { return std::to_string(report.outcome.fabric.cache_misses); });
  }
  add("ended after", [](const Report& report) { return ShowTime(report.outcome.end); });
  return rows;
}

Lines NotesOn(std::span<const Report> reports) {
  Lines lines;
  bool dropped = false;
  for (const Report& report : reports) {
    const std::string_view name = NameOf(report.scenario.transport.kind);
    if (ValueOf(report.metrics, "messages_delivered") <
        ValueOf(report.metrics, "messages_posted")) {
      lines.push_back(fmt::format("{}: goodput and times cover only what it delivered", name));
    }
    if (!report.baseline()) continue;
    for (const JobOutcome& job : report.outcome.jobs) {
      if (!job.failure.empty() && report.passed()) {
        lines.push_back(fmt::format("{}: a collective {}", name, job.failure));
      }
    }
    dropped |= report.outcome.fabric.switch_drops > 0 && !report.scenario.fabric.pfc;
    if (report.passed()) continue;
    lines.push_back(fmt::format("{}: {}", name, ShowText(report.failures.front().text)));
    if (report.failures.size() > 1) {
      lines.back() += fmt::format(" (and {} more)", report.failures.size() - 1);
    }
  }
  if (dropped) {
    lines.emplace_back(
        "RC is usually run on a lossless fabric; try --set fabric.pfc=true, or compare with "
        "--own-ground");
  }
  return lines;
}

std::string Summarize(const Comparison& comparison) {
  const Report& own = comparison.reports.front();
  return fmt::format("{}: {} (simulated, seed {}, {})\n", ShowText(own.scenario.name),
                     comparison.passed() ? "PASSED" : "FAILED", own.scenario.seed,
                     ShowSetting(own.scenario)) +
         Section("Side by side; the verdict is on mprud alone", Table(comparison)) +
         Section("Notes", NotesOn(comparison.reports)) +
         Section("Failures of mprud", FailureLines(own));
}

}  // namespace mprud::sim
