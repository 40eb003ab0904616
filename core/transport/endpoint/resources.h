// All that the connections of an endpoint share: its queue pairs, its pools and its registered
// memory. Everything is made by Open(), and none of it grows with the number of peers.

#ifndef MPRUD_CORE_TRANSPORT_ENDPOINT_RESOURCES_H_
#define MPRUD_CORE_TRANSPORT_ENDPOINT_RESOURCES_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "core/base/counters.h"
#include "core/base/pool.h"
#include "core/base/random.h"
#include "core/base/result.h"
#include "core/placement/buffer_pool.h"
#include "core/recovery/ledger.h"
#include "core/transport/attention.h"
#include "core/transport/config.h"
#include "core/transport/operation.h"
#include "core/transport/peer.h"
#include "core/transport/queues/lane_pool.h"
#include "core/transport/queues/shared_queue.h"
#include "core/transport/queues/transmitter.h"
#include "core/transport/work.h"
#include "core/verbs/device.h"
#include "core/wire/endpoint_address.h"
#include "core/wire/report.h"

namespace mprud {

constexpr uint32_t FlowLabelFrom(uint64_t bits) {
  return 1 + static_cast<uint32_t>(bits % 0xfffff);
}

// Members are destroyed from the bottom up: queue pairs before what their requests name.
struct Resources {
  static Result<std::unique_ptr<Resources>> Open(verbs::Device& device,
                                                 const EndpointConfig& config);

  Resources(verbs::Device& opened, const EndpointConfig& checked);

  uint32_t DrawFlowLabel() { return FlowLabelFrom(random.Next()); }

  void Note(RarePathCounts::Name name) { counters.rare.Note(name); }

  // One of the caller's becomes its event, and any other goes back to its pool.
  void Finish(Operation* operation) {
    if (operation->role == Operation::Role::kCallers) return events.Push(operation);
    (operation->role >= Operation::Role::kServed ? served : operations).Give(operation);
  }

  verbs::Device& device;
  EndpointConfig config;  // With the placement and depths that the device allows.
  // What the intervals of probes and pings are parts of. A long peer_timeout must not slow down
  // recovery, or the news that a peer has gone.
  Duration cadence;
  Attention attention;
  EndpointAddress address;
  std::vector<bool> port_up;
  Random random;
  EndpointCounters counters;
  uint32_t sending = 0;     // Connections with messages on their way out.
  uint32_t connecting = 0;  // Those whose request has gone out, and has no answer yet.
  uint32_t held_here = 0;   // Incoming streams that wait for a receive, a range or room.
  uint32_t held_there = 0;  // Outgoing streams that do.
  bool has_many_half_open = false;
  Peers peers;
  Pool<Operation> operations;
  Pool<Operation> served;
  Pool<Transmission> transmissions;
  EventQueue events;
  ReceiveQueue shared_receives;
  std::deque<ConnectionId> starved;                  // They wait for a shared receive.
  std::unordered_map<uint64_t, Exposure> exposures;  // By key.
  std::set<uint32_t> notifying;  // Connections where a write may be waiting for a receive.
  Claims claims;
  wire::ReportWriter report;

  std::unique_ptr<std::byte[]> memory;  // NOLINT(*-avoid-c-arrays): untouched until it is used.
  std::unique_ptr<verbs::MemoryRegion> region;
  const std::byte* padding = nullptr;  // An MTU of zeros, in that region.
  std::unique_ptr<BufferPool> buffers;
  std::unique_ptr<verbs::CompletionQueue> receive_completions;
  Transmitter transmitter;
  std::vector<SharedQueue> shared_queues;  // By port.
  LanePool lanes;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_ENDPOINT_RESOURCES_H_
