#include "sim/fabric/detours.h"

#include <algorithm>

namespace mprud::sim {

void Detours::Apply(Picoseconds now, Routes& routes) {
  next_change_ = kForever;
  for (Fault& fault : faults_) {
    const Picoseconds down = fault.outages.NextDown(now);
    const Picoseconds known = (down == now ? fault.outages.DownSince(now) : down) + fault.delay;
    const bool is_avoided = known <= now;
    next_change_ = std::min(next_change_, is_avoided ? fault.outages.HeldUntil(now) : known);
    if (down == now) next_change_ = std::min(next_change_, fault.outages.HeldUntil(now));
    if (std::exchange(fault.is_avoided, is_avoided) != is_avoided)
      routes.SetAvoided(fault.links, is_avoided);
  }
}

}  // namespace mprud::sim
