#include "tools/program/perf_memory.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/program/note.h"

namespace mprud::tool {
namespace {

constexpr uint64_t kSmallestOfAll = 2;
constexpr uint64_t kLargestOfAll = uint64_t{1} << 23;
constexpr size_t kCacheLine = 64;

// About all that a connection keeps open at once. Larger messages still go two at a time, so that
// one is announced while the other crosses, up to a size at which that round trip is as nothing.
constexpr size_t kUsualArea = size_t{64} << 20;
constexpr size_t kLargestPair = size_t{256} << 20;

size_t StrideOf(uint64_t size) {
  return (std::max(size, sizeof(Note)) + kCacheLine - 1) / kCacheLine * kCacheLine;
}

}  // namespace

std::vector<uint64_t> SizesOf(const PerfPlan& plan) {
  if (!plan.all_sizes) return {plan.size};
  std::vector<uint64_t> sizes;
  for (uint64_t size = kSmallestOfAll; size <= kLargestOfAll; size *= 2) sizes.push_back(size);
  return sizes;
}

Result<size_t> AreaFor(uint64_t size, uint64_t depth, size_t available, uint64_t least) {
  const size_t stride = StrideOf(size);
  if (least * stride > available) {
    return Error{Code::kExhausted,
                 fmt::format("a message of {} bytes does not fit the {} bytes that the memlock "
                             "limit and this host's memory leave for it; lower -s, or raise "
                             "`ulimit -l`",
                             size, available / least)};
  }
  const size_t most = std::max(kUsualArea, (2 * stride <= kLargestPair ? 2 : least) * stride);
  return std::min(depth, std::min(most, available) / stride) * stride;
}

BufferRing::BufferRing(std::span<std::byte> area, uint64_t size, uint64_t depth)
    : area_(area), stride_(StrideOf(size)), depth_(std::min(depth, area.size() / stride_)) {}

}  // namespace mprud::tool
