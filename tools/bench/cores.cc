#include "tools/bench/cores.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iostream>

#include "backends/os/crew.h"
#include "tools/cli/program.h"

namespace mprud::bench {
namespace {

constexpr uint64_t kRounds = 20;
constexpr double kLeastRatio = 1.6;

Duration TimeSpent(Transfer& transfer) {
  const Figures figures = transfer.figures();
  return figures.sender + figures.receiver + figures.device;
}

}  // namespace

int CompareCores(const Workload& workload, bool json) {
  if (workload.cores > os::CountCores()) {
    return cli::Refuse(fmt::format("this process may use {} of the {} cores that it needs",
                                   os::CountCores(), workload.cores));
  }
  Workload all = workload;
  all.count *= kRounds;
  Workload alone = all;
  alone.cores = 1;
  std::array<Transfer, 2> transfers = {Transfer(alone), Transfer(all)};
  std::array<double, 2> gbps{};
  for (uint64_t round = 0; round <= kRounds; ++round) {
    for (size_t i = 0; i < transfers.size(); ++i) {
      Transfer& transfer = transfers[i];
      const Duration before = round > 0 ? TimeSpent(transfer) : Duration{};
      const uint64_t done = round > 0 ? transfer.figures().messages : 0;
      const Status status = round > 0 ? transfer.RunUntil(round * workload.count) : transfer.Open();
      if (!status.ok()) {
        std::cerr << "error: " << status.error().message << '\n';
        return cli::kExitFailure;
      }
      // The first touches the memory, and the last may be short.
      if (round < 2 || round == kRounds) continue;
      const auto bits = static_cast<double>(8 * workload.size * (transfer.figures().messages - done));
      gbps[i] = std::max(gbps[i], bits / static_cast<double>((TimeSpent(transfer) - before).count() + 1));
    }
  }
  const double ratio = gbps[0] > 0 ? gbps[1] / gbps[0] : 0;
  if (json) {
    fmt::print(R"({{"version": 1, "device": "in-memory", "command": "cores", "size": {}, "cores": {}, )"
               R"("metrics": {{"one_core_gbps": {:.2f}, "all_cores_gbps": {:.2f}, "ratio": {:.3f}}}}})"
               "\n",
               workload.size, workload.cores, gbps[0], gbps[1], ratio);
  } else {
    fmt::print(
        "cores on the in-memory device: one connection, whose receiver copies every byte\n"
        "  messages  {} bytes, depth {}; the best of {} rounds each, in turn\n"
        "  1 core    {:.1f} Gb/s, for both ends and the device\n"
        "  {} cores   {:.1f} Gb/s\n"
        "  ratio     {:.2f}\n",
        workload.size, workload.depth, kRounds, gbps[0], workload.cores, gbps[1], ratio);
  }
  if (ratio >= kLeastRatio) return cli::kExitSuccess;
  std::cerr << fmt::format("error: the ratio is under {}; the run needs {} idle cores\n",
                           kLeastRatio, workload.cores);
  return cli::kExitFailure;
}

}  // namespace mprud::bench
