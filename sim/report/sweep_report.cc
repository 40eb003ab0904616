#include "sim/report/sweep_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <optional>
#include <variant>

#include "sim/report/section.h"
#include "sim/report/wording.h"
#include "sim/scenario/metric_names.h"

namespace mprud::sim {
namespace {

std::string TextCell(std::string_view text) {
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0;
  if (!is_formula && text.find_first_of(",;\"\n\r") == std::string_view::npos) {
    return std::string(text);
  }
  std::string cell = is_formula ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::string NumberCell(const MetricValue& value) {
  if (const auto* count = std::get_if<uint64_t>(&value)) return std::to_string(*count);
  const auto* number = std::get_if<double>(&value);
  return number != nullptr ? fmt::format("{}", *number) : "";
}

}  // namespace

std::string Summarize(const SweepReport& sweep) {
  std::vector<Lines> rows(1);
  for (const std::string& key : sweep.keys) rows[0].push_back(ShowText(key));
  rows[0].insert(rows[0].end(), sweep.shown.begin(), sweep.shown.end());
  Lines failures;
  for (const SweepRun& run : sweep.runs) {
    Lines& row = rows.emplace_back();
    for (const std::string& value : run.values) row.push_back(ShowText(value));
    if (!run.failures.empty()) {
      failures.push_back(
          fmt::format("{}: {}", fmt::join(row, ", "), ShowText(run.failures.front())));
    }
    for (const std::string_view name : sweep.shown) {
      const std::optional<double> value = ValueOf(run.metrics, name);
      const bool is_count = std::holds_alternative<uint64_t>(
          std::ranges::find(run.metrics, name, &Metric::name)->value);
      row.push_back(value ? fmt::format("{:.{}f}", *value, is_count ? 0 : 2) : "-");
    }
    if (!run.failures.empty()) row.emplace_back("FAILED");
  }
  std::vector<size_t> widths(rows[0].size() + 1);
  for (const Lines& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text = fmt::format("{}: {} (simulated, {} runs)\n\n", ShowText(sweep.name),
                                 sweep.passed() ? "PASSED" : "FAILED", sweep.runs.size());
  for (const Lines& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      text += column < sweep.keys.size() ? fmt::format("  {:<{}}", row[column], widths[column])
                                         : fmt::format("  {:>{}}", row[column], widths[column]);
    }
    text += '\n';
  }
  return text + Section("Failures", failures);
}

std::string ToCsv(const SweepReport& sweep) {
  std::string text;
  for (const std::string& key : sweep.keys) text += TextCell(key) + ",";
  text += fmt::format("passed,{}\n", fmt::join(kMetricNames, ","));
  for (const SweepRun& run : sweep.runs) {
    for (const std::string& value : run.values) text += TextCell(value) + ",";
    text += run.failures.empty() ? "true" : "false";
    for (const Metric& metric : run.metrics) text += "," + NumberCell(metric.value);
    text += '\n';
  }
  return text;
}

}  // namespace mprud::sim
