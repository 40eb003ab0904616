// What is fixed for an endpoint's life.

#ifndef MPRUD_CORE_TRANSPORT_SETTING_H_
#define MPRUD_CORE_TRANSPORT_SETTING_H_

#include <algorithm>
#include <chrono>

#include "core/base/units.h"
#include "core/transport/config.h"
#include "core/verbs/device.h"

namespace mprud {

struct Setting {
  static constexpr Duration kLongestCadence = std::chrono::seconds(5);

  EndpointConfig config;  // With the placement and depths that the device allows.
  const verbs::DeviceInfo& device;

  // The intervals of probes and pings are parts of this, and not of the peer timeout itself. A
  // timeout of minutes must not slow down recovery, or the news that a peer has gone.
  Duration cadence = std::min(config.peer_timeout, kLongestCadence);
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_SETTING_H_
