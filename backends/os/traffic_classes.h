// The IP header's DSCP and ECN for each priority.

#ifndef MPRUD_BACKENDS_OS_TRAFFIC_CLASSES_H_
#define MPRUD_BACKENDS_OS_TRAFFIC_CLASSES_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "core/verbs/device.h"

namespace mprud::os {

// For priorities 1 to 7.
using PriorityDscp = std::array<uint8_t, verbs::kPriorities - 1>;

// The class selectors, but for two. RoCE fabrics usually pause DSCP 24 to 31 with PFC, and keep 48
// to 55 for congestion notices, which data must not delay.
inline constexpr PriorityDscp kUsualDscp = {8, 16, 18, 32, 40, 46, 56};

// Any thread may call it.
class TrafficClasses {
 public:
  TrafficClasses(uint8_t of_priority_0, const PriorityDscp& dscp, bool ecn) : ecn_(ecn) {
    Set(0, of_priority_0);
    for (uint8_t priority = 1; priority < verbs::kPriorities; ++priority) {
      Set(priority, static_cast<uint8_t>(dscp[priority - 1] << 2 | (of_priority_0 & kEcnBits)));
    }
  }

  uint8_t Of(uint8_t priority) const { return classes_[priority]; }

  // For the address handles that are made afterwards. The core heeds ECN, so unless that is off,
  // datagrams ask for marks in place of drops.
  void Set(uint8_t priority, uint8_t traffic_class) {
    if ((traffic_class & kEcnBits) == 0) traffic_class |= kEcnCapable;
    classes_[priority] = ecn_ ? traffic_class : static_cast<uint8_t>(traffic_class & ~kEcnBits);
  }

 private:
  static constexpr uint8_t kEcnBits = 3;
  static constexpr uint8_t kEcnCapable = 2;

  bool ecn_;
  std::array<std::atomic<uint8_t>, verbs::kPriorities> classes_;
};

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_TRAFFIC_CLASSES_H_
