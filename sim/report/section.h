// The layout that summaries share. A section has a bounded length, however large the scenario.

#ifndef MPRUD_SIM_REPORT_SECTION_H_
#define MPRUD_SIM_REPORT_SECTION_H_

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "sim/report/report.h"
#include "sim/report/wording.h"

namespace mprud::sim {

inline constexpr size_t kMaxSectionLines = 24;

using Lines = std::vector<std::string>;

// Nothing if there are no lines.
inline std::string Section(std::string_view title, const Lines& lines) {
  if (lines.empty()) return {};
  std::string text = fmt::format("\n{}\n", title);
  const size_t shown = std::min(lines.size(), kMaxSectionLines);
  for (size_t i = 0; i < shown; ++i) text += "  " + lines[i] + "\n";
  if (lines.size() > shown) {
    text += fmt::format("  ... and {} more lines; --json has everything\n", lines.size() - shown);
  }
  return text;
}

inline Lines FailureLines(const Report& report) {
  Lines lines;
  for (const Failure& failure : report.failures) lines.push_back(ShowText(failure.text));
  return lines;
}

}  // namespace mprud::sim

#endif  // MPRUD_SIM_REPORT_SECTION_H_
