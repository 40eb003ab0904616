// A scenario as plain, checked data: what a file says, with every default filled in, the
// files that it names read, and its workload expanded into single flows.

#ifndef MPRUD_SIM_SCENARIO_SCENARIO_H_
#define MPRUD_SIM_SCENARIO_SCENARIO_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/units.h"
#include "core/placement/placement.h"
#include "sim/scenario/graph.h"
#include "sim/scenario/job.h"
#include "sim/scenario/ops.h"
#include "sim/scenario/terms.h"

namespace mprud::sim {

enum class Routing : uint8_t { kPinned, kEcmp, kSpray, kAdaptive };

enum class FabricKind : uint8_t {
  kLeafSpine,
  kFatTree,
  kFile,
  kRails,
  kTorus,
  kHypercube,
  kHyperX,
  kDragonflyPlus
};
enum class TransportKind : uint8_t { kMprud, kRc, kRcMulti, kRcModern };

// What varies the UDP source port of a NIC's packets.
enum class Entropy : uint8_t { kLabel, kQueuePair, kNone };

// Where the users' buffers lie: with the host, in a GPU that the NIC reaches, or in one that it
// does not.
enum class MemoryKind : uint8_t { kHost, kGpu, kStaged };

// What the transport's work costs each host.
struct HostsSpec {
  static constexpr HostsSpec Typical() {
    return {std::chrono::nanoseconds(50), Rate::Gbps(80), std::chrono::microseconds(100)};
  }
  bool is_free() const {
    return per_datagram == Duration::zero() && !copy_rate && !control_call &&
           memory == MemoryKind::kHost;
  }

  Duration per_datagram{};
  std::optional<Rate> copy_rate;         // Without it, copies take no time.
  std::optional<Duration> control_call;  // Without it, each kind of call takes its own time.
  uint32_t cores = 1;
  Entropy entropy = Entropy::kLabel;
  MemoryKind memory = MemoryKind::kHost;
  Duration gpu_delay = std::chrono::microseconds(8);

  friend bool operator==(const HostsSpec&, const HostsSpec&) = default;
};

// A model: a NIC holds the state of so many queue pairs, and using any other costs it time.
struct QueuePairCache {
  uint32_t entries = 0;
  Duration miss = std::chrono::microseconds(1);

  friend bool operator==(const QueuePairCache&, const QueuePairCache&) = default;
};

// What a topology file describes: tiers (htsim), or any graph (HPCC and ConWeave).
using FabricFile = std::variant<std::monostate, Tree, Topology>;

struct FabricSpec {
  // The shape. Each field has a meaning only for some kinds, so go by BuildTopology.
  FabricKind kind = FabricKind::kLeafSpine;
  uint32_t leaves = 2;
  uint32_t spines = 4;
  uint32_t hosts_per_leaf = 1;
  uint32_t k = 4;
  uint32_t servers = 2;
  uint32_t rails = 8;
  uint32_t groups = 3;
  std::vector<uint32_t> dimensions;  // Switches along each. Those of a hypercube are all 2.
  FabricFile file;
  uint32_t planes = 1;
  Rate host_rate = Rate::Gbps(40);
  Rate link_rate = Rate::Gbps(40);
  Rate inside_rate = Rate::Gbps(3600);
  Duration link_delay = std::chrono::microseconds(1);

  uint64_t buffer_bytes = 1 << 20;
  uint64_t ecn_min_bytes = 40'000;
  uint64_t ecn_max_bytes = 160'000;
  bool pfc = false;
  uint32_t mtu = 4096;
  Routing routing = Routing::kEcmp;
  std::optional<Duration> reroute;  // How long switches go on using a link that is down.
  uint32_t scatter_entries = 2;     // Of a receive on the hosts' NICs: 1 or 2.
  std::optional<QueuePairCache> queue_pair_cache;

  friend bool operator==(const FabricSpec&, const FabricSpec&) = default;
};

struct TransportSpec {
  TransportKind kind = TransportKind::kMprud;
  uint32_t paths = 4;
  Placement placement = Placement::kAuto;
  Duration peer_timeout = std::chrono::seconds(5);

  // As in EndpointConfig, whose defaults hold for those left out.
  std::optional<uint32_t> lanes;
  std::optional<uint32_t> lane_depth;
  std::optional<uint32_t> slots;
  std::optional<uint32_t> shared_depth;
  std::optional<uint32_t> send_depth;
  std::optional<uint32_t> buffers;
  std::optional<uint32_t> served;
  std::optional<uint32_t> transmissions;
  std::optional<uint32_t> first_sequence;
  std::optional<Duration> idle_after;
  std::optional<bool> answers_first;

  bool has_key = false;  // All hosts have the same, and seal their datagrams.

  std::string controller;  // One of sim/controllers, or empty for the core's own.

  friend bool operator==(const TransportSpec&, const TransportSpec&) = default;
};

// A trigger is a counter that flows raise as they end. This waits until it has reached `count`.
struct TriggerWait {
  uint32_t trigger = 0;
  uint32_t count = 1;

  friend bool operator==(const TriggerWait&, const TriggerWait&) = default;
};

struct FlowSpec {
  uint32_t from = 0;  // Host numbers.
  uint32_t to = 0;
  std::vector<uint64_t> sizes;  // Used in turn; at least one.
  uint64_t count = 1;
  uint32_t depth = 1;
  Duration start{};
  std::optional<Duration> receive_delay;  // Without it, receives are posted ahead.
  Ops ops;
  bool overlap =
      false;  // Its one-sided operations use the one region that `to` has for such flows.
  uint8_t priority = 0;
  // If not zero, it takes its receives from a pool of `to` with at least so many.
  uint32_t shared_receives = 0;
  Terms terms;

  // Triggers are numbered from 0 as the workload first names them, and every wait can be met. A
  // flow that fails raises its triggers as it ends, so that the others still run.
  std::optional<TriggerWait> after;           // In place of `start`.
  std::optional<uint32_t> send_done_trigger;  // Raised when its last send completes.
  std::optional<uint32_t> recv_done_trigger;  // Raised when its last message is delivered.

  friend bool operator==(const FlowSpec&, const FlowSpec&) = default;
};

enum class FaultKind : uint8_t {
  kDown,
  kFlap,
  kLoss,
  kDuplicate,
  kCorrupt,
  kReorder,
  kDrop,
  kDelay,
  kRate,
  kPause,
  kRestart,
  kRefuse,
  kBreak,
  kMtu,
  kMangle,
};

struct FaultSpec {
  FaultKind kind = FaultKind::kDown;

  // Exactly one is set. Lower case, and may hold `*`; topology.h resolves them.
  std::string link;
  std::string node;

  bool one_way = false;
  Duration at{};
  std::optional<Duration> until;

  // Each has a meaning only for the kinds that take it.
  Duration period{};
  double duty = 0.5;                // The share of a period for which the link is down.
  std::optional<Duration> reroute;  // In place of the fabric's.
  double probability = 0;
  Duration delay{};
  Rate rate;
  std::vector<uint64_t> packets;
  uint32_t mtu = 0;

  friend bool operator==(const FaultSpec&, const FaultSpec&) = default;
};

// A bare value in the file sets both bounds. With neither, the metric must be null.
struct Expectation {
  std::string metric;
  std::optional<double> min;
  std::optional<double> max;

  friend bool operator==(const Expectation&, const Expectation&) = default;
};

struct Scenario {
  std::string name;
  uint64_t seed = 1;
  Duration limit = std::chrono::seconds(10);
  bool has_payload = true;
  HostsSpec hosts;
  FabricSpec fabric;
  TransportSpec transport;
  std::vector<FlowSpec> workload;
  std::vector<JobSpec> jobs;  // The rest of the workload.
  std::vector<FaultSpec> faults;
  std::vector<Expectation> expect;
  std::vector<std::string> warnings;  // For the user, each "FILE:LINE: cause".

  friend bool operator==(const Scenario&, const Scenario&) = default;
};

// Gives a baseline the fabric that it is made for: a lossless one, and for go-back-N one that keeps
// its packets in order.
inline void GiveOwnGround(Scenario& scenario) {
  const TransportKind kind = scenario.transport.kind;
  if (kind == TransportKind::kMprud) return;
  scenario.fabric.pfc = true;
  if (kind != TransportKind::kRcModern && scenario.fabric.routing != Routing::kPinned) {
    scenario.fabric.routing = Routing::kEcmp;
  }
}

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_SCENARIO_H_
