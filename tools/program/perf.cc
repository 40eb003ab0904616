#include "tools/program/perf.h"

#include <fmt/core.h>

#include <cerrno>
#include <iostream>
#include <memory>
#include <system_error>
#include <vector>

#include "core/text/placement_names.h"
#include "tools/program/channel.h"
#include "tools/program/meet.h"
#include "tools/program/perf_round.h"
#include "tools/program/perf_table.h"
#include "tools/program/report.h"

namespace mprud::tool {
namespace {

// As in perftest's headings.
const char* TitleOf(const PerfPlan& plan) {
  if (plan.op == PerfOp::kSend) return "Send";
  if (plan.writes()) return plan.op == PerfOp::kWrite ? "RDMA_Write" : "RDMA_Write_imm";
  if (plan.op == PerfOp::kRead) return "RDMA_Read";
  return plan.op == PerfOp::kFetchAdd ? "Atomic FETCH_AND_ADD" : "Atomic CMP_AND_SWAP";
}

std::string FormatHeading(const PerfSide& side, Channel& channel) {
  const Session& session = channel.session();
  const PerfPlan& plan = side.plan;
  return fmt::format(
      "{0} MPRUD {8} {1} Test\n Device    : {2}\n Peer      : {3}\n Paths     : {4}\n"
      " Mtu       : {5}[B]\n Placement : {6}\n{0}{7}",
      TableRule(),
      plan.latency     ? "Latency"
      : plan.both_ways ? "Bidirectional BW"
                       : "BW",
      session.device_name(), session.peer_name(), session.paths().size(), channel.mtu(),
      NameOf(session.agreed().placement), FormatColumns(plan), TitleOf(plan));
}

void RunRounds(Channel& channel, Monitor& monitor, const PerfSide& side, bool json,
               Outcome& outcome) {
  const auto print = [&](const std::string& text) {
    monitor.Wipe();
    if (json || !std::cout || std::cout << text << std::flush) return;
    const int cause = errno;
    channel.Fail({Code::kCancelled,
                  "cannot write to standard output: " + std::generic_category().message(cause)});
  };
  const PerfPlan& plan = side.plan;
  const std::vector<uint64_t> sizes = SizesOf(plan);
  print(FormatHeading(side, channel));
  bool is_last = false;
  for (uint32_t index = 0; !is_last && channel.ok(); ++index) {
    const uint64_t size = sizes[index % sizes.size()];
    PerfRound round(channel, side, index, size, !plan.endless && index + 1 == sizes.size());
    const Figures figures = round.Run();
    is_last = round.is_last();
    outcome.checked = round.verified();
    outcome.figures = InTurn(*outcome.figures, figures);
    if (!channel.status().ok()) break;
    if (plan.all_sizes && !plan.endless) outcome.sizes.emplace_back(size, figures);
    print(FormatRow(plan, size, figures));
  }
  print(TableRule());
  if (channel.status().ok() && outcome.checked && outcome.figures->bytes_wrong == 0) {
    print(fmt::format(" Verified: all {} bytes were right\n", outcome.figures->bytes_delivered()));
  }
}

Outcome Measure(Channel& channel, Monitor& monitor, PerfSide side, bool json) {
  Outcome outcome{.figures = Figures{}};
  if (side.plan.endless) channel.IgnoreInterrupts();
  if (const Status status = Equip(side, channel.session()); !status.ok()) {
    channel.Fail(status.error());
  }
  if (channel.ok()) RunRounds(channel, monitor, side, json, outcome);
  channel.Finish();

  outcome.status = channel.status();
  if (const Figures& figures = *outcome.figures; outcome.status.ok() && figures.bytes_wrong > 0) {
    outcome.status = Error{
        Code::kProtocolError,
        fmt::format("{} of {} bytes arrived wrong; try --placement copy, and check the memory and "
                    "NICs of both hosts",
                    figures.bytes_wrong, figures.bytes_delivered())};
  }
  outcome.facts.emplace_back("op", std::string(kPerfOpNames[static_cast<size_t>(side.plan.op)]));
  if (!side.plan.all_sizes) outcome.facts.emplace_back("size", side.plan.size);
  outcome.facts.emplace_back("verified", outcome.checked);
  outcome.causes.sender =
      side.plan.latency ? "a test of latency has one message under way at a time"
                        : "--tx-depth times --size does not fill the paths, or it was not run";
  return outcome;
}

}  // namespace

int RunPerf(const CommonOptions& options, const PerfPlan& plan) {
  Monitor monitor(plan.latency ? "perf lat" : "perf bw", options.prometheus);
  PerfRequest request{.plan = plan};
  const Result<std::unique_ptr<Session>> session = Meet(options, monitor.command(), request);
  if (!session.ok()) return Conclude({.status = session.error()}, monitor, options.json);

  request.plan.latency = plan.latency;
  request.plan.verify |= plan.verify;
  request.plan.gigabits |= plan.gigabits;
  Channel channel(**session, monitor, request.key);
  const PerfSide side{.plan = request.plan, .is_client = !options.host.empty()};
  return Conclude(Measure(channel, monitor, side, options.json), monitor, options.json);
}

}  // namespace mprud::tool
