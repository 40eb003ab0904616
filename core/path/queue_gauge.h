// How long a path's datagrams wait in queues on their way out: their one-way delay above the
// least ever seen. The two clocks need not agree, since their offset cancels.
//
// A round's reading is its least sample, which is the standing queue and ignores bursts. Short
// datagrams cross store-and-forward switches sooner, so they are measured apart, less finely.

#ifndef MPRUD_CORE_PATH_QUEUE_GAUGE_H_
#define MPRUD_CORE_PATH_QUEUE_GAUGE_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "core/base/units.h"

namespace mprud {

class QueueGauge {
 public:
  // `delay` is in nanoseconds, modulo 2^32.
  void Add(uint32_t delay, bool is_full_size) { (is_full_size ? full_ : short_).Add(delay); }

  // Ends the round. Short datagrams count only if there were no others, and only above `slack`.
  std::optional<Duration> Read(Duration slack) {
    const Duration full = std::exchange(full_.least_queue, kNone);
    const Duration others = std::exchange(short_.least_queue, kNone);
    if (full != kNone) return full;
    if (others != kNone) return std::max(Duration{}, others - slack);
    return std::nullopt;
  }

  // Probes are the first to cross a path, before the connection has loaded it.
  void AddProbe(uint32_t delay) { probes_.Add(delay); }

  // How much of the least delay of full datagrams may be a queue that was there all along.
  Duration doubt() const {
    if (!full_.base || !probes_.base) return {};
    return Duration(static_cast<int32_t>(*full_.base - *probes_.base));
  }

  // That much of the delay has turned out to be distance.
  void Lengthen(Duration extra) {
    for (Scale* scale : {&full_, &short_, &probes_}) {
      if (scale->base) *scale->base += static_cast<uint32_t>(extra.count());
    }
  }

 private:
  static constexpr Duration kNone = Duration::max();

  struct Scale {
    void Add(uint32_t delay) {
      if (!base || static_cast<int32_t>(delay - *base) < 0) base = delay;
      least_queue = std::min(least_queue, Duration(delay - *base));
    }

    std::optional<uint32_t> base;
    Duration least_queue = kNone;
  };

  Scale full_;
  Scale short_;
  Scale probes_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_QUEUE_GAUGE_H_
