#include "tools/bench/cores.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iostream>
#include <thread>
#include <vector>

#include "backends/os/clock.h"
#include "backends/os/crew.h"
#include "tools/cli/program.h"

namespace mprud::bench {
namespace {

// Many short ones, so that on a shared machine some run undisturbed.
constexpr uint64_t kRounds = 300;
constexpr double kLeastRatio = 1.6;

Duration TimeSpent(Transfer& transfer) {
  const Figures figures = transfer.figures();
  return figures.sender + figures.receiver + figures.device;
}

// Threads begin on the cores of the one that starts them. A short run cannot wait for the kernel to
// spread them out.
class Seating {
 public:
  Seating() {
    sched_getaffinity(0, sizeof others_, &others_);
    CPU_SET(sched_getcpu(), &own_);
    CPU_XOR(&others_, &others_, &own_);
  }

  template <typename Start>
  auto Elsewhere(const Start& start) const {
    sched_setaffinity(0, sizeof others_, &others_);
    auto started = start();
    sched_setaffinity(0, sizeof own_, &own_);
    return started;
  }

 private:
  cpu_set_t own_{};
  cpu_set_t others_{};
};

// What the machine allows: the Gb/s of threads that only copy, each to its own part of `to`.
double CopyPlainly(std::vector<std::byte>& to, uint64_t round, uint32_t threads,
                   const Seating& seating) {
  constexpr size_t kBytes = size_t{32} << 20;
  const size_t part = to.size() / threads / memory::kMtu * memory::kMtu;
  const size_t each = kBytes / threads / memory::kMtu * memory::kMtu;
  const auto copy = [&](uint32_t thread) {
    const std::vector<std::byte> from(memory::kMtu);
    for (size_t done = 0; done < each; done += from.size()) {
      std::memcpy(&to[thread * part + (round * each + done) % part], from.data(), from.size());
    }
  };
  const Time start = os::Now();
  {
    std::vector<std::jthread> others;
    for (uint32_t thread = 1; thread < threads; ++thread) {
      others.push_back(seating.Elsewhere([&] { return std::jthread(copy, thread); }));
    }
    copy(0);
  }
  return 8.0 * kBytes / static_cast<double>((os::Now() - start).count());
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
  std::array<double, 2> plain_gbps{};
  std::vector<std::byte> plain(std::max(workload.size * workload.depth, uint64_t{1} << 20));
  const Seating seating;
  for (uint64_t round = 0; round <= kRounds; ++round) {
    for (size_t i = 0; i < transfers.size(); ++i) {
      Transfer& transfer = transfers[i];
      const Duration before = round > 0 ? TimeSpent(transfer) : Duration{};
      const uint64_t done = round > 0 ? transfer.figures().chunks_copied : 0;
      const Status status = round > 0 ? transfer.RunUntil(round * workload.count)
                                      : seating.Elsewhere([&] { return transfer.Open(); });
      if (!status.ok()) {
        std::cerr << "error: " << status.error().message << '\n';
        return cli::kExitFailure;
      }
      // The first touches the memory, and the last may be short.
      if (round < 2 || round == kRounds) continue;
      const auto bits = static_cast<double>(8 * uint64_t{memory::kMtu} *
                                            (transfer.figures().chunks_copied - done));
      gbps[i] =
          std::max(gbps[i], bits / static_cast<double>((TimeSpent(transfer) - before).count() + 1));
    }
  }
  for (uint64_t round = 0; round < kRounds; ++round) {
    plain_gbps[0] = std::max(plain_gbps[0], CopyPlainly(plain, 2 * round, 1, seating));
    plain_gbps[1] =
        std::max(plain_gbps[1], CopyPlainly(plain, 2 * round + 1, workload.cores, seating));
  }
  const double ratio = gbps[0] > 0 ? gbps[1] / gbps[0] : 0;
  if (json) {
    fmt::print(
        R"({{"version": 1, "device": "in-memory", "command": "cores", "size": {}, "cores": {}, )"
        R"("metrics": {{"one_core_gbps": {:.2f}, "all_cores_gbps": {:.2f}, "ratio": {:.3f}, )"
        R"("plain_copy_ratio": {:.3f}}}}})"
        "\n",
        workload.size, workload.cores, gbps[0], gbps[1], ratio, plain_gbps[1] / plain_gbps[0]);
  } else {
    fmt::print(
        "cores on the in-memory device: one connection, whose receiver copies every byte\n"
        "  messages  {} bytes, depth {}; the best of {} rounds each, in turn\n"
        "  1 core    {:.1f} Gb/s, for both ends and the device\n"
        "  {} cores   {:.1f} Gb/s\n"
        "  ratio     {:.2f}, where threads that do nothing but copy get {:.2f}\n",
        workload.size, workload.depth, kRounds, gbps[0], workload.cores, gbps[1], ratio,
        plain_gbps[1] / plain_gbps[0]);
  }
  if (ratio >= kLeastRatio) return cli::kExitSuccess;
  std::cerr << fmt::format("error: the ratio is under {}; the run needs {} idle cores\n",
                           kLeastRatio, workload.cores);
  return cli::kExitFailure;
}

}  // namespace mprud::bench
