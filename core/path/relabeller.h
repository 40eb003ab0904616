// Gives live paths new flow labels, when the network holds the connection back.
//
// Switches choose a route by a hash, which may put two paths on one route and leave another unused.
// Paths that share a route share its rate, so the one with the least weight takes a new label. It
// drains first, so that nothing is overtaken. A new label needs a new address handle, which is
// slow, and may hash no better. So tries that bring no gain come ever more seldom.

#ifndef MPRUD_CORE_PATH_RELABELLER_H_
#define MPRUD_CORE_PATH_RELABELLER_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include "core/base/index_set.h"
#include "core/base/units.h"
#include "core/congestion/load.h"
#include "core/congestion/tuning.h"

namespace mprud {

class Relabeller {
 public:
  // Long enough for the weights to settle, and for the device's `call` to be a small part of it.
  // Among many paths, one new label changes little.
  static Duration Between(Duration round_trip, Duration call, uint32_t paths) {
    return 16 * std::max(round_trip, paths > kManyPaths ? 4 * call : call);
  }

  // Takes no data for now.
  IndexSet resting() const { return resting_; }

  // Call it on every turn with data to send. Returns a path, one of `usable`, to relabel now.
  std::optional<uint32_t> Next(const Load& load, IndexSet usable, Duration between, Time now) {
    if (now < next_look_) return std::nullopt;
    return resting_.empty() ? Look(load, usable, between, now) : Rest(load, usable, between, now);
  }

 private:
  std::optional<uint32_t> Look(const Load& load, IndexSet usable, Duration between, Time now);
  std::optional<uint32_t> Rest(const Load& load, IndexSet usable, Duration between, Time now);

  IndexSet resting_;
  Time next_look_ = kAtOnce;
  double best_rate_ = 0;
  double last_rate_ = 0;
  uint32_t tries_ = 0;  // Since the rate last rose.
  uint32_t latest_ = 0;
  bool was_held_ = false;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_RELABELLER_H_
