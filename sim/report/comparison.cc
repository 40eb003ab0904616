#include "sim/report/comparison.h"

#include <fmt/core.h>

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
};

constexpr auto kRows = std::to_array<MetricRow>({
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
  for (const MetricRow& row : kRows) {
    add(row.label, [&](const Report& report) {
      const std::optional<double> value = ValueOf(report.metrics, row.metric);
      return value ? fmt::format("{:.{}f}", *value, row.decimals) : "-";
    });
  }
  const FabricSpec& fabric = reports.front().scenario.fabric;
  if (fabric.pfc) {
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
    dropped |= report.outcome.fabric.switch_drops > 0;
    if (report.passed()) continue;
    lines.push_back(fmt::format("{}: {}", name, ShowText(report.failures.front().text)));
    if (report.failures.size() > 1) {
      lines.back() += fmt::format(" (and {} more)", report.failures.size() - 1);
    }
  }
  if (dropped && !reports.front().scenario.fabric.pfc) {
    lines.emplace_back("RC is usually run on a lossless fabric; try --set fabric.pfc=true");
  }
  return lines;
}

std::string Summarize(const Comparison& comparison) {
  const Report& own = comparison.reports.front();
  return fmt::format("{}: {} (simulated, seed {}, {})\n", ShowText(own.scenario.name),
                     comparison.passed() ? "PASSED" : "FAILED", own.scenario.seed,
                     ShowFabric(own.scenario.fabric)) +
         Section("Side by side; the verdict is on mprud alone", Table(comparison)) +
         Section("Notes", NotesOn(comparison.reports)) +
         Section("Failures of mprud", FailureLines(own));
}

}  // namespace mprud::sim
