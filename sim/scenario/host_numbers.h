// The number of a host in the topology, from what a file calls it.

#ifndef MPRUD_SIM_SCENARIO_HOST_NUMBERS_H_
#define MPRUD_SIM_SCENARIO_HOST_NUMBERS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sim/scenario/data_file.h"
#include "sim/scenario/field.h"
#include "sim/scenario/graph.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

class HostNumbers {
 public:
  explicit HostNumbers(const Topology& topology);

  // As a scenario has it: "h3".
  uint32_t ReadName(const Field& field) const;

  // Those of a list of names or patterns, each once and in the order named.
  std::vector<uint32_t> ReadNames(const Field& field) const;

  const Topology& topology() const { return topology_; }

  // As a flow file has them: "3" for that host.
  void ReadEnds(DataFile& file, std::string_view from, std::string_view to, FlowSpec& flow) const;

 private:
  uint32_t ReadId(const Field& field) const;

  static constexpr uint64_t kMaxComparisons = 1 << 25;  // Of a pattern with a name.

  const Topology& topology_;
  mutable uint64_t comparisons_ = 0;
  std::unordered_map<std::string, uint32_t> nodes_;  // By name.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_HOST_NUMBERS_H_
