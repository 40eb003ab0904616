// What a simulated NIC shares with the objects made from it.
//
// A posted request shares ownership of the records of the regions and the route that it names.
// That is how their destruction is known to be too early, and why it is harmless.

#ifndef MPRUD_SIM_NIC_NIC_STATE_H_
#define MPRUD_SIM_NIC_NIC_STATE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/base/random.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/verbs/device.h"
#include "sim/nic/clock.h"
#include "sim/nic/config.h"
#include "sim/nic/datagram.h"
#include "sim/nic/fifo.h"
#include "sim/nic/lazy_memory.h"
#include "sim/nic/observer.h"
#include "sim/nic/processor.h"
#include "sim/nic/range_index.h"
#include "sim/nic/sealing.h"
#include "sim/nic/sim_copier.h"
#include "sim/nic/sim_crew.h"
#include "sim/nic/sim_poster.h"

namespace mprud::sim {

class SimQueuePair;

struct RegionRecord {
  std::span<const std::byte> bytes;
  bool writable = false;
  bool registered = true;
};

struct PortState {
  // By priority: those with sends to transmit, in the order of their turns.
  std::array<Fifo<SimQueuePair*>, verbs::kPriorities> senders;
  uint8_t top_priority = 0;  // That has been used.

  Outage outage = Outage::kFails;  // Of the latest one.
  Fifo<Datagram> held;
};

struct NicState {
  NicState(const NicConfig& config, const Clock& time)
      : info{.ports = config.ports,
             .max_send_entries = std::min(config.max_send_entries, verbs::kMaxEntries),
             .max_receive_entries = std::min(config.max_receive_entries, verbs::kMaxEntries),
             .max_queue_depth = config.max_queue_depth},
        max_address_handles(config.max_address_handles),
        costs(config.costs),
        clock(&time),
        outage(config.outage),
        faults(config.faults),
        rubbish(config.seed),
        outage_draws(~config.seed),
        fault_draws(Mix(config.seed)),
        ports(config.ports.size()) {
    crew.Hire(costs.cores);
  }

  void Spend(Processor::Work work) { processor.Spend(clock->now(), work); }
  Time busy_until() const { return std::max(processor.busy_until(), clock->now()); }
  Processor::Work HalvesOf(size_t datagrams) const {
    return Processor::Work(costs.per_datagram) * datagrams / 2;
  }
  void SpendHalves(size_t datagrams) { Spend(HalvesOf(datagrams)); }

  void SlowCall(Duration cost) {
    Spend(cost);
    ++counters.slow_calls;
  }

  bool Strikes(NicFault::Kind kind) {
    return std::ranges::any_of(faults, [&](const NicFault& fault) {
      return fault.kind == kind && clock->now() >= fault.from && clock->now() < fault.until &&
             fault_draws.Chance(fault.probability);
    });
  }

  Status MayRefuse(const char* call) {
    if (!Strikes(NicFault::Kind::kRefuse)) return {};
    return Error{Code::kDeviceFailure,
                 std::string("the NIC refused ") + call + "; try again later"};
  }

  void Report(Violation::Kind kind, std::string message) {
    ++counters.violations;
    if (observer != nullptr) observer->OnViolation({kind, std::move(message)});
  }

  void AnnouncePollable() const {
    if (on_pollable) on_pollable();
  }

  verbs::DeviceInfo info;
  uint32_t max_address_handles;
  HostCosts costs;
  const Clock* clock;
  std::optional<Outage> outage;
  std::vector<NicFault> faults;
  Random rubbish;
  Random outage_draws;
  Random fault_draws;

  NicObserver* observer = nullptr;
  std::function<void()> on_pollable;
  std::function<void(uint32_t port)> on_send_posted;

  Processor processor;
  SimCrew crew;
  SimPoster poster{*this};
  SimCopier copier{*this};
  Sealing sealing{*this};
  LazyMemory memory;
  NicCounters counters;
  Fifo<verbs::DeviceEvent> events;
  size_t waiting_completions = 0;  // In all completion queues.

  uint32_t next_key = 1;
  std::unordered_map<uint32_t, std::shared_ptr<RegionRecord>> regions;  // By key.
  std::unordered_map<const verbs::AddressHandle*, std::shared_ptr<const verbs::Route>> routes;
  RangeIndex send_ranges;
  RangeIndex receive_ranges;

  std::vector<SimQueuePair*> queue_pairs;  // By number; null where it is free.
  std::vector<PortState> ports;
};

inline void CountCreation(Census& census) { census.peak = std::max(census.peak, ++census.live); }

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_NIC_STATE_H_
