#include "tools/bench/cold_copy.h"

#include <chrono>
#include <cstddef>
#include <cstring>
#include <vector>

#include "backends/memory/network.h"

namespace mprud::bench {

double TimeColdCopy() {
  // Each buffer is larger than the caches, so the start of the first has long left them.
  constexpr size_t kBlocks = 65536;
  const std::vector<std::byte> from(kBlocks * memory::kMtu, std::byte{1});
  std::vector<std::byte> to(from.size());
  // The compiler can neither drop nor merge calls through this.
  void* (*volatile copy)(void*, const void*, size_t) = std::memcpy;

  const auto start = std::chrono::steady_clock::now();
  for (size_t at = 0; at < from.size(); at += memory::kMtu) copy(&to[at], &from[at], memory::kMtu);
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  return time.count() / kBlocks;
}

}  // namespace mprud::bench
