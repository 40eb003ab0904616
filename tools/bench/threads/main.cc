// Operations per second against threads, queue pairs and endpoints.

#include <fmt/core.h>
#include <sched.h>

#include <charconv>
#include <cstdio>
#include <stdexcept>
#include <string_view>

#include "backends/memory/network.h"
#include "core/transport/endpoint.h"
#include "tools/bench/threads/workload.h"
#include "tools/cli/program.h"

namespace mprud::threads {
namespace {

constexpr std::string_view kUsage = R"(Usage: bazel run //tools/bench/threads -- [OPERATIONS]
Prints the rate of mixed operations for several numbers of threads, paths and endpoints, and checks
every result. Each row does OPERATIONS, by default 200000.)";

// The API does not tell its queue pairs, so they are counted on a device of our own.
class SenderCounter final : public verbs::Device {
 public:
  uint32_t count() const { return count_; }

  const verbs::DeviceInfo& info() const override { return device_->info(); }
  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access) override {
    return device_->Register(bytes, access);
  }
  Result<std::unique_ptr<verbs::CompletionQueue>> CreateCompletionQueue(uint32_t depth) override {
    return device_->CreateCompletionQueue(depth);
  }
  Result<std::unique_ptr<verbs::QueuePair>> CreateQueuePair(
      const verbs::QueuePairConfig& config) override {
    if (config.send_depth > 0) ++count_;
    return device_->CreateQueuePair(config);
  }
  Result<std::unique_ptr<verbs::AddressHandle>> CreateAddressHandle(
      const verbs::Route& route) override {
    return device_->CreateAddressHandle(route);
  }
  size_t PollEvents(std::span<verbs::DeviceEvent> out) override { return device_->PollEvents(out); }

 private:
  memory::Network network_{memory::Bulk::kSkip};
  std::unique_ptr<verbs::Device> device_ = network_.AddDevice();
  uint32_t count_ = 0;
};

uint32_t CountSendingQueuePairs(uint32_t paths) {
  SenderCounter device;
  const auto endpoint = Endpoint::Create(device, {.paths = paths});
  if (!endpoint.ok()) throw std::runtime_error(endpoint.error().message);
  return device.count();
}

void PrintRow(const Workload& workload) {
  const Outcome outcome = RunWorkload(workload);
  if (!outcome.faults.empty()) throw std::runtime_error(outcome.faults);
  const auto operations = static_cast<double>(outcome.operations);
  fmt::print("{:>9} {:>8} {:>6} {:>20} {:>13.0f} {:>17.2f}\n", workload.endpoints, workload.threads,
             workload.paths, CountSendingQueuePairs(workload.paths), operations / outcome.seconds,
             1e6 * outcome.cpu_seconds / operations);
  std::fflush(stdout);
}

int Main(int argc, char** argv) {
  const std::string_view word = argc > 1 ? argv[1] : "200000";
  if (word == "-h" || word == "--help") {
    fmt::print("{}\n", kUsage);
    return cli::kExitSuccess;
  }
  uint64_t operations = 0;
  const char* end = std::from_chars(word.begin(), word.end(), operations).ptr;
  if (argc > 2 || end != word.end() || operations == 0) {
    return cli::Refuse(
        fmt::format("'{}' is not one number above zero\n{}", argv[argc - 1], kUsage));
  }
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  fmt::print("UDP on loopback. Clients and servers share {} cores.\n", CPU_COUNT(&cores));
  fmt::print("endpoints  threads  paths  sending queue pairs  operations/s  CPU us/operation\n");
  for (const uint32_t paths : {1, 2, 4, 16}) {
    for (const uint32_t threads : {1, 4, 16, 64}) PrintRow({1, threads, paths, operations});
  }
  for (const uint32_t endpoints : {2, 4, 8}) PrintRow({endpoints, 4, 4, operations});
  return cli::kExitSuccess;
}

}  // namespace
}  // namespace mprud::threads

int main(int argc, char** argv) {
  return mprud::cli::RunProgram("threads", mprud::threads::Main, argc, argv);
}
