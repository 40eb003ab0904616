#include "sim/fabric/outages.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace mprud::sim {

std::optional<TimeSpan> Outages::Fault::StretchAfter(Picoseconds time) const {
  if (time >= span.until) return std::nullopt;
  if (period == Picoseconds::zero()) return span;
  Picoseconds from = span.from;
  if (time > from) from += (time - from) / period * period;
  if (time >= from + down) from += period;
  if (from >= span.until) return std::nullopt;
  return TimeSpan{from, std::min(from + down, span.until)};
}

void Outages::Add(TimeSpan span, Picoseconds period, double duty) {
  const Picoseconds down(
      std::max<int64_t>(1, std::llround(static_cast<double>(period.count()) * duty)));
  if (span.from < span.until && duty > 0) faults_.push_back({span, period, down});
}

Picoseconds Outages::NextDown(Picoseconds time) const {
  Picoseconds next = kForever;
  for (const Fault& fault : faults_) {
    if (const auto stretch = fault.StretchAfter(time)) {
      next = std::min(next, std::max(stretch->from, time));
    }
  }
  return next;
}

Picoseconds Outages::HeldUntil(Picoseconds time) const {
  Picoseconds until = time;
  for (const Fault& fault : faults_) {
    const auto stretch = fault.StretchAfter(time);
    if (stretch && stretch->Contains(time)) until = std::max(until, stretch->until);
  }
  return until;
}

Picoseconds Outages::NextUp(Picoseconds time, Picoseconds horizon) const {
  while (time <= horizon) {
    const Picoseconds until = HeldUntil(time);
    if (until == time) break;
    time = until;
  }
  return time;
}

Picoseconds Outages::DownSince(Picoseconds time) const {
  for (bool moved = true; moved;) {
    moved = false;
    for (const Fault& fault : faults_) {
      const auto stretch = fault.StretchAfter(time - Picoseconds(1));
      if (stretch && stretch->from < time) {
        time = stretch->from;
        moved = true;
      }
    }
  }
  return time;
}

}  // namespace mprud::sim
