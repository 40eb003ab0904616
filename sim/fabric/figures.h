// What the fabric saw from time 0 on. Times are on the scenario clock, and payload means bytes
// that the senders' observers labelled as those of users' messages.

#ifndef MPRUD_SIM_FABRIC_FIGURES_H_
#define MPRUD_SIM_FABRIC_FIGURES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/units.h"

namespace mprud::sim {

inline constexpr size_t kMaxSeriesSteps = 128;
inline constexpr size_t kMaxDownIntervals = 64;
inline constexpr uint32_t kTracedFlows = 8;
inline constexpr size_t kMaxTracedRoutes = 64;  // Of each flow.

struct DownInterval {
  Duration from{};
  std::optional<Duration> until;  // Nothing if the link is still down.

  friend bool operator==(const DownInterval&, const DownInterval&) = default;
};

// One direction of a cable.
struct LinkFigures {
  uint64_t packets = 0;        // That reached the far end.
  uint64_t payload_bytes = 0;  // That reached the far end.
  uint64_t drops = 0;          // Packets lost to a fault, or at a full buffer at either end.
  uint64_t buffer_drops = 0;   // Those at the buffer that feeds the link.
  uint64_t nic_drops = 0;      // Those at the buffer of a stalled NIC.
  uint64_t ecn_marks = 0;
  uint64_t peak_queue_bytes = 0;
  uint64_t pauses = 0;        // Times that PFC stopped it.
  Duration paused{};          // For how long in all.
  uint64_t cache_misses = 0;  // That its packets met in the NIC at either end.

  // `payload_bytes` by step. Empty if there were none, and otherwise `series_steps` long.
  std::vector<uint64_t> payload_series;

  // The first kMaxDownIntervals outages, with those that touch or overlap joined.
  std::vector<DownInterval> down;
  bool down_truncated = false;

  std::optional<Duration> failover;
  std::optional<Duration> reuse;

  friend bool operator==(const LinkFigures&, const LinkFigures&) = default;
};

// What one route through the fabric carried for a flow, whichever of the transport's paths took it.
struct PathSeries {
  uint32_t flow = 0;

  // The links that it takes at its first forks. Nothing for the series that holds all routes beyond
  // the first kMaxTracedRoutes that the flow used.
  std::optional<std::vector<uint32_t>> forks;

  // Payload that the receiving NIC took, by step. It is `series_steps` long.
  std::vector<uint64_t> payload_series;

  friend bool operator==(const PathSeries&, const PathSeries&) = default;
};

struct FabricFigures {
  std::vector<LinkFigures> links;  // Numbered as in the topology.

  // Step i of every series begins at series_start + i * series_step. They span the time from the
  // first payload sent to the last one carried, in at most kMaxSeriesSteps steps.
  Duration series_start{};
  Duration series_step{};
  size_t series_steps = 0;

  std::vector<uint64_t> arrived_series;  // Payload that receiving NICs took, of all flows.
  std::vector<PathSeries> paths;         // Of the first kTracedFlows flows, by flow and then route.

  // Links that PFC has stopped for good: each waits for the next. Empty without a deadlock.
  std::vector<uint32_t> deadlock;

  // The longest time from a link going down to the last payload entering it while down. Zero if
  // no payload did, and nothing if no link went down.
  std::optional<Duration> failover;

  // The longest time from a link's repair to the first payload crossing it. Nothing if none did.
  std::optional<Duration> reuse;

  uint64_t pauses = 0;              // Of all links.
  uint64_t cache_misses = 0;        // Of all NICs.
  uint64_t switch_drops = 0;        // At full buffers.
  uint64_t packets = 0;             // Sent by hosts.
  uint64_t payload_bytes_sent = 0;  // By hosts.
  uint64_t digest = 0;              // Of the time, place, headers and fate of every packet.

  friend bool operator==(const FabricFigures&, const FabricFigures&) = default;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_FIGURES_H_
