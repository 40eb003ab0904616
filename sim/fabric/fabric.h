// A scenario's network in ns-3: a NIC for each host, switches, links and their faults.
//
// It begins in a set-up phase, for making connections, in which no fault strikes and nothing is
// counted or recorded. StartScenario() ends that phase. The same scenario and the same calls give
// the same events, whatever ran in the process before.
//
// ns-3 has one simulator for a process, so only one fabric can exist at a time.

#ifndef MPRUD_SIM_FABRIC_FABRIC_H_
#define MPRUD_SIM_FABRIC_FABRIC_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/base/units.h"
#include "sim/fabric/figures.h"
#include "sim/fabric/reducer.h"
#include "sim/nic/nic.h"
#include "sim/scenario/scenario.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

enum class RunEnd : uint8_t {
  kStopped,   // A callback called Stop().
  kLimit,     // The clock reached the limit, and everything due by then has run.
  kIdle,      // No packet is under way, no callback is waiting, and no host's port is due back up.
  kDeadlock,  // PFC has stopped a ring of links for good. The figures name it.
};

class Fabric {
 public:
  // Uses the scenario's seed, fabric, number of paths and link faults. Pauses and restarts are
  // left to the caller. Fails if another fabric exists.
  static Result<std::unique_ptr<Fabric>> Create(const Scenario& scenario, const Topology& topology);

  // Everything made from the NICs must be gone by now. Waiting callbacks are dropped.
  ~Fabric();

  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;

  // It has a port for each of the host's NICs. The fabric drives its network side; the rest is the
  // caller's.
  Nic& nic(uint32_t host);

  // Puts another NIC, with the same addresses, in the place of nic(host). Call it before the first
  // run, and keep that NIC until after the last.
  void Plug(uint32_t host, NetworkSide& nic);

  // The host's links inside its server, as ports of their own, and the same for them.
  std::optional<uint32_t> ServerOf(uint32_t host) const;
  std::vector<verbs::PortInfo> InsidePorts(uint32_t host) const;
  void PlugInside(uint32_t host, NetworkSide& nic);

  // Sets up a tree of switches for the first NICs of those hosts. It lasts as long as the fabric.
  Reducer& AddReduction(const Topology& topology, const JobSpec& job, ReductionUser& user);

  // The hosts' clock, which runs on through both phases and never goes back.
  Time now() const;

  // The scenario clock: time 0 is now() at StartScenario(). Scenario time t is origin() + t.
  Time origin() const;
  Duration elapsed() const { return now() - origin(); }

  // Call it once, between runs. Packets still under way count from their next link on.
  void StartScenario();

  // A time that has passed means now. Callbacks of one instant run in the order scheduled. One
  // that captures no more than two words costs no allocation.
  void Schedule(Time at, std::function<void()> callback);

  // May be called again to go on. Not from a callback.
  RunEnd Run(Time limit);

  // From a callback: Run() returns when that callback has.
  void Stop();

  // Writes the frames that `host` sends and receives from time 0 on to a pcap file. For one host.
  Status StartCapture(uint32_t host, const std::string& path);

  // Closes the file, and fails if any of it could not be written. Succeeds if there is none.
  Status FinishCapture();

  // Up to now.
  FabricFigures Figures() const;

  // That receiving NICs have taken, duplicates included. It costs nothing.
  uint64_t payload_bytes_arrived() const;

 private:
  class Network;

  explicit Fabric(std::unique_ptr<Network> network);

  std::unique_ptr<Network> network_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_FABRIC_H_
