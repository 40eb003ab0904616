#include "tools/bench/command.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <string_view>

#include "tools/cli/program.h"

namespace mprud::bench {
namespace {

// The default count moves this many bytes, and the default depth keeps this many posted.
constexpr uint64_t kTotalBytes = uint64_t{1} << 30;
constexpr uint64_t kPostedBytes = uint64_t{8} << 20;
constexpr uint64_t kMostDefaultCount = 250'000;
constexpr uint64_t kMostDefaultDepth = 256;

constexpr uint64_t kProgressSteps = 100;
constexpr std::string_view kCaveat = "the CPU cost of the core, and no measurement of a NIC";

Workload WithDefaults(Workload workload) {
  const uint64_t size = std::max<uint64_t>(workload.size, 1);
  if (workload.count == 0) {
    workload.count = std::clamp<uint64_t>(kTotalBytes / size, 1, kMostDefaultCount);
  }
  const uint64_t depth = workload.depth != 0
                             ? workload.depth
                             : std::clamp<uint64_t>(kPostedBytes / size, 2, kMostDefaultDepth);
  workload.depth = static_cast<uint32_t>(std::min(depth, workload.count));
  return workload;
}

uint64_t MachineBytes() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

double NsPerPacket(Duration time, const Figures& figures) {
  return static_cast<double>(time.count()) / static_cast<double>(figures.packets);
}

std::string FormatJson(const Arguments& arguments, const Workload& workload,
                       const Figures& figures) {
  return fmt::format(
      R"({{"version": 1, "device": "in-memory", "measures": "{}", "command": "{}", )"
      R"("size": {}, "depth": {}, "paths": {}, "placement": "{}", "verified": {}, )"
      R"("metrics": {{"messages": {}, "packets": {}, "data_packets": {}, "retransmissions": {}, )"
      R"("chunks_in_place": {}, "chunks_copied": {}, "turns": {}, "sender_ns_per_packet": {:.2f}, )"
      R"("receiver_ns_per_packet": {:.2f}, "device_ns_per_packet": {:.2f}}}}})"
      "\n",
      kCaveat, arguments.command, workload.size, workload.depth, workload.paths,
      arguments.placement, workload.verify, figures.messages, figures.packets, figures.data_packets,
      figures.retransmissions, figures.chunks_in_place, figures.chunks_copied, figures.turns,
      NsPerPacket(figures.sender, figures), NsPerPacket(figures.receiver, figures),
      NsPerPacket(figures.device, figures));
}

std::string FormatSummary(const Arguments& arguments, const Workload& workload,
                          const Figures& figures) {
  return fmt::format(
      "{} on the in-memory device: {}\n"
      "  messages  {} of {} bytes; depth {}, paths {}, placement {}\n"
      "  payload   {}\n"
      "  packets   {}, of which {} data\n"
      "  chunks    {} in place, {} copied\n"
      "  sender    {:.1f} ns a packet\n"
      "  receiver  {:.1f} ns a packet\n"
      "  device    {:.1f} ns a packet, for work that a NIC would do\n",
      arguments.command, kCaveat, figures.messages, workload.size, workload.depth, workload.paths,
      arguments.placement,
      workload.verify ? "copied by the device, and every byte was right"
                      : "left out by the device; --verify copies and compares it",
      figures.packets, figures.data_packets, figures.chunks_in_place, figures.chunks_copied,
      NsPerPacket(figures.sender, figures), NsPerPacket(figures.receiver, figures),
      NsPerPacket(figures.device, figures));
}

Status RunWithProgress(Transfer& transfer, uint64_t count) {
  cli::ProgressLine progress;
  Status status = transfer.Open();
  for (uint64_t step = 1; status.ok() && step <= kProgressSteps; ++step) {
    const uint64_t messages = count * step / kProgressSteps;
    status = transfer.RunUntil(messages);
    progress.Show(fmt::format("{} of {} messages", messages, count));
  }
  return status;
}

}  // namespace

int RunCommand(const Arguments& arguments) {
  const Workload workload = WithDefaults(arguments.workload);
  if (const uint64_t bytes = 2 * workload.size * workload.depth; bytes > MachineBytes()) {
    return cli::Refuse(fmt::format(
        "the buffers need {} bytes and this machine has {}; lower --size ({}) or --depth ({})",
        bytes, MachineBytes(), workload.size, workload.depth));
  }
  Transfer transfer(workload);
  if (const Status status = RunWithProgress(transfer, workload.count); !status.ok()) {
    std::cerr << "error: " << status.error().message << '\n';
    return cli::kExitFailure;
  }
  const Figures figures = transfer.figures();
  std::cout << (arguments.json ? FormatJson : FormatSummary)(arguments, workload, figures);
  return cli::kExitSuccess;
}

}  // namespace mprud::bench
