// The words that scenario files use for each choice, and the keys that each kind of fault takes.
// The reader and the writer both go by these tables, which stand in the order of their enums.

#ifndef MPRUD_SIM_SCENARIO_NAMES_H_
#define MPRUD_SIM_SCENARIO_NAMES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/text/placement_names.h"
#include "sim/scenario/bounds.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

inline constexpr auto kFabricKindNames = std::to_array<std::string_view>(
    {"leaf-spine", "fat-tree", "file", "rails", "torus", "hypercube", "hyperx", "dragonfly+"});
inline constexpr auto kTransportKindNames =
    std::to_array<std::string_view>({"mprud", "rc", "rc-multi", "rc-modern"});
inline constexpr auto kEntropyNames =
    std::to_array<std::string_view>({"label", "queue-pair", "none"});
inline constexpr auto kMemoryNames = std::to_array<std::string_view>({"host", "gpu", "staged"});
inline constexpr auto kCollectiveNames = std::to_array<std::string_view>(
    {"all-reduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast"});
inline constexpr auto kAlgorithmNames =
    std::to_array<std::string_view>({"ring", "tree", "halving-doubling", "switch"});
// SimAI's, for CollectiveKind and Parallelism. A name without a suffix means the pass's own group.
inline constexpr auto kSimAiCollectiveNames =
    std::to_array<std::string_view>({"allreduce", "allgather", "reducescatter", "alltoall"});
inline constexpr auto kSimAiSuffixes = std::to_array<std::string_view>({"", "", "_ep", "_dp_ep"});
inline constexpr auto kPatternNames =
    std::to_array<std::string_view>({"permutation", "all-to-all", "ring", "incast"});
inline constexpr auto kOpNames = std::to_array<std::string_view>(
    {"send", "write", "write-imm", "read", "fetch-add", "compare-swap"});
inline constexpr auto kDeniedNames = std::to_array<std::string_view>({"write", "read"});
inline constexpr auto kRoutingNames =
    std::to_array<std::string_view>({"pinned", "ecmp", "spray", "adaptive"});
inline constexpr auto kFaultKindNames = std::to_array<std::string_view>(
    {"down", "flap", "loss", "duplicate", "corrupt", "reorder", "drop", "delay", "rate", "pause",
     "restart", "refuse", "break", "mtu", "mangle"});

constexpr std::string_view NameOf(FabricKind kind) {
  return kFabricKindNames.at(static_cast<size_t>(kind));
}
constexpr std::string_view NameOf(TransportKind kind) {
  return kTransportKindNames.at(static_cast<size_t>(kind));
}
constexpr std::string_view NameOf(Entropy entropy) {
  return kEntropyNames.at(static_cast<size_t>(entropy));
}
constexpr std::string_view NameOf(MemoryKind kind) {
  return kMemoryNames.at(static_cast<size_t>(kind));
}
constexpr std::string_view NameOf(CollectiveKind kind) {
  return kCollectiveNames.at(static_cast<size_t>(kind));
}
constexpr std::string_view NameOf(Algorithm algorithm) {
  return kAlgorithmNames.at(static_cast<size_t>(algorithm));
}
constexpr std::string_view NameOf(Op op) { return kOpNames.at(static_cast<size_t>(op)); }
constexpr std::string_view NameOf(Routing routing) {
  return kRoutingNames.at(static_cast<size_t>(routing));
}
constexpr std::string_view NameOf(FaultKind kind) {
  return kFaultKindNames.at(static_cast<size_t>(kind));
}

// The keys of `transport` that size an endpoint's pools and queues.
struct PoolKey {
  std::string_view name;
  std::optional<uint32_t> TransportSpec::*size;
  uint32_t least;
  uint32_t most;
};

inline constexpr auto kPoolKeys = std::to_array<PoolKey>({
    {"lanes", &TransportSpec::lanes, 0, 1024},
    {"lane_depth", &TransportSpec::lane_depth, 1, 32'768},
    {"slots", &TransportSpec::slots, 1, 1 << 20},
    {"shared_depth", &TransportSpec::shared_depth, 2, 8192},
    {"send_depth", &TransportSpec::send_depth, 4, 4096},
    {"buffers", &TransportSpec::buffers, 0, 65'536},
    {"served", &TransportSpec::served, 1, 65'536},
    {"transmissions", &TransportSpec::transmissions, 1, 1 << 20},
});

// Whether the fabric's key of that name says something of the shape of this kind.
constexpr bool Shapes(std::string_view key, FabricKind kind) {
  using enum FabricKind;
  const bool is_direct = kind == kTorus || kind == kHypercube || kind == kHyperX;
  const bool has_leaves = kind == kLeafSpine || kind == kDragonflyPlus;
  return (key == "leaves" && has_leaves) || (key == "spines" && (has_leaves || kind == kRails)) ||
         (key == "hosts_per_leaf" && (has_leaves || is_direct)) ||
         (key == "k" && kind == kFatTree) || (key == "file" && kind == kFile) ||
         (key == "dimensions" && is_direct) ||
         ((key == "servers" || key == "rails") && kind == kRails) ||
         (key == "groups" && kind == kDragonflyPlus);
}

// The keys of `fabric` that count parts of its shape.
struct ShapeKey {
  std::string_view name;
  uint32_t FabricSpec::*count;
  uint32_t least;
  uint32_t most;
};

inline constexpr auto kShapeCounts = std::to_array<ShapeKey>({
    {"leaves", &FabricSpec::leaves, 1, 256},
    {"servers", &FabricSpec::servers, 1, 2048},
    {"rails", &FabricSpec::rails, 1, 256},
    {"groups", &FabricSpec::groups, 1, 256},
    {"spines", &FabricSpec::spines, 0, 256},
    {"hosts_per_leaf", &FabricSpec::hosts_per_leaf, 1, kMaxScenarioHosts},
});

constexpr bool HitsNics(FaultKind kind) {
  return kind == FaultKind::kRefuse || kind == FaultKind::kBreak;
}

// Whether the fault hits a host's process or NIC rather than links.
constexpr bool HitsHosts(FaultKind kind) {
  return kind == FaultKind::kPause || kind == FaultKind::kRestart || HitsNics(kind);
}

// The keys that a kind of fault needs, beside its target and its times. It takes no others.
struct FaultKeys {
  bool period = false;
  bool probability = false;
  bool delay = false;
  bool rate = false;
  bool packets = false;
  bool mtu = false;
};

constexpr FaultKeys KeysOf(FaultKind kind) {
  switch (kind) {
    case FaultKind::kFlap:
      return {.period = true};
    case FaultKind::kLoss:
    case FaultKind::kDuplicate:
    case FaultKind::kCorrupt:
    case FaultKind::kMangle:
    case FaultKind::kRefuse:
    case FaultKind::kBreak:
      return {.probability = true};
    case FaultKind::kReorder:
      return {.probability = true, .delay = true};
    case FaultKind::kDrop:
      return {.packets = true};
    case FaultKind::kDelay:
      return {.delay = true};
    case FaultKind::kRate:
      return {.rate = true};
    case FaultKind::kMtu:
      return {.mtu = true};
    case FaultKind::kDown:
    case FaultKind::kPause:
    case FaultKind::kRestart:
      break;
  }
  return {};
}

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_NAMES_H_
