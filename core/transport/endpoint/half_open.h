// What is spent on requests whose peer has not yet shown that it hears us. Anyone can send one, so
// their memory, their address handles and the time that making those takes are all bounded. Past a
// bound a Connect is dropped, and a real peer repeats its own.
//
// Time is rationed in units of one handle: a request costs one for each path, and an answer to a
// repeat one more. A connection that opens gets its units back, so real peers do not use them up.

#ifndef MPRUD_CORE_TRANSPORT_ENDPOINT_HALF_OPEN_H_
#define MPRUD_CORE_TRANSPORT_ENDPOINT_HALF_OPEN_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "core/base/units.h"

namespace mprud {

class HalfOpen {
 public:
  // The part of one connection.
  struct Share {
    uint16_t units = 0;
    uint8_t paths = 0;  // None until its offer is whole.
    bool is_counted = false;
  };

  bool has_many() const { return 2 * requests_ > kMostRequests || 2 * paths_ > kMostPaths; }
  uint32_t requests() const { return requests_; }

  bool MayAnswer(Time now) const { return paid_until_ < now + kUnitsAtOnce * kUnitInterval; }
  bool TakesOffer(Time now) const { return paths_ < kMostPaths && MayAnswer(now); }
  bool TakesRequest(Time now) const { return requests_ < kMostRequests && TakesOffer(now); }

  // After each Connect of a request, which now has `paths`.
  void Charge(Share& share, uint32_t paths, bool is_answered, Time now) {
    const uint32_t units = paths - share.paths + (is_answered ? 1 : 0);
    requests_ += share.is_counted ? 0 : 1;
    paths_ += paths - share.paths;
    paid_until_ = std::max(paid_until_, now) + units * kUnitInterval;
    share = {static_cast<uint16_t>(std::min(share.units + units, kUnitsAtOnce)),
             static_cast<uint8_t>(paths), true};
  }

  void Release(Share& share, bool has_opened) {
    requests_ -= share.is_counted ? 1 : 0;
    paths_ -= share.paths;
    if (has_opened) paid_until_ -= share.units * kUnitInterval;
    share = {};
  }

 private:
  static constexpr uint32_t kMostRequests = 4096;
  static constexpr uint32_t kMostPaths = 16384;  // The request that passes it is still taken.
  static constexpr uint32_t kUnitsAtOnce = 4096;
  static constexpr Duration kUnitInterval = std::chrono::microseconds(100);

  uint32_t requests_ = 0;
  uint32_t paths_ = 0;
  Time paid_until_ = kAtOnce;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_ENDPOINT_HALF_OPEN_H_
