#include "backends/os/locked_memory.h"

#include <linux/capability.h>
#include <sys/resource.h>

#include <cstdint>
#include <fstream>

#include "backends/os/kernel_files.h"

namespace mprud::os {
namespace {

constexpr const char* kStatus = "/proc/self/status";

// A capability counts only in the first user namespace, which maps every user.
bool MayPassLimit() {
  uint64_t inside = 0;
  uint64_t outside = 0;
  uint64_t users = UINT32_MAX;
  std::ifstream("/proc/self/uid_map") >> inside >> outside >> users;
  const uint64_t capabilities = ReadFigure(kStatus, "CapEff:", 16).value_or(0);
  return users == UINT32_MAX && (capabilities >> CAP_IPC_LOCK & 1) != 0;
}

}  // namespace

std::optional<size_t> RaiseMemlockLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return std::nullopt;
  if (const rlimit raised{limit.rlim_max, limit.rlim_max};
      setrlimit(RLIMIT_MEMLOCK, &raised) == 0) {
    limit = raised;
  }
  if (limit.rlim_cur == RLIM_INFINITY || MayPassLimit()) return std::nullopt;
  return limit.rlim_cur;
}

size_t PinnedBytes() { return ReadFigure(kStatus, "VmPin:").value_or(0) * 1024; }

}  // namespace mprud::os
