#include "sim/run/memory_budget.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "sim/check/buffer_ring.h"

namespace mprud::sim {
namespace {

constexpr double kGibibyte = 1 << 30;

// The rest is left to the endpoints' pools, the fabric and other programs.
constexpr double kUsableShare = 0.85;

double UsableBytes() {
  double bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const char* container_limit :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double limit = 0; std::ifstream(container_limit) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes * kUsableShare;
}

}  // namespace

Status CheckMemoryBudget(std::span<const FlowSpec> workload, std::span<Content* const> contents) {
  const double usable = UsableBytes();
  double total = 0;
  for (size_t flow = 0; flow < workload.size(); ++flow) {
    for (const Role role : {Role::kSend, Role::kReceive}) {
      total +=
          static_cast<double>(BufferRing::BytesNeeded(*contents[flow], workload[flow].depth, role));
    }
    if (total <= usable) continue;
    return Error{
        Code::kExhausted,
        fmt::format("the buffers of the workload, up to flow {} (size {}, depth {}), need at least "
                    "{:.1f} GiB of memory, and this machine can spare {:.1f} GiB; every posted "
                    "message is held at both ends, so lower size or depth",
                    flow, std::ranges::max(workload[flow].sizes), workload[flow].depth,
                    total / kGibibyte, usable / kGibibyte)};
  }
  return {};
}

}  // namespace mprud::sim
