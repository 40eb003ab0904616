#include "tools/host/perf.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <vector>

#include "tools/host/channel.h"
#include "tools/host/meet.h"
#include "tools/host/perf_round.h"
#include "tools/host/perf_table.h"
#include "tools/host/report.h"
#include "tools/text/placement_names.h"

namespace mprud::tool {
namespace {

size_t HalfOfMemory() {
  return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) / 2 * sysconf(_SC_PAGESIZE);
}

Status Equip(PerfSide& side, Session& session) {
  PerfPlan& plan = side.plan;
  // Sends, receives and their unpolled events share the endpoint's operations.
  const uint64_t deepest = session.config().operations / 4;
  plan.tx_depth = std::min(plan.tx_depth, deepest);
  // A receive is posted again before the send that it met has completed, so more would only wait.
  plan.rx_depth = std::min({plan.rx_depth, deepest, plan.latency ? 2 : plan.tx_depth + 1});

  const uint64_t size = SizesOf(plan).back();
  const size_t available = std::min(session.memory_left(), HalfOfMemory());
  const bool both = side.sends() && side.receives();
  const Result<size_t> receive_bytes =
      AreaFor(side.receives() ? size : 0, side.receives() ? plan.rx_depth : 2,
              both ? available / 2 : available);
  if (!receive_bytes.ok()) return receive_bytes.error();
  const Result<size_t> send_bytes =
      side.sends() ? AreaFor(size, plan.tx_depth, available - *receive_bytes) : size_t{0};
  if (!send_bytes.ok()) return send_bytes.error();

  const Result<Session::Buffer> memory = session.Allocate(*send_bytes + *receive_bytes);
  if (!memory.ok()) return memory.error();
  std::ranges::fill(memory->bytes, kPoison);  // Takes the page faults before the clock starts.
  side.send_area = memory->bytes.first(*send_bytes);
  side.receive_area = memory->bytes.subspan(*send_bytes, *receive_bytes);
  side.region = memory->region;
  return {};
}

std::string FormatHeading(const PerfSide& side, Channel& channel) {
  const Session& session = channel.session();
  const PerfPlan& plan = side.plan;
  return fmt::format(
      "{0} MPRUD Send {1} Test\n Device    : {2}\n Peer      : {3}\n Paths     : {4}\n"
      " Mtu       : {5}[B]\n Placement : {6}\n{0}{7}",
      TableRule(),
      plan.latency     ? "Latency"
      : plan.both_ways ? "Bidirectional BW"
                       : "BW",
      session.device_name(), session.peer_name(), session.paths().size(), channel.mtu(),
      NameOf(session.config().placement), FormatColumns(plan));
}

void RunRounds(Channel& channel, Monitor& monitor, const PerfSide& side, bool json,
               Outcome& outcome) {
  const auto print = [&](const std::string& text) {
    monitor.Wipe();
    if (!json) std::cout << text << std::flush;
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
    if (!std::cout) channel.Fail({Code::kCancelled, "standard output was closed"});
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
  if (!side.plan.all_sizes) outcome.facts.emplace_back("size", side.plan.size);
  outcome.facts.emplace_back("verified", outcome.checked);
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
