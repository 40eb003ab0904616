// One reader for each file format of other simulators. After a failure, which the file records,
// the result means nothing and must not be used.

#ifndef MPRUD_SIM_SCENARIO_FORMATS_H_
#define MPRUD_SIM_SCENARIO_FORMATS_H_

#include <cstdint>
#include <vector>

#include "sim/scenario/data_file.h"
#include "sim/scenario/graph.h"
#include "sim/scenario/host_numbers.h"
#include "sim/scenario/scenario.h"
#include "sim/scenario/traffic.h"

namespace mprud::sim {

// htsim's .topo and .cm.
Tree ReadTiers(DataFile& file);
// Its `failure` rows are added to `faults`.
std::vector<FlowSpec> ReadMatrix(DataFile& file, const HostNumbers& hosts,
                                 std::vector<FaultSpec>& faults);

// Those of HPCC and ConWeave.
Topology ReadGraph(DataFile& file);
std::vector<FlowSpec> ReadFlowRows(DataFile& file, const HostNumbers& hosts);
std::vector<SizePoint> ReadDistribution(DataFile& file);

// SimAI's workloads. The file must be on its first row.
bool IsTraining(const DataFile& file);
// `ranks` is how many hosts there are for it, and becomes how many it uses.
Training ReadTraining(DataFile& file, uint32_t& ranks);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_FORMATS_H_
