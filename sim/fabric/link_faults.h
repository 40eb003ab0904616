// What a scenario's faults do to one direction of a cable.
//
// Faults that overlap all take effect: outages join, delays add up, the slowest rate holds, and
// each fault of chance draws for every packet, whatever the others decide.

#ifndef MPRUD_SIM_FABRIC_LINK_FAULTS_H_
#define MPRUD_SIM_FABRIC_LINK_FAULTS_H_

#include <cstdint>
#include <vector>

#include "core/base/random.h"
#include "core/base/units.h"
#include "sim/fabric/outages.h"
#include "sim/fabric/picoseconds.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

// What happens to one packet, outages apart.
struct Fate {
  bool lost = false;
  bool corrupt = false;
  bool mangled = false;
  uint32_t duplicates = 0;
  Picoseconds delay{};  // Added for the packet and its duplicates.
  Picoseconds hold{};   // Added for the packet alone.
};

// `origin` is time 0 of the scenario.
TimeSpan SpanOf(const FaultSpec& spec, Picoseconds origin);

class LinkFaults {
 public:
  LinkFaults(uint32_t link, Rate rate) : link_(link), rate_(rate) {}

  // `origin` is time 0 of the scenario.
  void Add(const FaultSpec& spec, Picoseconds origin, uint64_t seed);

  const Outages& outages() const { return outages_; }

  // Call it once for each packet, as it enters the link.
  Fate Judge(Picoseconds now, uint64_t payload_bytes);

  // What the `delay` faults add for a frame that enters the link at `time`.
  Picoseconds DelayAt(Picoseconds time) const;

  // When the last of `bytes` has left, if the first leaves at `start`. The rate may change on the
  // way.
  Picoseconds EndOfTransmission(Picoseconds start, uint64_t bytes) const;

 private:
  struct PacketFault {
    FaultKind kind;
    TimeSpan span;
    double probability;
    Picoseconds delay;
    uint32_t mtu;
    Random random;
    std::vector<uint64_t> packets;  // Sorted.
    uint64_t packets_seen = 0;      // Within the span.
  };

  struct RateFault {
    TimeSpan span;
    Rate rate;
  };

  uint32_t link_;
  Rate rate_;
  Outages outages_;
  std::vector<PacketFault> packet_faults_;
  std::vector<RateFault> rate_faults_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_LINK_FAULTS_H_
