// Everything that a scenario's workload needs before a run begins: its flows, with the connections
// of its jobs among them, and what each host's endpoint must have room for.

#ifndef MPRUD_SIM_RUN_CAST_H_
#define MPRUD_SIM_RUN_CAST_H_

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "core/transport/config.h"
#include "sim/measure/content.h"
#include "sim/run/job.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

struct FlowPart {
  const FlowSpec* spec;
  Content* content;
  HostCommunicator::Route* route = nullptr;  // For the connection of a job.
  bool is_hollow = false;
  bool is_inside = false;  // It uses the links inside a server.
};

class Cast {
 public:
  // `first_flow` may be null. All arguments must outlive it.
  Cast(const Scenario& scenario, Content* first_flow, const Job::Setting& setting);

  std::span<const FlowPart> flows() const { return flows_; }
  std::deque<Job>& jobs() { return jobs_; }

  // By host, for those that take part.
  std::map<uint32_t, EndpointConfig> ConfigureEndpoints() const;

  // By host, for those that have shared receives.
  struct Pool {
    uint32_t count = 0;
    uint64_t buffer_bytes = 0;
  };
  std::map<uint32_t, Pool> Pools() const;

 private:
  const Scenario& scenario_;
  std::deque<Pattern> patterns_;
  std::deque<Job> jobs_;
  std::deque<FlowSpec> specs_;  // Of the jobs' connections.
  std::vector<FlowPart> flows_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_CAST_H_
