// When one link is down: the union of its `down` and `flap` faults. Every answer is worked out
// from the time asked about, so a flapping link costs nothing while nobody uses it.

#ifndef MPRUD_SIM_FABRIC_OUTAGES_H_
#define MPRUD_SIM_FABRIC_OUTAGES_H_

#include <optional>
#include <vector>

#include "sim/fabric/picoseconds.h"

namespace mprud::sim {

// Includes `from` and excludes `until`.
struct TimeSpan {
  bool Contains(Picoseconds time) const { return from <= time && time < until; }

  Picoseconds from{};
  Picoseconds until{};
};

class Outages {
 public:
  // Down for the first `duty` of each period within `span`, or for all of it if `period` is zero.
  void Add(TimeSpan span, Picoseconds period, double duty = 0.5);

  // The first instant from `time` on at which the link is down, or kForever.
  Picoseconds NextDown(Picoseconds time) const;

  // The last end of the faults that hold the link down at `time`, or `time` if it is up. Another
  // fault may have begun by then.
  Picoseconds HeldUntil(Picoseconds time) const;

  // The first instant from `time` on at which the link is up, or one past `horizon`.
  Picoseconds NextUp(Picoseconds time, Picoseconds horizon) const;

  // When the outage that holds at `time` began.
  Picoseconds DownSince(Picoseconds time) const;

 private:
  struct Fault {
    // Its first stretch of downtime that ends after `time`.
    std::optional<TimeSpan> StretchAfter(Picoseconds time) const;

    TimeSpan span;
    Picoseconds period;
    Picoseconds down;  // Of each period.
  };

  std::vector<Fault> faults_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_OUTAGES_H_
