// What was seen in one run, as plain data for a report. Times are on the scenario clock.
//
// Only TransportView and `rare` hold what the transport says about itself. No metric may use them.

#ifndef MPRUD_SIM_RUN_OUTCOME_H_
#define MPRUD_SIM_RUN_OUTCOME_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/counters.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "sim/check/findings.h"
#include "sim/fabric/figures.h"
#include "sim/measure/latencies.h"
#include "sim/nic/config.h"

namespace mprud::sim {

// Later flows have no paths in their TransportView.
inline constexpr uint32_t kDetailedFlows = 64;

struct PathChange {
  Duration at{};
  uint32_t path = 0;
  bool up = false;
};

// One end of a flow. The counters are those of its latest connection.
struct TransportView {
  ConnectionCounters counters;
  std::vector<PathCounters> paths;
  std::vector<PathChange> path_changes;  // The first few.
};

struct FlowOutcome {
  uint32_t from = 0;
  uint32_t to = 0;
  uint64_t count = 0;

  uint64_t messages_posted = 0;
  uint64_t messages_delivered = 0;
  uint64_t messages_failed = 0;
  uint64_t bytes_delivered = 0;
  uint64_t bytes_wrong = 0;
  uint64_t bytes_in_place = 0;
  std::optional<Duration> first_post;
  std::optional<Duration> last_delivery;
  Latencies latencies;

  bool finished = false;
  uint64_t sends_open = 0;
  uint64_t receives_open = 0;
  uint32_t connections = 0;      // That the sender opened.
  Code first_error = Code::kOk;  // That the sender saw.

  // In a flow of reads alone, the sender is the end that answers.
  TransportView sender;
  TransportView receiver;
};

struct Objection {
  Rule rule;
  Duration at{};  // Before time 0 if it arose while connecting.
  std::string text;
};

struct HostOutcome {
  uint32_t host = 0;
  NicCounters nic;
  uint64_t buffer_drops = 0;  // While its NIC was stalled.
  double busy_share = 0;      // Of its cores, over the run.
};

// Collectives that have ended, each from the last rank's arrival to the last result.
struct CollectiveFigures {
  CollectiveFigures& operator+=(const CollectiveFigures& more) {
    count += more.count;
    time += more.time;
    bus_bytes += more.bus_bytes;
    return *this;
  }

  uint64_t count = 0;
  Duration time{};
  double bus_bytes = 0;
};

struct JobOutcome {
  CollectiveFigures collectives;
  bool is_training = false;
  uint64_t repeats = 0;  // That have ended,
  Duration time{};       // and how long they took.
  bool is_complete = false;

  std::string failure;  // Goes on from "the all-reduce".
};

struct Outcome {
  Duration end{};
  bool reached_limit = false;
  std::vector<Objection> objections;
  // Those of the workload, then the connections of each job. An all-reduce in the switches has one
  // for each rank, from and to that host.
  std::vector<FlowOutcome> flows;
  std::vector<JobOutcome> jobs;
  std::vector<HostOutcome> hosts;  // Those that take part.
  FabricFigures fabric;
  RarePathCounts rare;  // Of every life of every endpoint, closing included.

  // Trouble with a file that the run was to read or write.
  std::vector<std::string> file_errors;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_OUTCOME_H_
