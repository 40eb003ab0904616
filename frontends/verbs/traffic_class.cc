#include "frontends/verbs/traffic_class.h"

#include <algorithm>

#include "frontends/verbs/say.h"

namespace mprud::preload {
namespace {

constexpr int kSelectorShift = 5;
constexpr uint8_t kEcnBits = 3;  // The endpoint sets them.

}  // namespace

uint8_t TrafficClassOf(const ibv_ah_attr& route) {
  const auto given =
      static_cast<uint8_t>(route.is_global != 0 ? route.grh.traffic_class & ~kEcnBits : 0);
  const uint8_t chosen = given != 0 ? given : static_cast<uint8_t>(route.sl << kSelectorShift);
  if (route.sl != 0 && route.sl != chosen >> kSelectorShift) {
    Say("ibv_modify_qp: sl is {}, but the service level is the top three bits of the traffic "
        "class, which makes it {}",
        route.sl, chosen >> kSelectorShift);
  }
  return chosen;
}

uint32_t Priorities::For(uint8_t traffic_class) {
  if (traffic_class == 0) return 0;
  const uint32_t priority = std::max(traffic_class >> kSelectorShift, 1);
  uint8_t& carried = classes_[priority];
  if (carried == 0 && mprud_set_traffic_class(endpoint_, priority, traffic_class) == MPRUD_OK) {
    carried = traffic_class;
  } else if (carried == 0) {
    Say("cannot use traffic class {}: {}", traffic_class, mprud_last_error());
  } else if (carried != traffic_class) {
    Say("traffic class {} is sent as {}, since the two share priority {}; use classes whose top "
        "three bits differ",
        traffic_class, carried, priority);
  }
  return priority;
}

}  // namespace mprud::preload
