// What the transport says about itself. Counts only ever grow; gauges are marked.

#ifndef MPRUD_CORE_BASE_COUNTERS_H_
#define MPRUD_CORE_BASE_COUNTERS_H_

#include <cstdint>

#include "core/base/limits.h"
#include "core/base/rare_paths.h"
#include "core/base/units.h"

namespace mprud {

// The outgoing direction of one path, since its connection was last idle or began again.
struct PathCounters {
  uint64_t datagrams_sent = 0;  // Segments, chunks and fillers.
  uint64_t bytes_sent = 0;      // Of users' messages.
  uint64_t datagrams_lost = 0;
  uint64_t probes_sent = 0;
  uint64_t ecn_marks = 0;  // Among the datagrams that reports name: one each for a path.
  uint64_t relabels = 0;   // New flow labels.
  uint64_t failures = 0;   // Times declared down.
  uint64_t returns = 0;    // Times brought back.

  // Gauges.
  bool up = true;
  Duration round_trip{};
  uint64_t window_bytes = 0;  // Its share of the connection's.
};

struct ConnectionCounters {
  uint64_t messages_sent = 0;  // Sends and one-sided operations that the peer carried out.
  uint64_t bytes_sent = 0;     // Of sends, writes, and answers to the peer's reads.
  uint64_t retransmissions = 0;
  uint64_t fillers_sent = 0;
  uint64_t chunks_split = 0;  // Sent through the shared queue, in two pieces.

  uint64_t messages_received = 0;  // The peer's sends and one-sided operations, likewise.
  uint64_t bytes_received = 0;
  uint64_t chunks_in_place = 0;
  uint64_t chunks_copied = 0;
  uint64_t parked = 0;      // Datagrams that had to wait for their place.
  uint64_t no_room = 0;     // Datagrams dropped because they could not be parked.
  uint64_t duplicates = 0;  // Datagrams that had arrived before.
  uint64_t reports_sent = 0;
  uint64_t lanes_flushed = 0;

  uint64_t malformed = 0;      // Datagrams of this connection that made no sense.
  uint32_t mtu = 0;            // Gauge: the most payload in a datagram that it sends.
  uint32_t round_trip_ns = 0;  // Gauge: of its quickest path. Zero until one has been timed.

  LimitTimes limited;  // Of what it sends, from its first operation to its latest.
};

struct EndpointCounters {
  uint64_t malformed = 0;  // Datagrams that could not be decoded.
  uint64_t stale = 0;      // Datagrams for a connection or lease that is gone.
  uint64_t queue_pair_resets = 0;
  uint64_t lane_key_changes = 0;
  uint64_t busy_ns = 0;  // From each turn that found work until the next, less the caller's rests.

  // Gauges. All return to zero when the last connection has gone.
  uint32_t connections = 0;
  uint32_t idle_connections = 0;  // Of those, the ones that are packed away.
  uint32_t lanes_leased = 0;
  uint32_t slots_posted = 0;
  uint32_t buffers_in_use = 0;
  uint32_t operations_in_use = 0;
  uint32_t transmissions_in_flight = 0;

  bool is_busy = false;  // Its loop has had next to no time to spare lately.

  RarePathCounts rare;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_COUNTERS_H_
