// The flow files and size distributions of HPCC and ConWeave, and the flow files of ns3-rdma.

#include <fmt/core.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/text/text.h"
#include "core/verbs/device.h"
#include "sim/scenario/bounds.h"
#include "sim/scenario/formats.h"

namespace mprud::sim {
namespace {

constexpr size_t kHpccColumns = 6;
constexpr size_t kConWeaveColumns = 5;

// PACKET_PAYLOAD_SIZE in the configuration that ns3-rdma ships.
constexpr uint64_t kNs3RdmaPacketBytes = 1000;

// Such a value before an empty cell is the size of a flow that has lost its start.
constexpr double kImplausibleSeconds = 100;

// What the first rows say of the columns.
struct FlowLayout {
  size_t columns = kHpccColumns;

  // The rows of ns3-rdma are as long as HPCC's, but end in PACKETS START STOP. So they would give
  // flows that each have fewer bytes than their start has seconds.
  bool may_be_ns3_rdma = false;
  bool cannot_be_hpcc = false;

  bool is_ns3_rdma() const { return may_be_ns3_rdma && cannot_be_hpcc; }
};

// Most rows decide, so that one which has lost a value takes the blame, even if it is the first.
FlowLayout FindLayout(DataFile& file, uint32_t declared) {
  FlowLayout layout;
  uint32_t rows = 0;
  uint32_t short_rows = 0;
  uint32_t with_gaps = 0;
  uint32_t with_spans = 0;
  bool has_full_row = false;
  file.LookAhead([&] {
    if (file.IsProse(1)) return true;
    if (file.size() == kConWeaveColumns) ++short_rows;
    has_full_row |= file.size() == kHpccColumns ||
                    (file.EndsInEmptyCell() && file.Number(4) >= kImplausibleSeconds);
    if (file.HasOneTabbedGap()) ++with_gaps;
    if (file.size() == kHpccColumns && file.Number(4) && file.Number(4) <= file.Number(5)) {
      ++with_spans;
      layout.cannot_be_hpcc |= file.Number(3) > UINT16_MAX || file.HasDecimals(4);
    }
    return ++rows < declared;
  });
  // A gap in every row may be an empty column, and a short row of a table may end in an empty cell.
  const bool may_lack_cells = with_gaps == rows || (file.has_separators() && has_full_row);
  if (2 * short_rows > rows && !may_lack_cells) layout.columns = kConWeaveColumns;
  layout.may_be_ns3_rdma = 2 * with_spans > rows;
  return layout;
}

void WarnOfNs3Rdma(const DataFile& file, const FlowLayout& layout) {
  const bool may_lack_stop = layout.columns == kConWeaveColumns && file.EndsInEmptyCell();
  if (!layout.may_be_ns3_rdma && !may_lack_stop) return;
  const std::string cause = fmt::format(
      "{} looks like a row of ns3-rdma, 'SOURCE DESTINATION PRIORITY PACKETS START STOP'",
      file.QuoteRow());
  const std::string_view advice =
      "write 'SOURCE DESTINATION PRIORITY BYTES SECONDS', with the packets times their payload as "
      "the bytes";
  if (may_lack_stop) {
    file.WarnAt(file.origin(),
                fmt::format("{}, whose STOP is empty, but is read as ConWeave's, a flow of {} "
                            "bytes; fill in STOP, or remove the empty cells that end the rows",
                            cause, file.Keyword(3)));
  } else if (layout.is_ns3_rdma()) {
    file.WarnAt(file.origin(),
                fmt::format("{}, and is read so: a packet has {} bytes, and STOP is not used; for "
                            "another size, {}",
                            cause, kNs3RdmaPacketBytes, advice));
  } else {
    file.WarnAt(file.origin(),
                fmt::format("{}, but is read as HPCC's, a flow of {} bytes; if it is not, {}",
                            cause, file.Keyword(4), advice));
  }
}

FlowSpec ReadNs3RdmaRow(DataFile& file, const HostNumbers& hosts) {
  FlowSpec flow;
  if (!file.CheckSize(kHpccColumns, "SOURCE DESTINATION PRIORITY PACKETS START STOP")) return flow;
  const std::string from = file.Cell(0, "source").Text();
  const std::string to = file.Cell(1, "destination").Text();
  hosts.ReadEnds(file, from, to, flow);
  flow.sizes = {kNs3RdmaPacketBytes *
                file.Cell(3, "packets").Count(0, kMaxMessageBytes / kNs3RdmaPacketBytes)};
  flow.start = file.Time(4, "start", std::chrono::seconds(1));
  if (file.Time(5, "stop", std::chrono::seconds(1)) < flow.start) {
    file.Fail(fmt::format("{} stops before it starts; the other rows end in 'PACKETS START STOP'",
                          file.QuoteRow()));
  }
  return flow;
}

FlowSpec ReadFlowRow(DataFile& file, size_t columns, const HostNumbers& hosts) {
  FlowSpec flow;
  const bool has_port = columns == kHpccColumns;
  if (!file.CheckSize(columns, fmt::format("SOURCE DESTINATION PRIORITY {}BYTES SECONDS",
                                           has_port ? "PORT " : ""))) {
    return flow;
  }
  const std::string from = file.Cell(0, "source").Text();
  const std::string to = file.Cell(1, "destination").Text();
  hosts.ReadEnds(file, from, to, flow);
  if (has_port) file.Cell(3, "port").Count(0, UINT16_MAX);
  flow.sizes = {file.Cell(columns - 2, "size").Size(0, kMaxMessageBytes)};
  flow.start = file.Time(columns - 1, "start", std::chrono::seconds(1));
  return flow;
}

// A spreadsheet may save it with its percent sign.
double ReadPercent(DataFile& file) {
  std::string text = file.SmallCell(1, "percent").Text();
  if (text.ends_with('%')) text.pop_back();
  return file.Value(text, "percent").Number(0, 100);
}

}  // namespace

std::vector<FlowSpec> ReadFlowRows(DataFile& file, const HostNumbers& hosts) {
  const Origin header = file.origin();
  if (file.size() != 1) {
    file.Fail(
        fmt::format("found {}; a flow file begins with the number of its flows, an htsim "
                    "matrix with 'Nodes N', and a SimAI workload with its policy",
                    file.QuoteRow()));
  }
  const uint32_t declared = file.Cell(0, "the number of flows").Count32(0, kMaxFlows);
  std::vector<FlowSpec> flows;
  uint64_t found = 0;
  std::optional<uint64_t> first_priority;
  bool warned = false;
  file.NextRow();
  const FlowLayout layout = FindLayout(file, declared);
  for (; file.has_row(); file.NextRow()) {
    if (file.IsProse(1)) continue;
    if (found++ >= declared) continue;
    if (flows.empty()) WarnOfNs3Rdma(file, layout);
    flows.push_back(layout.is_ns3_rdma() ? ReadNs3RdmaRow(file, hosts)
                                         : ReadFlowRow(file, layout.columns, hosts));
    const uint64_t priority = file.Cell(2, "priority").Count(0, verbs::kPriorities - 1);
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
    if (points.empty() && file.IsProse(1)) continue;  // A heading.
    if (!file.CheckSize(2, "BYTES CUMULATIVE_PERCENT")) break;
    const Field size = file.Cell(0, "size");
    const double bytes = size.Number(0, static_cast<double>(kMaxMessageBytes));
    file.WarnOfThousands(size, "bytes");
    const SizePoint point{.bytes = bytes, .share = ReadPercent(file)};
    if (point.bytes < last.bytes || point.share < last.share) {
      file.Fail(fmt::format("{} falls below '{} {}'; both columns must rise", file.QuoteRow(),
                            last.bytes, last.share));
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
