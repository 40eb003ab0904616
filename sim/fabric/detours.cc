#include "sim/fabric/detours.h"

#include <algorithm>

namespace mprud::sim {

std::vector<uint32_t> Detours::AvoidedAt(Picoseconds time) const {
  std::vector<uint32_t> links;
  for (const Fault& fault : faults_) {
    if (fault.outages.NextDown(time) == time &&
        time - fault.outages.DownSince(time) >= fault.delay) {
      links.insert(links.end(), fault.links.begin(), fault.links.end());
    }
  }
  return links;
}

void Detours::Apply(Picoseconds now, Routes& routes) {
  next_change_ = kForever;
  for (Fault& fault : faults_) {
    const Picoseconds down = fault.outages.NextDown(now);
    const Picoseconds known = (down == now ? fault.outages.DownSince(now) : down) + fault.delay;
    const bool is_avoided = known <= now;
    next_change_ = std::min(next_change_, is_avoided ? fault.outages.HeldUntil(now) : known);
    if (down == now) next_change_ = std::min(next_change_, fault.outages.HeldUntil(now));
    if (std::exchange(fault.is_avoided, is_avoided) != is_avoided) {
      routes.SetAvoided(fault.links, is_avoided);
    }
  }
}

}  // namespace mprud::sim
