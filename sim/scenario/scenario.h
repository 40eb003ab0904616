// A scenario as plain, checked data: what a file says, with every default filled in.

#ifndef MPRUD_SIM_SCENARIO_SCENARIO_H_
#define MPRUD_SIM_SCENARIO_SCENARIO_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/units.h"
#include "core/placement/placement.h"

namespace mprud::sim {

enum class Routing : uint8_t { kPinned, kEcmp, kSpray };

struct FabricSpec {
  uint32_t leaves = 2;
  uint32_t spines = 4;
  uint32_t hosts_per_leaf = 1;
  Rate host_rate = Rate::Gbps(40);
  Rate link_rate = Rate::Gbps(40);
  Duration link_delay = std::chrono::microseconds(1);
  uint64_t buffer_bytes = 1 << 20;
  uint64_t ecn_min_bytes = 40'000;
  uint64_t ecn_max_bytes = 160'000;
  uint32_t mtu = 4096;
  Routing routing = Routing::kEcmp;
  uint32_t scatter_entries = 2;  // Of a receive on the hosts' NICs: 1 or 2.

  friend bool operator==(const FabricSpec&, const FabricSpec&) = default;
};

struct TransportSpec {
  uint32_t paths = 4;
  Placement placement = Placement::kAuto;
  Duration peer_timeout = std::chrono::seconds(5);

  // As in EndpointConfig, whose defaults hold for those left out.
  std::optional<uint32_t> lanes;
  std::optional<uint32_t> buffers;
  std::optional<uint32_t> first_sequence;

  friend bool operator==(const TransportSpec&, const TransportSpec&) = default;
};

struct FlowSpec {
  uint32_t from = 0;  // Host numbers.
  uint32_t to = 0;
  std::vector<uint64_t> sizes;  // Used in turn; at least one.
  uint64_t count = 1;
  uint32_t depth = 1;
  Duration start{};
  std::optional<Duration> receive_delay;  // Without it, receives are posted ahead.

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
  double probability = 0;
  Duration delay{};
  Rate rate;
  std::vector<uint64_t> packets;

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
  FabricSpec fabric;
  TransportSpec transport;
  std::vector<FlowSpec> workload;
  std::vector<FaultSpec> faults;
  std::vector<Expectation> expect;

  friend bool operator==(const Scenario&, const Scenario&) = default;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_SCENARIO_H_
