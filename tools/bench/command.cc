#include "tools/bench/command.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <optional>
#include <string_view>

#include "tools/bench/cold_copy.h"
#include "tools/bench/cores.h"
#include "tools/bench/sealed.h"
#include "tools/cli/program.h"

namespace mprud::bench {
namespace {

// The default count moves this many bytes, and the default depth keeps this many posted.
constexpr uint64_t kTotalBytes = uint64_t{1} << 30;
constexpr uint64_t kPostedBytes = uint64_t{8} << 20;
constexpr uint64_t kMostDefaultCount = 250'000;
constexpr uint64_t kMostDefaultDepth = 256;

// No more than there are peers as a rule, or few peers would be flattered by shared datagrams.
constexpr uint64_t kMostDepthWithPeers = 64;
constexpr uint64_t kProgressSteps = 100;
constexpr std::string_view kCaveat = "the CPU cost of the core, and no measurement of a NIC";

// What is measured only when asked for.
struct Extras {
  std::optional<size_t> bytes_per_idle_peer;
  std::optional<double> memcpy_ns;
};

Workload WithDefaults(const Arguments& arguments) {
  Workload workload = arguments.workload;
  const uint64_t most_depth = arguments.has_peers ? kMostDepthWithPeers : kMostDefaultDepth;
  const uint64_t size = std::max<uint64_t>(workload.size, 1);
  if (workload.count == 0) {
    workload.count = std::clamp<uint64_t>(kTotalBytes / size, 1, kMostDefaultCount);
  }
  const uint64_t depth = workload.depth != 0
                             ? workload.depth
                             : std::clamp<uint64_t>(kPostedBytes / size, 2, most_depth);
  workload.depth = static_cast<uint32_t>(std::min(depth, workload.count));
  return workload;
}

uint64_t MachineBytes() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

double NsPerPacket(Duration time, const Figures& figures) {
  return static_cast<double>(time.count()) / static_cast<double>(figures.packets);
}

// With both ends and the device on one core.
double MessagesPerSecond(const Figures& figures) {
  const std::chrono::duration<double> time = figures.sender + figures.receiver + figures.device;
  return static_cast<double>(figures.messages) / time.count();
}

std::string FormatJson(const Arguments& arguments, const Workload& workload, const Figures& figures,
                       const Extras& extras) {
  std::string more;
  if (extras.bytes_per_idle_peer) {
    more = fmt::format(R"(, "bytes_per_idle_peer": {}, "queue_pairs_max": {})",
                       *extras.bytes_per_idle_peer, figures.queue_pairs_max);
  }
  if (extras.memcpy_ns) {
    more += fmt::format(R"(, "memcpy_ns_per_packet": {:.2f})", *extras.memcpy_ns);
  }
  return fmt::format(
      R"({{"version": 1, "device": "in-memory", "measures": "{}", "command": "{}", )"
      R"("size": {}, "depth": {}, "peers": {}, "paths": {}, "placement": "{}", "verified": {}, )"
      R"("metrics": {{"messages": {}, "packets": {}, "data_packets": {}, "retransmissions": {}, )"
      R"("chunks_in_place": {}, "chunks_copied": {}, "turns": {}, "sender_ns_per_packet": {:.2f}, )"
      R"("receiver_ns_per_packet": {:.2f}, "device_ns_per_packet": {:.2f}, )"
      R"("messages_per_second": {:.0f}, "heap_bytes": {}{}}}}})"
      "\n",
      kCaveat, arguments.command, workload.size, workload.depth, workload.peers, workload.paths,
      arguments.placement, workload.verify, figures.messages, figures.packets, figures.data_packets,
      figures.retransmissions, figures.chunks_in_place, figures.chunks_copied, figures.turns,
      NsPerPacket(figures.sender, figures), NsPerPacket(figures.receiver, figures),
      NsPerPacket(figures.device, figures), MessagesPerSecond(figures), figures.heap_bytes, more);
}

std::string FormatSummary(const Arguments& arguments, const Workload& workload,
                          const Figures& figures, const Extras& extras) {
  std::string more;
  if (extras.bytes_per_idle_peer) {
    more = fmt::format("  peers     {}, on {} queue pairs; an idle one takes {} bytes\n",
                       workload.peers, figures.queue_pairs_max, *extras.bytes_per_idle_peer);
  }
  if (extras.memcpy_ns) {
    more += fmt::format("  memcpy    {:.1f} ns for 4 KiB from cold memory\n", *extras.memcpy_ns);
  }
  return fmt::format(
      "{} on the in-memory device: {}\n"
      "  messages  {} of {} bytes; depth {}, paths {}, placement {}\n"
      "  payload   {}\n"
      "  packets   {}, of which {} data\n"
      "  chunks    {} in place, {} copied\n"
      "  sender    {:.1f} ns a packet\n"
      "  receiver  {:.1f} ns a packet\n"
      "  device    {:.1f} ns a packet, for work that a NIC would do\n"
      "  rate      {:.0f} messages a second, with all three on one core\n{}",
      arguments.command, kCaveat, figures.messages, workload.size, workload.depth, workload.paths,
      arguments.placement,
      workload.verify ? "copied by the device, and every byte was right"
                      : "left out by the device; --verify copies and compares it",
      figures.packets, figures.data_packets, figures.chunks_in_place, figures.chunks_copied,
      NsPerPacket(figures.sender, figures), NsPerPacket(figures.receiver, figures),
      NsPerPacket(figures.device, figures), MessagesPerSecond(figures), more);
}

int Fail(const Error& error) {
  std::cerr << "error: " << error.message << '\n';
  return cli::kExitFailure;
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
  const Workload workload = WithDefaults(arguments);
  if (const uint64_t bytes = 2 * workload.size * workload.depth; bytes > MachineBytes()) {
    return cli::Refuse(fmt::format(
        "the buffers need {} bytes and this machine has {}; lower --size ({}) or --depth ({})",
        bytes, MachineBytes(), workload.size, workload.depth));
  }
  if (arguments.command == "cores") return CompareCores(workload, arguments.json);
  if (arguments.command == "sealed") return CompareWithCipher(workload, arguments.json);
  Transfer transfer(workload);
  if (const Status status = RunWithProgress(transfer, workload.count); !status.ok()) {
    return Fail(status.error());
  }
  const Figures figures = transfer.figures();
  Extras extras;
  if (arguments.has_peers) {
    const Result<size_t> bytes = transfer.WeighIdle();
    if (!bytes.ok()) return Fail(bytes.error());
    extras.bytes_per_idle_peer = *bytes;
  }
  if (arguments.times_memcpy) extras.memcpy_ns = TimeColdCopy();
  std::cout << (arguments.json ? FormatJson : FormatSummary)(arguments, workload, figures, extras);
  return cli::kExitSuccess;
}

}  // namespace mprud::bench
