#include "sim/run/memory_budget.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <map>
#include <tuple>

#include "sim/check/flow_checker.h"
#include "sim/nic/hollow.h"
#include "sim/run/cast.h"

namespace mprud::sim {
namespace {

constexpr double kGibibyte = 1 << 30;

// The rest is left to the endpoints' pools, the fabric and other programs.
constexpr double kUsableShare = 0.85;

// Sparse buffers save memory, much if flows start at different times and a tenth if not. That is
// worth their cost in time only beyond these sizes.
constexpr uint64_t kMostSolidApart = uint64_t{64} << 20;
constexpr uint64_t kMostSolidTogether = uint64_t{1} << 30;

}  // namespace

uint64_t UsableBytes() {
  double bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const char* container_limit :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double limit = 0; std::ifstream(container_limit) >> limit) bytes = std::min(bytes, limit);
  }
  return static_cast<uint64_t>(bytes * kUsableShare);
}

bool BufferBudget::Claim(uint32_t flow, uint64_t bytes) {
  if (!status_.ok()) return false;
  claimed_bytes_ += bytes;
  if (claimed_bytes_ <= usable_bytes_) return true;
  status_ =
      Error{Code::kExhausted,
            fmt::format(
                "when flow {} starts, the buffers of the flows under way need {:.1f} GiB of "
                "memory, and this machine can spare {:.1f} GiB; lower size, depth or the load, or "
                "start the flows further apart, or set payload: none",
                flow, static_cast<double>(claimed_bytes_) / kGibibyte,
                static_cast<double>(usable_bytes_) / kGibibyte)};
  return false;
}

Result<std::unique_ptr<PoisonedMemory>> BudgetBuffers(const Cast& cast, uint64_t usable_bytes) {
  const auto usable = static_cast<double>(usable_bytes);
  uint64_t all = 0;
  std::map<std::tuple<Duration, uint32_t, uint32_t>, double> by_start;
  for (const auto& [host, pool] : cast.Pools()) {
    all += ReceivePool::BytesNeeded(pool.count, pool.buffer_bytes);
    if (all <= usable_bytes) continue;
    return Error{Code::kExhausted,
                 fmt::format("the shared receives need at least {:.1f} GiB of memory, and this "
                             "machine can spare {:.1f} "
                             "GiB; lower size or shared_receives",
                             static_cast<double>(all) / kGibibyte, usable / kGibibyte)};
  }
  for (size_t flow = 0; flow < cast.flows().size(); ++flow) {
    const FlowPart& part = cast.flows()[flow];
    if (part.is_hollow) continue;
    const FlowSpec& spec = *part.spec;
    const TriggerWait wait = spec.after.value_or(TriggerWait{.count = 0});
    double& total = by_start[{spec.start, wait.trigger, wait.count}];
    const uint64_t bytes =
        FlowChecker::BytesNeeded(*part.content, spec.depth, spec.ops, spec.overlap);
    all += bytes;
    total += static_cast<double>(bytes);
    if (total <= usable) continue;
    return Error{
        Code::kExhausted,
        fmt::format("the buffers of the workload, up to flow {} (size {}, depth {}), need at least "
                    "{:.1f} GiB of memory, and this machine can spare {:.1f} GiB; every posted "
                    "message is held at both ends, so lower size or depth, or set payload: none",
                    flow, std::ranges::max(spec.sizes), spec.depth, total / kGibibyte,
                    usable / kGibibyte)};
  }
  const bool solid = all <= (by_start.size() == 1 ? kMostSolidTogether : kMostSolidApart);
  return PoisonedMemory::Create(
      all, solid ? PoisonedMemory::Backing::kSolid : PoisonedMemory::Backing::kSparse);
}

Status CheckMemoryInUse() {
  double mapped = 0;
  double resident = 0;
  double shared = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> shared;
  const double bytes = (resident - shared) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (bytes <= static_cast<double>(UsableBytes())) return {};
  return Error{
      Code::kExhausted,
      fmt::format("the run has grown to {:.1f} GiB of memory, which is all that this machine "
                  "can spare; use fewer or smaller flows, a lower load, or fewer paths",
                  bytes / kGibibyte)};
}

}  // namespace mprud::sim
