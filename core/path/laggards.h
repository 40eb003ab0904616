// Keeps data off a path for which the others stand idle, on a device made of software.
//
// There a round trip says little: a busy processor adds milliseconds to it, and a thin link looks
// quick to every probe. So a path is judged by the harm itself. If its datagrams trickle in while a
// path that has carried twice as much has long had nothing to do, it rests. A stopped process
// delays all paths alike, and its late datagrams come all at once.

#ifndef MPRUD_CORE_PATH_LAGGARDS_H_
#define MPRUD_CORE_PATH_LAGGARDS_H_

#include <cstdint>
#include <vector>

#include "core/base/index_set.h"
#include "core/base/units.h"

namespace mprud {

class Laggards {
 public:
  Laggards(uint32_t paths, Duration jitter) : paths_(paths), least_wait_(jitter / kJitterPart) {}

  void OnSent(uint32_t path, uint32_t bytes) {
    paths_[path].since_rest += bytes;
    paths_[path].bytes += bytes;
    if (paths_[path].bytes < kBytesRemembered) return;
    for (Path& each : paths_) each.bytes /= 2;
  }

  // Whether a datagram has taken long enough to have held anything up.
  bool MayLag(Time sent, Time now) const { return now - sent > least_wait_; }

  // The latest datagram to arrive over the path left at `sent`. Those that are `idle` have nothing
  // in flight, while it has more. Returns whether it rests from now on.
  bool OnArrival(uint32_t path, Time sent, IndexSet idle, Time now);

  // It has held the others up for so long. Returns whether that begins a rest.
  bool Rest(uint32_t path, Duration waited, Time now);

  IndexSet Resting(Time now) const;

 private:
  static constexpr int kJitterPart = 16;
  static constexpr uint64_t kBytesRemembered = 4 << 20;

  struct Path {
    uint64_t bytes = 0;  // Sent lately.
    uint64_t since_rest = 0;
    Time heard_at = kNever;
    Duration round_trip{};  // The latest.
    Time late_since = kNever;
    Time rests_until = kAtOnce;
    Duration term{};
  };

  std::vector<Path> paths_;
  Duration least_wait_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_LAGGARDS_H_
