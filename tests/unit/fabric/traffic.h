// Raw verbs traffic on a fabric, with no transport: numbered datagrams go in, and what comes out
// is written down.

#ifndef MPRUD_TESTS_UNIT_FABRIC_TRAFFIC_H_
#define MPRUD_TESTS_UNIT_FABRIC_TRAFFIC_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "core/base/units.h"
#include "core/verbs/device.h"
#include "sim/fabric/fabric.h"
#include "sim/scenario/scenario.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

// With 94 bytes beside it, this payload takes 200 ns at 40 Gb/s.
inline constexpr uint32_t kRoundBytes = 906;

struct Burst {
  uint32_t count = 1;
  uint32_t bytes = kRoundBytes;
  Duration at{};  // On the scenario clock.
  uint32_t from = 0;
  uint32_t to = 1;
  uint32_t path = 0;  // Picks the addresses, and is the flow label less one.
  bool payload = true;
};

struct Received {
  uint32_t number;  // Datagrams are numbered from 1 as they are posted.
  Duration time;
  bool marked;
  bool intact;
};

struct PortChange {
  Duration time;
  bool up;

  friend bool operator==(const PortChange&, const PortChange&) = default;
};

// Two hosts, four spines, pinned routing, 40 Gb/s and 1 us everywhere.
Scenario Pinned(std::vector<FaultSpec> faults = {});

class Traffic {
 public:
  enum class Phase : uint8_t { kSetUp, kScenario };

  explicit Traffic(const Scenario& scenario, Phase phase = Phase::kScenario);
  ~Traffic();

  Fabric& fabric() { return *fabric_; }

  void Send(const Burst& burst);

  // Until nothing is left to do.
  FabricFigures Run();

  LinkFigures Link(std::string_view name) const;

  const std::vector<Received>& received(uint32_t host = 1) const;
  const std::vector<PortChange>& port_changes(uint32_t host) const;
  std::vector<uint32_t> Numbers(uint32_t host = 1) const;
  std::vector<Duration> Times(uint32_t host = 1) const;

 private:
  class Process;

  Topology topology_;
  std::unique_ptr<Fabric> fabric_;
  std::vector<std::unique_ptr<Process>> processes_;
  uint32_t posted_ = 0;
};

}  // namespace mprud::sim

#endif  // MPRUD_TESTS_UNIT_FABRIC_TRAFFIC_H_
