// One reader for each file format of other simulators. After a failure, which the file records,
// the result means nothing and must not be used.

#ifndef MPRUD_SIM_SCENARIO_FORMATS_H_
#define MPRUD_SIM_SCENARIO_FORMATS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sim/scenario/data_file.h"
#include "sim/scenario/field.h"
#include "sim/scenario/graph.h"
#include "sim/scenario/scenario.h"
#include "sim/scenario/traffic.h"

namespace mprud::sim {

// Flow files call the host hN by the number N.
class HostNumbers {
 public:
  explicit HostNumbers(const Topology& topology);

  void ReadEnds(DataFile& file, std::string_view from, std::string_view to, FlowSpec& flow) const;

 private:
  uint32_t Read(const Field& field) const;

  const Topology& topology_;
  std::unordered_map<std::string, uint32_t> nodes_;  // By name.
};

// htsim's .topo and .cm.
Tree ReadTiers(DataFile& file);
std::vector<FlowSpec> ReadMatrix(DataFile& file, const HostNumbers& hosts);

// Those of HPCC and ConWeave.
Topology ReadGraph(DataFile& file);
std::vector<FlowSpec> ReadFlowRows(DataFile& file, const HostNumbers& hosts);
std::vector<SizePoint> ReadDistribution(DataFile& file);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_FORMATS_H_
