// The links that switches route round: each from `reroute` after it went down, until it is up
// again. All switches learn of it at once. Like Outages it has no events of its own, so an idle
// fabric costs nothing.

#ifndef MPRUD_SIM_FABRIC_DETOURS_H_
#define MPRUD_SIM_FABRIC_DETOURS_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "sim/fabric/outages.h"
#include "sim/fabric/picoseconds.h"
#include "sim/fabric/routes.h"

namespace mprud::sim {

class Detours {
 public:
  void Add(Outages outages, Picoseconds delay, std::vector<uint32_t> links) {
    faults_.push_back({std::move(outages), delay, std::move(links)});
    next_change_ = {};
  }

  void Update(Picoseconds now, Routes& routes) {
    if (now >= next_change_) Apply(now, routes);
  }

  // Of any time, past or to come. A link may be listed twice.
  std::vector<uint32_t> AvoidedAt(Picoseconds time) const;

 private:
  struct Fault {
    Outages outages;
    Picoseconds delay;
    std::vector<uint32_t> links;
    bool is_avoided = false;
  };

  void Apply(Picoseconds now, Routes& routes);

  std::vector<Fault> faults_;
  Picoseconds next_change_ = kForever;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_DETOURS_H_
