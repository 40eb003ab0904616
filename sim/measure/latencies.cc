#include "sim/measure/latencies.h"

#include <algorithm>
#include <bit>

namespace mprud {
namespace {

constexpr int kLeadingBits = 14;

}  // namespace

void Latencies::Add(Duration latency) {
  const auto nanoseconds = static_cast<uint64_t>(latency.count());
  const int dropped = std::max(0, 64 - std::countl_zero(nanoseconds) - kLeadingBits);
  Add(nanoseconds >> dropped << dropped, {.count = 1, .longest = latency});
}

void Latencies::Merge(const Latencies& other) {
  for (const auto& [key, bucket] : other.buckets_) Add(key, bucket);
}

void Latencies::Add(uint64_t key, const Bucket& more) {
  Bucket& bucket = buckets_[key];
  bucket.count += more.count;
  bucket.longest = std::max(bucket.longest, more.longest);
  count_ += more.count;
}

std::optional<Duration> Latencies::Permille(uint32_t permille) const {
  const uint64_t rank = (count_ * permille + 999) / 1000;
  uint64_t seen = 0;
  for (const auto& [key, bucket] : buckets_) {
    seen += bucket.count;
    if (seen >= rank) return bucket.longest;
  }
  return std::nullopt;
}

}  // namespace mprud
