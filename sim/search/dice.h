// The few distributions that a random scenario is drawn from. They use only whole numbers, so a
// seed means the same scenario on every machine, but for the rounding of a Poisson arrival.

#ifndef MPRUD_SIM_SEARCH_DICE_H_
#define MPRUD_SIM_SEARCH_DICE_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <initializer_list>

#include "core/base/random.h"
#include "core/base/units.h"

namespace mprud::sim {

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  bool OneIn(uint64_t chances) { return random_.Below(chances) == 0; }
  uint32_t Below(uint64_t bound) { return static_cast<uint32_t>(random_.Below(bound)); }

  // Both ends are included.
  uint64_t Between(uint64_t low, uint64_t high) { return low + random_.Below(high - low + 1); }

  // Every order of magnitude from `low` to `high` is about as likely as any other.
  uint64_t Scale(uint64_t low, uint64_t high) {
    const uint64_t top = uint64_t{1} << Between(std::bit_width(low), std::bit_width(high));
    return Between(std::max(low, top / 2), std::min(high, top - 1));
  }
  Duration Scale(Duration low, Duration high) {
    return Duration(Scale(low.count(), std::max(low, high).count()));
  }

  Duration UpTo(Duration high) { return Duration(Between(0, high.count())); }

  Random& random() { return random_; }

  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

 private:
  Random random_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SEARCH_DICE_H_
