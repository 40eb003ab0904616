// The flow files and size distributions of HPCC and ConWeave.

#include <fmt/core.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "sim/scenario/bounds.h"
#include "sim/scenario/formats.h"
#include "tools/text/quantity.h"

namespace mprud::sim {
namespace {

constexpr size_t kHpccColumns = 6;
constexpr size_t kConWeaveColumns = 5;

FlowSpec ReadFlowRow(DataFile& file, size_t columns, const HostNumbers& hosts) {
  FlowSpec flow;
  const bool has_port = columns == kHpccColumns;
  if (!file.CheckSize(columns, fmt::format("SOURCE DESTINATION PRIORITY {}BYTES SECONDS",
                                           has_port ? "PORT " : ""))) {
    return flow;
  }
  hosts.ReadEnds(file, file.Keyword(0), file.Keyword(1), flow);
  if (has_port) file.Cell(3, "port").Count(0, UINT32_MAX);
  flow.sizes = {file.Cell(columns - 2, "size").Size(0, kMaxMessageBytes)};
  flow.start = file.Time(columns - 1, "start", std::chrono::seconds(1));
  return flow;
}

}  // namespace

std::vector<FlowSpec> ReadFlowRows(DataFile& file, const HostNumbers& hosts) {
  const Origin header = file.origin();
  if (file.size() != 1) {
    file.Fail(
        fmt::format("found {}; a flow file begins with the number of its flows, and an htsim "
                    "matrix with 'Nodes N'",
                    file.QuoteRow()));
  }
  const uint32_t declared = file.Cell(0, "the number of flows").Count32(0, kMaxFlows);
  std::vector<FlowSpec> flows;
  uint64_t found = 0;
  size_t columns = 0;
  std::optional<uint64_t> first_priority;
  bool warned = false;
  for (file.NextRow(); file.has_row(); file.NextRow()) {
    if (!file.IsNumber(0) && !file.IsNumber(1)) continue;  // Prose.
    if (found++ >= declared) continue;

    // The first row decides, so that a value lost from a later one does not shift the others.
    if (columns == 0) columns = file.size() == kConWeaveColumns ? kConWeaveColumns : kHpccColumns;
    flows.push_back(ReadFlowRow(file, columns, hosts));
    const uint64_t priority = file.Cell(2, "priority").Parse(ParseCount);
    if (!first_priority) first_priority = priority;
    if (priority != *first_priority && !warned) {
      file.WarnAt(
          file.origin(),
          fmt::format("priority {} is not used; the entry's key 'priority' holds for all its flows",
                      priority));
      warned = true;
    }
  }
  file.CheckRowCount(header, "flows", declared, found);
  return flows;
}

std::vector<SizePoint> ReadDistribution(DataFile& file) {
  std::vector<SizePoint> points;
  SizePoint last;
  Origin last_origin = file.origin();
  for (; file.has_row(); file.NextRow()) {
    if (points.empty() && !file.IsNumber(0) && !file.IsNumber(1)) continue;  // A heading.
    if (!file.CheckSize(2, "BYTES CUMULATIVE_PERCENT")) break;
    const SizePoint point{.bytes = file.Cell(0, "size").Parse(ParseNumber),
                          .share = file.Cell(1, "percent").Parse(ParseNumber)};
    if (point.bytes < last.bytes || point.share < last.share) {
      file.Fail(fmt::format("{} falls below '{} {}'; both columns must rise", file.QuoteRow(),
                            last.bytes, last.share));
    } else if (point.bytes > static_cast<double>(kMaxMessageBytes)) {
      file.Fail(fmt::format("{} is too large; keep sizes to {}", file.QuoteRow(),
                            FormatSize(kMaxMessageBytes)));
    }
    last = points.emplace_back(point);
    last_origin = file.origin();
  }
  // Some published distributions count in fractions.
  if (last.share != 100 && last.share != 1) {
    file.FailAt(last_origin,
                fmt::format("the distribution ends at {} percent; write rows of 'BYTES "
                            "CUMULATIVE_PERCENT' that end at 100",
                            last.share));
    return {};
  }
  for (SizePoint& point : points) point.share /= last.share;
  return points;
}

}  // namespace mprud::sim
