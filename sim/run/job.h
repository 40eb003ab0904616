// One `collective` entry or training workload: each rank's way through the job's steps.
//
// Computing takes no events: a rank's own time moves on, and it arrives at its next collective for
// that time. A repeat begins when every rank has ended the one before. As in NCCL, a job does not
// outlive a connection or a process: all that is left of it fails.

#ifndef MPRUD_SIM_RUN_JOB_H_
#define MPRUD_SIM_RUN_JOB_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sim/fabric/fabric.h"
#include "sim/run/communicator.h"
#include "sim/run/host_communicator.h"
#include "sim/run/outcome.h"

namespace mprud::sim {

class Job {
 public:
  // All of it must outlive the job.
  struct Setting {
    Fabric& fabric;
    const Topology& topology;
    const Clock& clock;
    Findings& findings;
    std::function<void()> on_change;
  };

  Job(const JobSpec& spec, uint64_t seed, const Setting& setting);

  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // The caller makes a flow for each, before Start().
  const std::vector<HostCommunicator::Route*>& routes() const { return routes_; }

  void Start(Time origin);
  void OnProcessLost(uint32_t host);

  // Its flows may still have operations open.
  bool is_over() const { return repeats_ == spec_.count || !failure_.empty(); }
  // Of its last whole repeat. With computing at the end, that may be to come.
  Time ended() const { return ended_; }

  JobOutcome Observe(Time origin, std::vector<FlowOutcome>& flows) const;

 private:
  struct Team {
    std::unique_ptr<Communicator> communicator;
    std::vector<uint32_t> ranks;
    std::vector<size_t> steps;  // Those of its collectives.
  };

  struct Rank {
    size_t step = 0;  // The next.
    Time time;
    uint32_t open = 0;  // Collectives that it has arrived at.
    bool is_blocked = false;
    Time last_end = kAtOnce;  // Of those that did not block it.
  };

  void AddTeams(const Grouping& grouping, const std::vector<size_t>& steps, uint64_t seed,
                const Setting& setting);
  void BeginRepeat();
  void Advance(uint32_t rank);
  void OnEnd(size_t team, uint64_t number, Time end);
  void Fail(std::string failure);

  const JobSpec& spec_;
  const Topology& topology_;
  std::vector<Step> steps_;
  std::vector<uint64_t> places_;  // By step: among the collectives of its teams.
  std::map<Grouping, size_t> first_teams_;
  std::vector<Team> teams_;
  std::vector<HostCommunicator::Route*> routes_;

  std::vector<Rank> ranks_;
  size_t busy_ranks_ = 0;
  uint64_t repeats_ = 0;
  Time started_;
  Time ended_;
  Time latest_;  // At which a rank has ended this repeat.
  std::string failure_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_JOB_H_
