// Collectives as plain data: what a `collective` entry or a training workload asks of its ranks.

#ifndef MPRUD_SIM_SCENARIO_JOB_H_
#define MPRUD_SIM_SCENARIO_JOB_H_

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "core/base/units.h"

namespace mprud::sim {

// Sizes are whole elements, as with the floats of nccl-tests.
inline constexpr uint64_t kElementBytes = 4;

// Bounds on how a tree or a chain cuts its data, unless the job's own slice is smaller.
inline constexpr uint64_t kMostPipelinedSlices = 8192;
inline constexpr uint64_t kLeastPipelinedBytes = 4096;

enum class CollectiveKind : uint8_t {
  kAllReduce,
  kAllGather,
  kReduceScatter,
  kAllToAll,
  kBroadcast
};
enum class Algorithm : uint8_t { kRing, kTree, kHalvingDoubling, kSwitch };

struct Collective {
  CollectiveKind kind = CollectiveKind::kAllReduce;
  uint64_t bytes = 1 << 20;                // The larger of a rank's two buffers.
  Algorithm algorithm = Algorithm::kRing;  // Of an all-reduce.

  friend auto operator<=>(const Collective&, const Collective&) = default;
};

// The ranks that work together in training.
enum class Parallelism : uint8_t { kTensor, kData, kExpert, kExpertData };

// One of a layer's three passes.
struct Pass {
  Duration compute{};
  std::optional<Collective> collective;
  Parallelism group = Parallelism::kTensor;

  friend bool operator==(const Pass&, const Pass&) = default;
};

struct ModelLayer {
  Pass forward;
  Pass input_gradient;
  Pass weight_gradient;
  Duration update{};  // After each of its collectives.

  friend bool operator==(const ModelLayer&, const ModelLayer&) = default;
};

// One step of training, as a workload file of SimAI has it.
struct Training {
  uint32_t tensor_ranks = 1;
  uint32_t expert_ranks = 1;
  std::vector<ModelLayer> layers;

  friend bool operator==(const Training&, const Training&) = default;
};

struct JobSpec {
  std::variant<Collective, Training> work;
  std::vector<uint32_t> hosts;  // By rank; at least two.
  bool is_near = true;          // Rings may reorder the ranks of one server.
  uint64_t count = 1;
  uint64_t slice_bytes = 512 << 10;
  Duration start{};
  uint8_t priority = 0;

  friend bool operator==(const JobSpec&, const JobSpec&) = default;
};

// Groups of `size` ranks that lie `stride` apart. Every rank is in one.
struct Grouping {
  uint32_t GroupOf(uint32_t rank) const { return rank / (stride * size) * stride + rank % stride; }

  uint32_t stride = 1;
  uint32_t size = 1;

  friend auto operator<=>(const Grouping&, const Grouping&) = default;
};

// What every rank does in turn: it computes, and then joins a collective of its group.
struct Step {
  Duration compute{};
  std::optional<Collective> collective;
  Grouping grouping;
  bool blocks = true;  // Otherwise the rank waits for it only after the last step.
  Duration update{};
};

// One of the job's `count` repeats. No step has a collective for a group of one.
std::vector<Step> StepsOf(const JobSpec& job);

// The collective's size in whole elements, and where each rank has a share, in equal shares.
uint64_t BytesOf(const Collective& collective, uint32_t ranks);

// What nccl-tests divides by the time to get the bus bandwidth.
double BusBytesOf(const Collective& collective, uint32_t ranks);

// Upper bounds for one repeat.
struct JobSize {
  double connections = 0;
  double messages = 0;
};
// `rings` is the most ranks that a server has.
JobSize SizeOf(const JobSpec& job, uint32_t rings);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_JOB_H_
