// Percentiles of many durations in bounded memory. Every answer is a duration that was really
// added, never below the true percentile and at most 0.02% above it.

#ifndef MPRUD_SIM_MEASURE_LATENCIES_H_
#define MPRUD_SIM_MEASURE_LATENCIES_H_

#include <cstdint>
#include <map>
#include <optional>

#include "core/base/units.h"

namespace mprud {

class Latencies {
 public:
  void Add(Duration latency);
  void Merge(const Latencies& other);

  // By nearest rank, so 100 gives the longest. Nothing if none was added.
  std::optional<Duration> Percentile(uint32_t percent) const { return Permille(percent * 10); }
  std::optional<Duration> Permille(uint32_t permille) const;

 private:
  struct Bucket {
    uint64_t count = 0;
    Duration longest{};
  };

  void Add(uint64_t key, const Bucket& more);

  std::map<uint64_t, Bucket> buckets_;  // By the leading bits of the duration.
  uint64_t count_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_SIM_MEASURE_LATENCIES_H_
