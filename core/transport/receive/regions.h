// The memory that peers may reach, and who is using which part of it.

#ifndef MPRUD_CORE_TRANSPORT_RECEIVE_REGIONS_H_
#define MPRUD_CORE_TRANSPORT_RECEIVE_REGIONS_H_

#include <cstdint>
#include <unordered_map>

#include "core/transport/claims.h"
#include "core/transport/receive/receive_pools.h"
#include "core/transport/work.h"
#include "core/verbs/device.h"

namespace mprud {

struct Regions {
  verbs::Device& device;
  Claims claims;
  std::unordered_map<uint64_t, Exposure> exposures;  // By key. Each has its `part` filled in.

  // Connections where a write with an immediate may be waiting for a receive. If its region goes,
  // it needs none any more.
  Waiters notifying;

  bool is_served = false;  // A one-sided operation has been carried out in this turn.
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_RECEIVE_REGIONS_H_
