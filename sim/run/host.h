// A host that takes part in a run, and the process on it: one endpoint and its poll loop.
//
// The process takes a turn only when the NIC has news or something is due, so idle time is free.
// It takes none while it is paused, gone, or still busy with the last.

#ifndef MPRUD_SIM_RUN_HOST_H_
#define MPRUD_SIM_RUN_HOST_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/check/counter.h"
#include "sim/check/findings.h"
#include "sim/check/memory_watch.h"
#include "sim/check/receive_pool.h"
#include "sim/fabric/fabric.h"
#include "sim/run/alarm.h"
#include "sim/run/flow_end.h"
#include "sim/run/run_clock.h"
#include "sim/run/spin_guard.h"
#include "sim/run/transport.h"
#include "sim/run/wire_tap.h"

namespace mprud::sim {

class Host {
 public:
  // What the hosts of a run share.
  struct Setting {
    Fabric& fabric;
    RunClock& clock;
    Findings& findings;
    WireTap& tap;
    uint64_t seed;  // Each life gets a seed of its own, drawn from it.
    std::function<void()> after_turn;
  };

  Host(uint32_t number, const std::string& name, std::unique_ptr<Transport> transport,
       const Setting& setting);
  ~Host();

  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  // For the run.

  // These three come before the process starts. The first is for flows within its server.
  void AddInside(std::unique_ptr<Transport> transport);
  void AddPool(uint32_t count, uint64_t buffer_bytes, std::span<std::byte> memory);
  Counter& MakeCounter();

  // Starting takes no simulated time: a restart's `until` is when the process is ready.
  Status StartProcess();
  void EndProcess();

  // Whether its work takes time. At first it does not.
  void set_timed(bool timed);

  // Faults may overlap, and the host recovers when the last has ended.
  void BeginPause(bool for_ever);
  void EndPause();
  void BeginRestart(bool for_ever);
  void EndRestart();
  // For the end of a run: lifts the pauses, and takes back the shared receives.
  void BeginClosing();
  void CheckResting();

  // Whether the endpoint holds nothing, as it must once every connection has closed.
  bool Drained() const;
  void ObjectToLeftovers();

  // For the ends of flows.

  // Only the ends of the first kDetailedFlows flows are inspected as the run goes.
  void Add(uint32_t flow, FlowEnd& end);
  void Listen(uint32_t flow, FlowEnd& end) { listeners_[flow] = &end; }
  void Bind(ConnectionId id, const Greeting& greeting, FlowEnd& end);

  // Has the end look at its memory after each turn, for as long as it wants.
  void KeepLooking(uint32_t flow, FlowEnd& end) { lookers_[flow] = &end; }

  // The region lasts as long as the process. Null for no bytes, and with an objection if the NIC
  // refuses.
  const verbs::MemoryRegion* Register(Transport& transport, std::span<const std::byte> bytes,
                                      verbs::Access access);

  // Has the end advanced at `at` or as soon after as the process runs.
  void Wake(FlowEnd& end, Time at = kAtOnce);

  // What the peer said on a connection. Objects if that is no greeting.
  std::optional<Greeting> GreetingOn(Transport& transport, ConnectionId id);

  // For a shared receive that has completed and been checked.
  ReceivePool& pool() { return *pool_; }
  void PostShared(size_t index);

  // Whether the call was taken. A connection may end at any time; any other refusal is a fault.
  bool Took(std::string_view call, const Status& status);

  // Whether the NIC refused the call. If so the end is advanced later, to try again.
  bool Defers(Code code, FlowEnd& end);

  // `what` goes on from "the endpoint of h0".
  void Object(Rule rule, std::string_view what);

  uint32_t number() const { return number_; }
  Time now() const { return fabric_.now(); }
  Time origin() const { return fabric_.origin(); }
  const NicCounters& nic_counters() const { return transports_.front()->nic_counters(); }
  const RarePathCounts& rare() const { return rare_; }  // Of the processes that have ended.
  MemoryWatch& watch() { return watch_; }
  Transport& transport(bool inside) { return *transports_[inside ? 1 : 0]; }
  bool has_inside() const { return transports_.size() > 1; }
  bool running() const { return is_running_; }  // Whether there is a process.
  const Clock& clock() const { return clock_; }
  Duration BusyBy(Time time) const { return transports_.front()->BusyBy(time); }
  uint32_t life() const { return life_; }  // Of the latest process.
  bool timed() const { return timed_; }
  bool gone_for_ever() const { return gone_for_ever_; }
  bool paused_for_ever() const { return paused_for_ever_; }

 private:
  const verbs::MemoryRegion* Keep(Result<std::unique_ptr<verbs::MemoryRegion>> region);
  void Turn();
  void AdvanceDueEnds();
  void StartShared();
  bool pollable() const;
  void HandleEvents(Transport& transport);
  FlowEnd* OwnerOf(Transport& transport, const Event& event);
  void InspectNowAndThen();
  void ScanNowAndThen();

  uint32_t number_;
  std::string name_;
  Fabric& fabric_;
  RunClock& clock_;
  // That of its NICs, and perhaps the inside one.
  std::vector<std::unique_ptr<Transport>> transports_;
  uint64_t seed_;
  Findings& findings_;
  WireTap& tap_;
  std::function<void()> after_turn_;
  MemoryWatch watch_;
  Alarm alarm_;
  SpinGuard spin_guard_;
  RarePathCounts rare_;
  std::unique_ptr<ReceivePool> pool_;
  std::unique_ptr<Counter> counter_;

  std::vector<FlowEnd*> ends_;
  std::vector<FlowEnd*> detailed_ends_;
  std::map<uint32_t, FlowEnd*> listeners_;  // By flow.
  std::map<uint32_t, FlowEnd*> lookers_;    // Likewise.

  int64_t scan_allowance_;  // In bytes.
  size_t next_scanned_ = 0;

  uint32_t life_ = 0;
  uint32_t pauses_ = 0;
  uint32_t restarts_ = 0;
  bool timed_ = false;
  bool paused_for_ever_ = false;
  bool gone_for_ever_ = false;
  bool is_closing_ = false;

  // The process.
  std::vector<std::unique_ptr<verbs::MemoryRegion>> regions_;
  const verbs::MemoryRegion* pool_region_ = nullptr;
  bool is_running_ = false;
  std::map<ConnectionId, FlowEnd*> owners_;
  std::multimap<Time, FlowEnd*> wakes_;
  std::vector<Event> events_;
  Time next_inspection_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_HOST_H_
