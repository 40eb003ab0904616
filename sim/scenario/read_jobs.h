// The entries of a workload that run collectives.

#ifndef MPRUD_SIM_SCENARIO_READ_JOBS_H_
#define MPRUD_SIM_SCENARIO_READ_JOBS_H_

#include <cstdint>
#include <vector>

#include "core/base/random.h"
#include "sim/scenario/data_file.h"
#include "sim/scenario/field.h"
#include "sim/scenario/host_numbers.h"
#include "sim/scenario/job.h"

namespace mprud::sim {

class JobReader {
 public:
  explicit JobReader(const HostNumbers& hosts);

  // For an entry with the key `collective`, and for one whose `file` is a training workload.
  JobSpec ReadCollective(const Field& entry, Random& random);
  JobSpec ReadTrainingFile(const Field& entry, DataFile& file, Random& random);

  // At most so many, of the jobs read so far.
  double connections() const { return size_.connections; }

 private:
  void ReadCommon(const Field& entry, Random& random, JobSpec& job);

  const HostNumbers& hosts_;
  uint32_t largest_server_ = 1;
  JobSize size_;
  uint64_t ranks_ = 0;
};

// Those of the entry's key `hosts`, or all.
std::vector<uint32_t> ReadMembers(const Field& entry, const HostNumbers& hosts);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_READ_JOBS_H_
