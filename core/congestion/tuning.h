// The figures that the window and the paths' weights both steer by. All scale with the datagram
// size and the round trip.

#ifndef MPRUD_CORE_CONGESTION_TUNING_H_
#define MPRUD_CORE_CONGESTION_TUNING_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "core/base/units.h"

namespace mprud {

// With more, a path has only a few datagrams in flight.
inline constexpr uint32_t kManyPaths = 8;

// Connections of one endpoint that send at once. Two may well be a request and an answer; with
// more, much of what each has in flight waits in their own port.
inline constexpr uint32_t kFewSenders = 2;

// What a connection keeps queued at its bottleneck, beyond the tolerance.
inline constexpr double kQuotaDatagrams = 4;

// Half of an error is corrected in a round trip, because the effect shows only in the next but one.
inline constexpr double kGain = 0.5;

// With no queue at all, as a part of the window in a round trip, before the gain.
inline constexpr double kGrowth = 0.25;

// A difference in queues that means nothing: a quarter of the round trip.
inline Duration Tolerance(Duration least_round_trip) {
  return std::min<Duration>(least_round_trip / 4, std::chrono::microseconds(25));
}

// What is kept queued for a device made of software, at a rate in bytes a nanosecond. A slow one
// shows its own work as delay, and with only a few datagrams would stop and wait for each report.
inline double Batch(double batch_bytes, double datagram_bytes, double rate) {
  constexpr double kLeastDatagrams = 32;
  const double usual = rate * Nanoseconds(std::chrono::milliseconds(2));
  return std::min(batch_bytes, std::max(usual, kLeastDatagrams * datagram_bytes));
}

}  // namespace mprud

#endif  // MPRUD_CORE_CONGESTION_TUNING_H_
