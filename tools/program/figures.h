// What one side has measured of a stretch of work. The sides exchange their figures, and the sum
// is the same on both.

#ifndef MPRUD_TOOLS_PROGRAM_FIGURES_H_
#define MPRUD_TOOLS_PROGRAM_FIGURES_H_

#include <algorithm>
#include <cstdint>

#include "core/base/limits.h"
#include "core/base/units.h"

namespace mprud::tool {

// In microseconds: half of a ping-pong, or the whole of a read or an atomic.
struct LatencyFigures {
  uint64_t samples = 0;
  double min = 0;
  double max = 0;
  double mean = 0;
  double deviation = 0;
  double p50 = 0;
  double p99 = 0;
  double p999 = 0;
};

struct Figures {
  // As the sender.
  uint64_t messages_posted = 0;
  uint64_t messages_confirmed = 0;
  uint64_t bytes_confirmed = 0;
  uint64_t bytes_sent = 0;  // With repairs.
  Duration duration{};      // First post to last delivery.
  double peak_bytes_per_second = 0;
  LimitTimes limited;  // Of both sides together, that of the one that sent more.

  // As the receiver.
  uint64_t messages_received = 0;
  uint64_t bytes_received = 0;
  uint64_t bytes_in_place = 0;
  uint64_t bytes_wrong = 0;
  Duration longest_gap{};  // Between one message and the next.

  LatencyFigures latency;

  // The two accounts differ only after a failure, when a side has no more than its own.
  uint64_t messages_delivered() const { return std::max(messages_confirmed, messages_received); }
  uint64_t bytes_delivered() const { return std::max(bytes_confirmed, bytes_received); }

  double PerSecond(uint64_t count) const {
    return duration > Duration::zero() ? static_cast<double>(count) * 1e9 / Nanoseconds(duration)
                                       : 0;
  }
  double goodput_gbps() const { return PerSecond(bytes_delivered()) * 8 / 1e9; }
};

// The figures of two sides over the same time.
Figures Beside(const Figures& one, const Figures& other);

// The figures of one stretch and the next. Latencies stay those of the first.
Figures InTurn(const Figures& first, const Figures& next);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_FIGURES_H_
